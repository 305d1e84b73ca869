package checkout

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/anchorage-edit/anchorage/internal/disk"
	"github.com/anchorage-edit/anchorage/internal/git"
	"github.com/anchorage-edit/anchorage/internal/schema"
)

const (
	// gitQuiet covers the moment between git writing the index and moving HEAD.
	gitQuiet = 60 * time.Millisecond
	// staleLock is when a lock stops meaning that git is writing files: it may be waiting for an editor.
	staleLock = 3 * time.Second
	// Git fills its lock only after the files, so an empty one is a slow checkout, or a git that crashed.
	staleEmptyLock = 30 * time.Second
)

// gitView is what was last read from git. Git is run again only when one of its files has changed.
type gitView struct {
	state  git.State
	config git.Config
	index  git.Index

	stateStamp, rulesStamp, indexStamp stamp
	head                               map[string]git.Blob
	headOf                             string

	// standing is the last answer about where HEAD stands, and for which commits.
	standing    standing
	standingFor [3]string
	// wants are other checkouts' requests for commits, and supplies the answers to ours.
	wants, supplies []*schema.Git
	asked           map[[2]string]time.Time
	notice          string
	nextFollow      time.Time
}

type stamp struct {
	hash    uint64
	changed time.Time
	settled bool
}

func stampOf(files ...string) stamp {
	s, now := stamp{settled: true}, time.Now()
	for _, file := range files {
		stat := disk.StatFile(file)
		s.hash, s.settled = s.hash*31+stat.Hash, s.settled && (stat.Missing() || stat.Settled(now))
		if stat.Changed.After(s.changed) {
			s.changed = stat.Changed
		}
	}
	return s
}

// renew runs read unless the files are known to be as they were.
func (s *stamp) renew(files []string, read func(differs bool) error) error {
	now := stampOf(files...)
	if s.settled && s.hash == now.hash {
		return nil
	}
	err := read(s.hash != now.hash)
	if err == nil {
		*s = now
	}
	return err
}

// refresh reports whether the ignore rules or settings have changed.
func (v *gitView) refresh(ctx context.Context, repo *git.Repo) (rulesChanged bool, err error) {
	err = v.stateStamp.renew(repo.StateFiles(v.state.Branch), func(bool) (err error) {
		state, err := repo.State(ctx)
		if err == nil {
			v.state = state
		}
		return err
	})
	if err == nil {
		err = v.rulesStamp.renew(repo.RuleFiles(v.config), func(differs bool) (err error) {
			rulesChanged = differs
			v.config, err = repo.Config(ctx)
			return err
		})
	}
	if err == nil && repo.Exists() {
		err = v.indexStamp.renew([]string{repo.IndexFile()}, func(bool) error {
			index, err := repo.Index(ctx)
			if err == nil {
				rulesChanged = rulesChanged || len(index.Submodules) != len(v.index.Submodules)
				v.index = index
			}
			return err
		})
	}
	return rulesChanged, err
}

// working reports whether a git command may be in the middle of changing files.
func (v *gitView) working(repo *git.Repo) bool {
	if lock := repo.Lock(); lock != nil {
		age := time.Since(lock.ModTime()).Abs()
		return age < staleLock || lock.Size() == 0 && age < staleEmptyLock
	}
	return repo.Exists() && time.Since(v.indexStamp.changed).Abs() < gitQuiet
}

// stirred reports whether HEAD or the index has changed since they were read.
func (v *gitView) stirred(repo *git.Repo) bool {
	if !repo.Exists() {
		return false
	}
	if stampOf(repo.StateFiles(v.state.Branch)...).hash == v.stateStamp.hash {
		return false
	}
	state, err := repo.State(context.Background())
	return err != nil || state != v.state || stampOf(repo.IndexFile()).hash != v.indexStamp.hash
}

func (v *gitView) headTree(ctx context.Context, repo *git.Repo) (map[string]git.Blob, error) {
	if v.headOf != v.state.Head {
		head, err := repo.Tree(ctx, v.state.Head)
		if err != nil {
			return nil, err
		}
		v.head, v.headOf = head, v.state.Head
	}
	return v.head, nil
}

func (v *gitView) trackedWithCRLF(repo *git.Repo, path string) (found bool) {
	if blob := v.index.Blobs[path]; blob.Exists() {
		_ = repo.Read(context.Background(), []git.Blob{blob}, func(_ git.Blob, content []byte) error { // Unread, it is converted like a new file.
			found = bytes.Contains(content, []byte("\r\n"))
			return nil
		})
	}
	return found
}

const maxWants = 16

// heard notes requests for commits, and answers to them.
func (v *gitView) heard(entry *schema.Entry, self string) {
	switch entry.Kind {
	case schema.KindWant:
		if entry.Checkout != self && len(v.wants) < maxWants {
			v.wants = append(v.wants, entry.Git)
		}
	case schema.KindObjects:
		same := func(want *schema.Git) bool { return want.From == entry.Git.From && want.Commit == entry.Git.Commit }
		v.wants = slices.DeleteFunc(v.wants, same)
		if !v.asked[[2]string{entry.Git.From, entry.Git.Commit}].IsZero() && len(v.supplies) < maxWants {
			v.supplies, v.nextFollow = append(v.supplies, entry.Git), time.Time{}
		}
	case schema.KindCapture, schema.KindCommit:
		if entry.Git != nil {
			v.nextFollow = time.Time{}
		}
	}
}
