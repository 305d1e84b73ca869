package checkout

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/anchorage-edit/anchorage/internal/git"
)

func TestAnOpenFileDelaysItsBurstOnlyBriefly(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.put("closed", "x")
	log, err := os.Create(filepath.Join(r.config.Root, "log"))
	must(t, err)
	defer log.Close()
	if _, known := r.root.BeingWritten("log"); !known {
		t.Skip("this system cannot tell that a file is open")
	}
	saves := []string{"closed", "log"}
	if _, err := r.withoutOpen(goal{}, saves, nil); !errors.Is(err, errUnsettled) {
		t.Errorf("a file that was just opened: %v", err)
	}
	r.pace.openSince["log"] = time.Now().Add(-longestRewrite)
	if rest, err := r.withoutOpen(goal{}, saves, nil); err != nil || !slices.Equal(rest, saves[:1]) {
		t.Errorf("a file that stays open leaves %q: %v", rest, err)
	}
	if _, err := r.withoutOpen(goal{paths: saves[1:]}, saves, nil); !errors.Is(err, errUnsettled) {
		t.Errorf("a tool that needs the open file: %v", err)
	}
}

func TestASlowGitCommandIsWaitedFor(t *testing.T) {
	dir := t.TempDir()
	must(t, exec.Command("git", "init", "-q", dir).Run())
	repo, err := git.Open(t.Context(), dir, t.TempDir())
	must(t, err)
	for _, test := range []struct {
		name, lock string
		age        time.Duration
		working    bool
	}{
		{"a long checkout", "", 10 * time.Second, true},
		{"a commit waiting for its editor", "DIRC", 10 * time.Second, false},
		{"a git that crashed", "", time.Hour, false},
	} {
		lock, then := repo.IndexFile()+".lock", time.Now().Add(-test.age)
		must(t, errors.Join(os.WriteFile(lock, []byte(test.lock), 0o600), os.Chtimes(lock, then, then)))
		if got := new(gitView).working(repo); got != test.working {
			t.Errorf("%s: working is %v", test.name, got)
		}
	}
}
