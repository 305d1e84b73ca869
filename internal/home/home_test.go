package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadRefusesWhatItCannotTrust(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.json")
	var got string
	if err := Save(file, "saved"); err != nil || Load(file, &got) != nil || got != "saved" {
		t.Fatalf("loaded %q, %v", got, err)
	}
	for content, want := range map[string]string{`{"format": 2, "value": "new"}`: "format 2", `{"value": "old"}`: "format 0", `{"form`: "damaged"} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Load(file, &got); err == nil || !strings.Contains(err.Error(), want) || got != "saved" {
			t.Errorf("%s: loaded %q, %v", content, got, err)
		}
	}
}

func TestARememberedTokenGoesOnlyToItsCoordinator(t *testing.T) {
	remembered := Connection{URL: "http://127.0.0.1:7420", Token: "remembered"}
	for _, c := range []struct{ url, token, want string }{
		{"", "", "remembered"}, {"http://localhost:7420/", "", "remembered"}, {"", "own", "own"}, {"http://127.0.0.1:7421", "", ""},
	} {
		t.Setenv("ANCHORAGE_URL", c.url)
		t.Setenv("ANCHORAGE_TOKEN", c.token)
		if got := FromEnvironment(remembered).Token; got != c.want {
			t.Errorf("%+v: the token is %q", c, got)
		}
	}
}
