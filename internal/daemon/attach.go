package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/checkout"
	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/home"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

const openTimeout = 10 * time.Second

// Attach makes dir a checkout, or renews what an attached one remembers. An
// empty dir means the checkout or work tree around the current directory, or
// else that directory. The sync process starts with the first call to it.
func Attach(ctx context.Context, dir, workspace string) (_ State, err error) {
	if _, missing := os.Lstat(dir); dir != "" && errors.Is(missing, fs.ErrNotExist) {
		defer func() {
			if err != nil {
				_ = os.Remove(dir) // Only if it was made here and is still empty.
			}
		}()
	}
	root, err := chooseRoot(ctx, dir)
	if err != nil {
		return "", err
	}
	state, config, err := Find(root)
	attached := err == nil
	switch {
	case attached && config.Root != root:
		return "", fmt.Errorf("%s is inside the checkout %s", root, config.Root)
	case attached && workspace != "" && workspace != config.Workspace:
		return "", fmt.Errorf("%s is attached to the workspace %s. First run: agent-shim detach", root, config.Workspace)
	case errors.Is(err, ErrNotAttached):
		if state, config, err = newCheckout(ctx, root, workspace); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	}
	renewed := config
	renewed.Connection, renewed.Host = home.FromEnvironment(config.Connection), cmp.Or(os.Getenv("ANCHORAGE_HOST"), config.Host)
	if err := open(ctx, &renewed); err != nil {
		return "", err
	}
	if attached && renewed == config {
		return state, nil
	}
	if err := errors.Join(os.MkdirAll(root, 0o777), os.MkdirAll(string(state), 0o700)); err != nil {
		return "", err
	}
	release, err := state.stop(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	return state, home.Save(state.file("checkout.json"), renewed)
}

func chooseRoot(ctx context.Context, dir string) (string, error) {
	root, err := realPath(cmp.Or(dir, "."))
	if info, statErr := os.Stat(root); statErr == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", root)
	} else if statErr != nil && err == nil {
		if err = os.MkdirAll(root, 0o777); err == nil {
			root, err = realPath(root)
		}
	}
	if dir != "" || err != nil {
		return root, err
	}
	if _, config, err := Find(root); err == nil {
		return config.Root, nil
	}
	repo, err := git.Open(ctx, root, "")
	if err != nil || repo.Prefix() == "" {
		return root, err
	}
	return strings.TrimSuffix(root, "/"+repo.Prefix()), nil
}

func newCheckout(ctx context.Context, root, workspace string) (state State, config checkout.Config, err error) {
	if state, err = stateOf(root); err != nil {
		return "", config, err
	}
	states := filepath.Dir(string(state))
	if own, err := realPath(filepath.Dir(states)); err != nil || root == "/" || tree.Within(own, root) {
		return "", config, cmp.Or(err, fmt.Errorf("%s holds this host's state and tokens: set ANCHORAGE_HOME to a directory outside it", root))
	}
	others, _ := os.ReadDir(states) // Then there are none.
	for _, other := range others {
		if inner, err := State(filepath.Join(states, other.Name())).Config(); err == nil && tree.Within(inner.Root, root) {
			return "", config, fmt.Errorf("%s holds the checkout %s. Detach that first", root, inner.Root)
		}
	}
	if workspace == "" {
		if workspace, err = defaultWorkspace(ctx, root); err != nil {
			return "", config, err
		}
	}
	host, _ := os.Hostname() // ANCHORAGE_HOST can name a host that has no name.
	config = checkout.Config{Root: root, ID: strings.ToLower(rand.Text()[:12]), Host: host, Workspace: workspace}
	config.Connection, err = home.Local()
	return state, config, err
}

// defaultWorkspace is the branch and the repository's first commit, which every
// clone agrees on, or else the directory's name.
func defaultWorkspace(ctx context.Context, root string) (string, error) {
	repo, err := git.Open(ctx, root, "")
	if err != nil {
		return "", err
	}
	state, err := repo.State(ctx)
	if err != nil || state.Head == "" {
		return filepath.Base(root), err
	}
	identity, err := repo.Identity(ctx)
	if err == nil && (identity == "" || state.Branch == "") {
		err = errors.New("a shallow clone or a detached HEAD has no default workspace: name one with --workspace")
	}
	return strings.TrimSuffix(fmt.Sprintf("%s@%.8s/%s", state.Branch, identity, repo.Prefix()), "/"), err
}

// open binds a new checkout to its workspace's identity. An attached one keeps its own.
func open(ctx context.Context, config *checkout.Config) error {
	client, err := config.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	opened, err := client.Sync.Open(ctx, &api.OpenRequest{Workspace: config.Workspace})
	if api.Retryable(err) {
		return config.Unreachable(err)
	} else if err != nil {
		return err
	}
	config.WorkspaceID, config.ReadOnly = cmp.Or(config.WorkspaceID, opened.WorkspaceId), opened.ReadOnly
	return nil
}

// Detach ends the sync process and forgets the checkout. It leaves the files as
// they are, and returns where it put any bytes that exist nowhere else.
func (s State) Detach(ctx context.Context) (kept string, err error) {
	config, err := s.Config()
	if err != nil {
		return "", err
	}
	release, err := s.stop(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	return checkout.Dismantle(string(s), config)
}
