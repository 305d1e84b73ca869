package ledger

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/anchorage-edit/anchorage/internal/schema"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Bounds on what one call of Entries returns.
const (
	pageEntries = 256
	pageChanges = 20_000
)

func (w *Workspace) entryKey(seq uint64) string { return fmt.Sprintf("%slog/%016x", w.prefix, seq) }

// Entry returns one committed entry.
func (w *Workspace) Entry(ctx context.Context, seq uint64) (*Entry, error) {
	if entry, ok := w.entries.Get(scoped[uint64]{w.handle, seq}); ok {
		return entry, nil
	}
	entries, err := w.Entries(ctx, seq-1, seq)
	if err != nil {
		return nil, err
	}
	return entries[0], nil
}

// Entries returns a page of the committed entries after one number and up to
// another, in order. It returns at least one unless there are none to return.
func (w *Workspace) Entries(ctx context.Context, after, upto uint64) ([]*Entry, error) {
	upto = min(upto, after+pageEntries)
	var page []*Entry
	var stored []*mvccpb.KeyValue
	for seq, changes := after+1, 0; seq <= upto && changes < pageChanges; seq++ {
		entry, cached := w.entries.Get(scoped[uint64]{w.handle, seq})
		if !cached && len(stored) == 0 {
			response, err := w.etcd.Get(ctx, w.entryKey(seq), clientv3.WithRange(w.entryKey(upto+1)))
			if err != nil {
				return nil, err
			}
			stored = response.Kvs
		}
		if !cached {
			if len(stored) == 0 || string(stored[0].Key) != w.entryKey(seq) {
				return nil, fmt.Errorf("entry %d is missing: %w", seq, ErrRolledBack)
			}
			var err error
			if entry, err = w.decodeEntry(ctx, stored[0]); err != nil {
				return nil, err
			}
		}
		if len(stored) > 0 {
			stored = stored[1:]
		}
		page, changes = append(page, entry), changes+len(entry.Changes)
	}
	return page, nil
}

// EachEntry visits the entries after one number and up to another, in order,
// until visit returns false.
func (w *Workspace) EachEntry(ctx context.Context, after, upto uint64, visit func(*Entry) bool) error {
	for after < upto {
		page, err := w.Entries(ctx, after, upto)
		if err != nil {
			return err
		}
		for _, entry := range page {
			if after = entry.Seq; !visit(entry) {
				return nil
			}
		}
	}
	return nil
}

// EachRevision visits the entries that changed path, from entry seq back,
// until visit returns false.
func (w *Workspace) EachRevision(ctx context.Context, path string, seq uint64, visit func(*Entry) bool) error {
	for seq > 0 {
		entry, err := w.Entry(ctx, seq)
		if err != nil || !visit(entry) {
			return err
		}
		seq = entry.ChangeTo(path).GetPrevious()
	}
	return nil
}

func (w *Workspace) decodeEntry(ctx context.Context, kv *mvccpb.KeyValue) (*Entry, error) {
	entry := &Entry{}
	if err := decode(kv, entry); err != nil {
		return nil, err
	}
	hash := tree.Sum(kv.Value)
	entry.Hash = hash[:]
	if entry.Manifest != nil {
		raw, err := w.blobs().read(ctx, entry.Manifest.Plain().Digest)
		if err != nil {
			return nil, fmt.Errorf("the changes of entry %d: %w", entry.Seq, err)
		}
		manifest := &schema.Manifest{}
		if err := proto.Unmarshal(raw, manifest); err != nil {
			return nil, fmt.Errorf("the changes of entry %d: %w", entry.Seq, err)
		}
		entry.Changes = manifest.Changes
	}
	w.cacheEntry(entry, len(kv.Value))
	return entry, nil
}

func (w *Workspace) cacheEntry(entry *Entry, storedBytes int) {
	const entryOverhead, changeOverhead = 400, 300
	size := storedBytes + int(entry.Manifest.GetSize()) + entryOverhead + changeOverhead*len(entry.Changes)
	w.entries.Put(scoped[uint64]{w.handle, entry.Seq}, entry, size)
}
