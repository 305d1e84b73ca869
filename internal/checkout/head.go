package checkout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/anchorage-edit/anchorage/internal/api"
	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/reconcile"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// standing is where HEAD is, seen from the workspace's base commit.
type standing uint8

const (
	unknown standing = iota
	// behind includes being at the base.
	behind
	ahead
	elsewhere
)

// headMove is an advance of HEAD past the base, which has yet to be captured.
type headMove struct {
	from, to    string
	differences map[string]git.Difference
	// byHand means that "git commit" made it, so the disk owes it nothing.
	byHand bool
}

func (m *headMove) paths() []string {
	if m == nil {
		return nil
	}
	return sortedKeys(m.differences)
}

func (m *headMove) changes(p string) bool { return m != nil && m.differences[p].Path != "" }

// wrote reports whether git itself changed the file on the disk.
func (m *headMove) wrote(p string) bool { return m.changes(p) && !m.byHand }

// base returns the commit that HEAD is compared with. Part of a work tree has none but its own.
func (c *Checkout) base() string {
	if !c.repo.IsTop() {
		return c.index.progress.Head
	}
	return c.index.progress.Base.GetCommit()
}

func (c *Checkout) setHead(commit string) { c.index.progress.Head, c.index.unsaved = commit, true }

// checkGit pauses or resumes the checkout, and returns the move of HEAD if there is one to capture.
func (c *Checkout) checkGit(ctx context.Context) (*headMove, error) {
	if !c.repo.Exists() && stampOf(c.repo.StateFiles("")...).hash != c.git.stateStamp.hash {
		if repo, err := git.Open(ctx, c.config.Root, c.state); err == nil && repo.Exists() { // "git init" may be half done.
			c.repo, c.git = repo, gitView{}
		}
	}
	rulesChanged, err := c.git.refresh(ctx, c.repo)
	if err != nil {
		return nil, err
	}
	c.scans.rulesChanged = c.scans.rulesChanged || rulesChanged
	progress, state := c.index.progress, c.git.state
	if progress.Head == "" {
		progress.Branch = state.Branch
	}
	var moved *headMove
	var paused string
	switch {
	case state.Operation != "":
		paused = fmt.Sprintf("A git %s is in progress. Finish it, or end it with: git %s", state.Operation, cmp.Or(map[string]string{"bisect": "bisect reset"}[state.Operation], state.Operation+" --abort"))
	case c.git.index.Unmerged:
		paused = "Git's index has unmerged paths. Resolve them, then run: git add"
	case state.Branch != progress.Branch && progress.Branch == "":
		paused = "HEAD was detached when this checkout was attached. Go back with: git switch --detach " + progress.Head
	case state.Branch != progress.Branch:
		paused = fmt.Sprintf("HEAD has left the branch %s. Go back with: git switch %[1]s", tree.Show(progress.Branch))
	case state.Head != progress.Head:
		if moved, paused, err = c.headMoved(ctx); err != nil {
			return nil, err
		}
	}
	if c.paused != "" && paused == "" {
		c.scans.rulesChanged = true
	}
	c.paused = paused
	return moved, nil
}

func (c *Checkout) headMoved(ctx context.Context) (moved *headMove, paused string, err error) {
	head, known, base := c.git.state.Head, c.index.progress.Head, c.base()
	if key := [3]string{head, known, base}; c.git.standingFor != key || c.git.standing == unknown || len(c.git.supplies) > 0 {
		if c.git.standing, err = c.findStanding(ctx, head, known, base); err != nil {
			return nil, "", err
		}
		c.git.standingFor = key
	}
	switch {
	case c.git.standing == behind:
		return nil, "", c.caughtUp(ctx, known, head)
	case c.git.standing == ahead && c.config.ReadOnly && (base != "" || known != ""):
		return nil, "HEAD is ahead of the workspace, and this checkout's token is read-only. Go back with: git reset " + cmp.Or(base, known), nil
	case c.git.standing == ahead && c.config.ReadOnly:
		c.setHead(head)
		return nil, "", nil
	case c.git.standing == ahead:
		moved = &headMove{from: base, to: head, differences: map[string]git.Difference{}}
		if base == "" && known == "" && !c.index.progress.Joined {
			return moved, "", c.addHidden(ctx, moved)
		}
		moved.byHand = c.index.progress.Joined && c.repo.CommittedSince(ctx, known)
		differences, err := c.repo.Diff(ctx, cmp.Or(base, known), head)
		for _, d := range differences {
			if tree.CheckPath(d.Path) == nil {
				moved.differences[d.Path] = d
			}
		}
		return moved, "", err
	case known == "" && !c.repo.Has(ctx, base):
		return nil, fmt.Sprintf("This clone lacks the workspace's base commit %.12s, and no other checkout has supplied it. Get it with: git pull", base), nil
	case c.repo.Has(ctx, base) && base != "":
		known = base
	}
	return nil, fmt.Sprintf("HEAD is at %.12s, which does not continue the workspace's commits. Go back, keeping your files, with: git reset %s", head, known), nil
}

