package checkout

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/anchorage-edit/anchorage/internal/home"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

const gone = "(no such file)"

// rig is a checkout with no coordinator: the test plays the ledger's part.
type rig struct {
	*Checkout
	t *testing.T
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig keeps its tree and its state in dir.
func newRig(t *testing.T, dir string) *rig {
	t.Helper()
	nobody := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nobody.Close)
	state, config := filepath.Join(dir, "home", "checkouts", "c"), Config{Root: filepath.Join(dir, "tree"), Connection: home.Connection{URL: nobody.URL}}
	must(t, os.MkdirAll(state, 0o700))
	must(t, os.MkdirAll(config.Root, 0o755))
	c, err := Open(t.Context(), state, config)
	must(t, err)
	c.index.progress.Position, c.index.progress.Joined = &schema.Position{}, true
	r := &rig{c, t}
	t.Cleanup(func() {
		if r.Checkout != nil {
			r.Close()
		}
	})
	return r
}

// crash drops whatever was not saved, and starts again.
func (r *rig) crash() (err error) {
	r.Close()
	r.Checkout, err = Open(r.t.Context(), r.state, r.config)
	return err
}

func versionOf(content string) tree.Version {
	if content == gone {
		return absent
	}
	return tree.VersionOf([]byte(content), tree.Regular)
}

// arrive changes the workspace's version of a path.
func (r *rig) arrive(p, content string) {
	r.contents.Put(versionOf(content).Digest, []byte(content), len(content))
	r.setLedger(p, schema.FromVersion(versionOf(content)))
}

func (r *rig) apply() error { return r.applyAll(r.t.Context(), goal{everything: true}) }

func (r *rig) put(p, content string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.config.Root, p), []byte(content), 0o644))
}

func (r *rig) has(p, want string) {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.config.Root, p))
	if err != nil {
		content = []byte(gone)
	}
	if string(content) != want {
		r.t.Fatalf("%s is %.100q, want %.100q", p, content, want)
	}
}
