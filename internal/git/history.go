package git

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Has reports whether the repository holds a commit.
func (r *Repo) Has(ctx context.Context, commit string) bool {
	_, err := r.run(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// Descends reports whether commit is ancestor or comes after it.
func (r *Repo) Descends(ctx context.Context, commit, ancestor string) (bool, error) {
	if commit == ancestor || ancestor == "" {
		return true, nil
	}
	if commit == "" || !r.Has(ctx, commit) || !r.Has(ctx, ancestor) {
		return false, nil
	}
	_, err := r.run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil, unlessNo(err)
}

// CommittedSince reports whether HEAD got here from commit by "git commit"
// alone, which records files and never writes them.
func (r *Repo) CommittedSince(ctx context.Context, commit string) bool {
	out, _ := r.run(ctx, "log", "--walk-reflogs", "--max-count=200", "--format=%H %gs", "HEAD") // No reflog is no evidence.
	for entry := range strings.Lines(string(out)) {
		id, subject, _ := strings.Cut(entry, " ")
		if id == commit || commit == "" && strings.HasPrefix(subject, "commit (initial)") {
			return true
		}
		if !strings.HasPrefix(subject, "commit:") && !strings.HasPrefix(subject, "commit (amend)") {
			return false
		}
	}
	return false
}

// ErrPackTooLarge means that some commits hold more than the ledger takes as one content.
var ErrPackTooLarge = errors.New("the commits are too large to share")

type boundedBuffer struct {
	buffer bytes.Buffer
	full   bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.full = b.buffer.Len()+len(p) > tree.MaxFileBytes; b.full {
		return 0, ErrPackTooLarge
	}
	return b.buffer.Write(p)
}

// Pack returns the objects that a repository which has from needs to have commit.
func (r *Repo) Pack(ctx context.Context, from, commit string) ([]byte, error) {
	var pack boundedBuffer
	_, err := r.exec(ctx, command{
		args:  []string{"pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"},
		stdin: strings.NewReader(commit + "\n^" + from + "\n"), stdout: &pack,
	})
	if pack.full {
		return nil, ErrPackTooLarge
	}
	return pack.buffer.Bytes(), err
}

// Unpack adds a pack's objects to the repository.
func (r *Repo) Unpack(ctx context.Context, pack []byte) error {
	_, err := r.exec(ctx, command{args: []string{"index-pack", "--stdin"}, stdin: bytes.NewReader(pack)})
	return err
}
