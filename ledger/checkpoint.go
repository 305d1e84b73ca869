package ledger

import (
	"context"
	"errors"
	"maps"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// minUnsaved is the fewest entries and changes that are worth a checkpoint.
const minUnsaved = 4000

func (w *Workspace) checkpointKey() string { return w.prefix + "checkpoint" }

func (w *Workspace) checkpoints() blobs { return blobs{w.Ledger, w.prefix + "checkpoints/"} }

// Snapshot returns the tree as of the newest entry that the handle knows,
// with the paths that no longer hold a file.
func (w *Workspace) Snapshot() *schema.Checkpoint {
	w.mu.RLock()
	position, base, files := w.position, w.base, maps.Clone(w.files)
	w.mu.RUnlock()
	snapshot := &schema.Checkpoint{
		Position: &schema.Position{Seq: position.Seq, Hash: position.Hash[:]}, Base: base, Files: make([]*schema.File, 0, len(files)),
	}
	for path, head := range files {
		snapshot.Files = append(snapshot.Files, &schema.File{Path: path, Version: schema.FromVersion(head.Version), Seq: head.Seq, MovedTo: head.MovedTo})
	}
	return snapshot
}

// CheckpointDue reports whether replaying the log since the last checkpoint
// would cost about as much as loading a new one.
func (w *Workspace) CheckpointDue() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.unsaved >= max(minUnsaved, len(w.files)/2)
}

// Checkpoint stores the tree, so that opening the workspace reads only the log
// after it, and drops the checkpoint before.
func (w *Workspace) Checkpoint(ctx context.Context) error {
	w.mu.Lock()
	w.unsaved = 0
	w.mu.Unlock()
	old := &schema.Version{}
	revision, err := w.get(ctx, w.checkpointKey(), old)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	store := w.checkpoints()
	fresh, err := store.store(ctx, []byte(encode(w.Snapshot())))
	if err != nil || proto.Equal(fresh, old) {
		return err
	}
	drop := func(v *schema.Version) []clientv3.Op {
		digest := v.Plain().Digest
		return []clientv3.Op{clientv3.OpDelete(store.key(digest)), clientv3.OpDelete(store.chunkPrefix(digest), clientv3.WithPrefix())}
	}
	// If another coordinator got there first, ours goes, unless it is the same.
	lost := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Value(w.checkpointKey()), "!=", encode(fresh))}, drop(fresh), nil)
	_, err = w.etcd.Txn(ctx).If(unchanged(w.checkpointKey(), revision)).
		Then(append(drop(old), clientv3.OpPut(w.checkpointKey(), encode(fresh)))...).Else(lost).Commit()
	return err
}

// loadCheckpoint leaves the tree empty if there is none, or if it is replaced
// while being read: the log alone gives the same tree.
func (w *Workspace) loadCheckpoint(ctx context.Context) error {
	pointer, checkpoint := &schema.Version{}, &schema.Checkpoint{}
	_, err := w.get(ctx, w.checkpointKey(), pointer)
	var raw []byte
	if err == nil {
		raw, err = w.checkpoints().read(ctx, pointer.Plain().Digest)
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, hashline.ErrExpired) {
		return nil
	} else if err != nil {
		return err
	}
	if err := proto.Unmarshal(raw, checkpoint); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.position.Seq > 0 {
		return nil // The handle has followed the log from its start.
	}
	for _, file := range checkpoint.Files {
		w.setFile(file.Path, hashline.Head{Version: file.Version.Plain(), Seq: file.Seq, MovedTo: file.MovedTo})
	}
	w.position = Position{checkpoint.Position.GetSeq(), tree.DigestFrom(checkpoint.Position.GetHash())}
	w.base = checkpoint.Base
	return nil
}