// addHidden makes the first commit of a workspace bring the files that a sparse
// checkout leaves off the disk. Other clones would take their absence for deletion.
func (c *Checkout) addHidden(ctx context.Context, moved *headMove) error {
	head, err := c.git.headTree(ctx, c.repo)
	for p := range c.git.index.Sparse {
		if f := c.files[p]; head[p].Exists() && tree.CheckPath(p) == nil && (f == nil || !f.ledger.Exists()) {
			moved.differences[p] = git.Difference{Path: p, New: head[p]}
		}
	}
	return err
}

func (c *Checkout) findStanding(ctx context.Context, head, known, base string) (standing, error) {
	if forward, err := c.repo.Descends(ctx, head, known); err != nil || !forward {
		return elsewhere, err
	}
	if base != "" {
		if err := c.obtain(ctx, head, base); err != nil {
			return unknown, err
		}
	}
	if before, err := c.repo.Descends(ctx, base, head); err != nil || before {
		return behind, err
	}
	if after, err := c.repo.Descends(ctx, head, base); err != nil || after {
		return ahead, err
	}
	return elsewhere, nil
}

// caughtUp accepts a HEAD that the user moved to commits which the workspace
// has already. The files that git wrote for them are no change of anyone's.
func (c *Checkout) caughtUp(ctx context.Context, known, head string) error {
	if c.index.progress.Joined && known != "" {
		differences, err := c.repo.Diff(ctx, known, head)
		if err != nil {
			return err
		}
		for _, d := range differences {
			if f := c.files[d.Path]; f != nil && c.agreedIs(ctx, f, d.Old) {
				if content, version, _, err := c.read(c.root, d.Path, d.Path, f); err == nil && c.repo.BlobOf(content, version.Mode) == d.New {
					c.edit(d.Path).agreed, c.dirty[d.Path] = version, true
				}
			}
		}
	}
	c.setHead(head)
	return nil
}

func (c *Checkout) agreedIs(ctx context.Context, f *file, blob git.Blob) (same bool) {
	if !blob.Exists() || !f.agreed.Exists() {
		return blob.Exists() == f.agreed.Exists()
	}
	_ = c.repo.Read(ctx, []git.Blob{blob}, func(_ git.Blob, content []byte) error { // Unread, it counts as different.
		same = tree.VersionOf(content, blob.Mode) == f.agreed
		return nil
	})
	return same
}

// versionsOf returns the version of each of blobs. With share, it also uploads their content.
func (c *Checkout) versionsOf(ctx context.Context, blobs []git.Blob, share bool) (map[git.Blob]tree.Version, error) {
	versions := map[git.Blob]tree.Version{{}: absent}
	var batch []*api.Content
	size := 0
	err := c.repo.Read(ctx, slices.DeleteFunc(blobs, func(b git.Blob) bool { return !b.Exists() }), func(blob git.Blob, content []byte) error {
		if versions[blob] = tree.VersionOf(content, blob.Mode); !share {
			return nil
		}
		if batch, size = append(batch, packed(content)), size+len(content); size < batchBytes {
			return nil
		}
		full := batch
		batch, size = nil, 0
		return c.upload(ctx, full...)
	})
	return versions, cmp.Or(err, c.upload(ctx, batch...))
}

// describeMove adds a move of HEAD to a capture. Where git wrote over the agreed
// version, the disk's change says it all. Elsewhere, as after a stash, the
// commits' own difference is merged, and those paths are returned.
func (c *Checkout) describeMove(ctx context.Context, moved *headMove, request *api.CaptureRequest) (fromGit map[string]bool, err error) {
	if moved == nil {
		return nil, nil
	}
	if c.repo.IsTop() {
		request.Git = &schema.Git{From: moved.from, Commit: moved.to}
		if request.Git.Pack, err = c.sharePack(ctx, moved.from, moved.to); err != nil {
			return nil, err
		}
	}
	if moved.byHand {
		return nil, nil
	}
	var blobs []git.Blob
	for p, d := range moved.differences {
		c.edit(p).private, c.dirty[p] = false, true // It is in a commit that everyone gets.
		blobs = append(blobs, d.Old)
	}
	if err := c.classify(ctx, moved.paths()); err != nil {
		return nil, err
	}
	old, err := c.versionsOf(ctx, blobs, false)
	if err != nil {
		return nil, err
	}
	fromGit, blobs = map[string]bool{}, nil
	for p, d := range moved.differences {
		f, hidden := c.files[p], c.git.index.Sparse[p]
		if f.place == reconcile.Synced && (hidden || !c.index.progress.Joined || f.agreed != old[d.Old] && f.disk != f.agreed) {
			fromGit[p], blobs = true, append(blobs, d.Old, d.New)
		}
	}
	versions, err := c.versionsOf(ctx, blobs, true)
	for _, p := range sortedKeys(fromGit) {
		base, hasBase := versions[moved.differences[p].Old]
		if mine, hasMine := versions[moved.differences[p].New]; hasBase && hasMine {
			request.Saves = append(request.Saves, &api.CaptureRequest_Save{Path: p, Base: schema.FromVersion(base), Mine: schema.FromVersion(mine)})
		}
	}
	return fromGit, err
}
