package checkout

import (
	"context"

	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/reconcile"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// join gives a newly attached clone its agreed versions: those of its HEAD. Then
// what differs from HEAD is captured, and the rest makes way for the workspace.
// A plain directory agrees on nothing, so each of its files is merged as new.
func (c *Checkout) join(ctx context.Context) error {
	head, err := c.git.headTree(ctx, c.repo)
	if err != nil {
		return err
	}
	var paths []string
	for p := range head {
		// Without a common base, a file that the workspace lacks is new to it, not deleted by it.
		related := c.index.progress.Base != nil && c.repo.IsTop() || c.files[p] != nil && c.files[p].ledger.Exists()
		if related && tree.CheckPath(p) == nil && !c.git.index.Sparse[p] && len(c.git.index.Blobs) > 0 {
			c.edit(p)
			paths, c.dirty[p] = append(paths, p), true
		}
	}
	if err := c.classify(ctx, paths); err != nil {
		return err
	}
	clean := make([]tree.Version, len(paths))
	_ = each(len(paths), func(i int) error { // An unreadable file is simply not clean.
		p := paths[i]
		if content, version, _, err := c.read(c.root, p, p, c.files[p]); err == nil && c.repo.BlobOf(content, version.Mode) == head[p] {
			clean[i] = version
		}
		return nil
	})
	var changed []git.Blob
	for i, p := range paths {
		if !clean[i].Exists() && c.files[p].place == reconcile.Synced {
			changed = append(changed, head[p])
		}
	}
	bases, err := c.versionsOf(ctx, changed, !c.config.ReadOnly)
	if err != nil {
		return err
	}
	for i, p := range paths {
		if f := c.files[p]; f.place == reconcile.Synced {
			if f.agreed = clean[i]; !clean[i].Exists() {
				f.agreed = bases[head[p]]
			}
		}
	}
	return nil
}
