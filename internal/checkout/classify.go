package checkout

import (
	"context"
	"path"
	"slices"

	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/reconcile"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

const onceIgnored = "it was ignored here once, so it stays local until: agent-shim sync --publish"

// classify asks git whether each of paths is synced on this host, and in what form.
func (c *Checkout) classify(ctx context.Context, paths []string) error {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	if paths = slices.DeleteFunc(paths, func(p string) bool { return c.files[p] == nil }); len(paths) == 0 {
		return nil
	}
	dirs := map[string]dirKind{}
	kinds := make([]dirKind, len(paths))
	var untracked []string
	for i, p := range paths {
		if kinds[i] = c.kindOfDir(path.Dir(p), dirs); kinds[i] == plainDir && !c.git.index.Blobs[p].Exists() {
			untracked = append(untracked, p)
		}
	}
	var ignored map[string]bool
	conversions, err := c.repo.Conversions(ctx, c.git.config, paths)
	if err == nil && len(untracked) > 0 {
		ignored, err = c.repo.Ignored(ctx, untracked)
	}
	if err != nil {
		return err
	}
	for i, p := range paths {
		f := c.files[p]
		was := *f
		f.classified, f.conversion, f.place, f.note = true, conversions[p], reconcile.Synced, ""
		switch {
		case kinds[i] == nestedRepo || f.conversion.Filtered || c.git.index.Submodules[p]:
			f.place = reconcile.Foreign
		case !ignored[p] && f.private:
			f.place, f.note = reconcile.Ignored, onceIgnored
		case !ignored[p]:
			f.shared = false
		case c.paused != "" && f.agreed.Exists() && !f.private: // Another branch's rules have no say over the workspace's files.
		case !f.shared:
			f.place, f.private = reconcile.Ignored, true
		}
		if f.private != was.private || f.shared != was.shared {
			c.edit(p)
		}
		if f.place != was.place || f.stat == 0 || f.agreed != f.ledger {
			c.dirty[p] = true
		}
	}
	return nil
}

type dirKind uint8

const (
	plainDir dirKind = iota
	nestedRepo
	// notADir is below a symlink or a file, where git refuses to look.
	notADir
)

func (c *Checkout) kindOfDir(dir string, known map[string]dirKind) dirKind {
	if kind, ok := known[dir]; ok || dir == "." {
		return kind
	}
	kind := c.kindOfDir(path.Dir(dir), known)
	if kind == plainDir {
		stat, _ := c.root.Stat(dir) // What cannot be seen is reported when its file is read.
		if dotGit, err := c.root.Stat(dir + "/.git"); c.git.index.Submodules[dir] || err == nil && !dotGit.Missing() {
			kind = nestedRepo
		} else if stat.Mode != tree.Absent {
			kind = notADir
		}
	}
	known[dir] = kind
	return kind
}

// keepOnceIgnored makes private the new files that a .gitignore hid before its
// own uncaptured change. No scan may have seen them while they were ignored.
func (c *Checkout) keepOnceIgnored(ctx context.Context, saves []string) error {
	var created []string
	rules := map[string][]byte{}
	for _, p := range saves {
		switch f := c.files[p]; {
		case path.Base(p) == ".gitignore" && f.agreed.IsFile():
			content, err := c.content(ctx, f.agreed.Digest)
			if err != nil {
				return err
			}
			rules[p] = content
		case !f.agreed.Exists() && !f.shared && !c.git.index.Blobs[p].Exists() && !git.IsRuleFile(p):
			created = append(created, p)
		}
	}
	if len(rules) == 0 || len(created) == 0 {
		return nil
	}
	ignored, err := c.repo.IgnoredUnder(ctx, rules, created)
	for p := range ignored {
		f := c.edit(p)
		f.private, f.place, f.note = true, reconcile.Ignored, onceIgnored
	}
	return err
}

// misspelt reports whether the disk knows p only as another name's twin. It
// costs nothing where the disk tells all names apart.
func (c *Checkout) misspelt(p string) bool {
	if c.spellings == nil {
		return false
	}
	for ; p != "."; p = path.Dir(p) {
		if c.spellings[tree.Fold(p)] == p {
			continue
		}
		entries, _ := c.root.List(path.Dir(p)) // Then there is no twin to be seen either.
		spelt, twin := false, false
		for _, entry := range entries {
			name := path.Join(path.Dir(p), entry.Name)
			folded := tree.Fold(name)
			c.spellings[folded] = name
			spelt, twin = spelt || name == p, twin || folded == tree.Fold(p)
		}
		if twin && !spelt {
			return true
		}
	}
	return false
}
