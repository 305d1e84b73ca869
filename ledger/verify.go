package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Broken is the error of a log whose chain does not hold.
type Broken struct{ Problem string }

func (b *Broken) Error() string { return b.Problem }

func broken(format string, args ...any) error { return &Broken{fmt.Sprintf(format, args...)} }

// Verify reads the whole log from etcd, past every cache, and visits each
// entry's position. It returns a *Broken for a changed, missing or reordered entry.
func (w *Workspace) Verify(ctx context.Context, visit func(Position)) error {
	head, err := w.Head(ctx)
	if errors.Is(err, ErrRolledBack) {
		return broken("the record of the newest entry is missing")
	} else if err != nil {
		return err
	}
	var at Position
	for at.Seq < head.Seq {
		upto := min(at.Seq+pageEntries, head.Seq)
		response, err := w.etcd.Get(ctx, w.entryKey(at.Seq+1), clientv3.WithRange(w.entryKey(upto+1)))
		if err != nil {
			return err
		}
		for _, kv := range response.Kvs {
			if at, err = w.verifyNext(ctx, at, kv); err != nil {
				return err
			}
			visit(at)
		}
		if at.Seq < upto {
			return broken("entry %d is missing", at.Seq+1)
		}
	}
	if at != head {
		return broken("entry %d, the newest, was changed", head.Seq)
	}
	return nil
}

func (w *Workspace) verifyNext(ctx context.Context, at Position, kv *mvccpb.KeyValue) (Position, error) {
	seq, entry := at.Seq+1, &Entry{}
	switch {
	case string(kv.Key) != w.entryKey(seq):
		return at, broken("entry %d is missing", seq)
	case decode(kv, entry) != nil:
		return at, broken("entry %d was changed, and cannot be read", seq)
	case entry.Seq != seq:
		return at, broken("entry %d stands in the place of entry %d", entry.Seq, seq)
	case !bytes.Equal(entry.PreviousHash, at.Hash[:]):
		return at, broken("entry %d or entry %d was changed: the second does not hold the hash of the first", at.Seq, seq)
	}
	if entry.Manifest != nil {
		if _, err := w.blobs().read(ctx, entry.Manifest.Plain().Digest); errors.Is(err, hashline.ErrExpired) || errors.Is(err, errDamaged) {
			return at, broken("the list of changes of entry %d was changed or is missing", seq)
		} else if err != nil {
			return at, err
		}
	}
	return Position{seq, tree.Sum(kv.Value)}, nil
}
