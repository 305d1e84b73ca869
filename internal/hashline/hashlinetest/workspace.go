// Package hashlinetest keeps a workspace in memory, for tests of the edit
// engine and of what is built on it.
package hashlinetest

import (
	"github.com/anchorage-edit/anchorage/internal/diff"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// Workspace is a hashline.Source that can be committed to. Its methods panic on
// a source error, which memory never gives.
type Workspace struct {
	*hashline.Overlay
	Records map[hashline.Key]hashline.Record
	// Entries holds each entry so far; entry n is at n-1.
	Entries []hashline.Target
}

// New returns an empty workspace.
func New() *Workspace {
	return &Workspace{Overlay: hashline.NewOverlay(empty{}), Records: map[hashline.Key]hashline.Record{}}
}

// Commit logs changes as one entry and returns its number, or 0 if there are none.
func (w *Workspace) Commit(by hashline.Author, kind string, changes []hashline.Change) uint64 {
	if len(changes) == 0 {
		return 0
	}
	entry := hashline.Target{Seq: uint64(len(w.Entries) + 1)}
	for _, c := range changes {
		head := w.Head(c.Path)
		if head.Version != c.Before {
			panic("the change to " + c.Path + " does not start from its head")
		}
		w.Add(hashline.Revision{Change: c, Author: by, Seq: entry.Seq, Previous: head.Seq, Kind: kind})
		entry.Paths = append(entry.Paths, c.Path)
	}
	w.Entries = append(w.Entries, entry)
	return entry.Seq
}

// Put captures content as a regular file.
func (w *Workspace) Put(path, content string) uint64 { return w.PutMode(path, content, tree.Regular) }

// PutMode captures content with this mode.
func (w *Workspace) PutMode(path, content string, mode tree.Mode) uint64 {
	change := hashline.Rewritten(path, w.Head(path).Version, []byte(w.Get(path)), []byte(content), mode)
	return w.Commit(hashline.Author{Host: "disk"}, "capture", []hashline.Change{change})
}

// Get returns a file's content, or "" if there is none.
func (w *Workspace) Get(path string) string {
	if !w.Head(path).Exists() {
		return ""
	}
	return string(must(w.Content(w.Head(path).Digest)))
}

// Tag returns the tag of a file's current content.
func (w *Workspace) Tag(path string) string { return w.Head(path).Digest.Tag() }

// View opens a text file.
func (w *Workspace) View(path string) hashline.View { return must(hashline.Open(w, path)) }

// Store keeps a served record and returns its key.
func (w *Workspace) Store(record hashline.Record) hashline.Key {
	key := record.Key()
	for other, taken := w.Records[key]; taken && !other.Equal(record); other, taken = w.Records[key] {
		key.Code = key.Code.Next()
	}
	w.Records[key] = record
	return key
}

// Read serves some lines of a file, or all of them if none are named.
func (w *Workspace) Read(path string, shown ...diff.Span) hashline.Key {
	if len(shown) == 0 {
		shown = []diff.Span{w.View(path).All()}
	}
	return w.Store(hashline.Record{Path: path, Digest: w.Head(path).Digest, Shown: hashline.Union(shown...)})
}

// Plan plans a batch with only the records that hashline.Keys asks for.
func (w *Workspace) Plan(by hashline.Author, items ...hashline.Item) hashline.Plan {
	return must(hashline.Edit(w, by, w.lookUp(hashline.Keys(items)), items))
}

// Edit plans a batch and commits it.
func (w *Workspace) Edit(by hashline.Author, items ...hashline.Item) hashline.Plan {
	return w.land(by, hashline.KindEdit, w.Plan(by, items...))
}

// Write plans a write and commits it.
func (w *Workspace) Write(by hashline.Author, path, content, base string) hashline.Plan {
	return w.land(by, "write", must(hashline.Write(w, by, w.lookUp(hashline.WriteKeys(path, content)), path, content, base)))
}

// Undo plans the reversal of entries, newest first, and commits it.
func (w *Workspace) Undo(by hashline.Author, seqs ...uint64) hashline.Plan {
	var targets []hashline.Target
	for _, seq := range seqs {
		targets = append(targets, w.Entries[seq-1])
	}
	return w.land(by, "undo", must(hashline.Undo(w, by, targets)))
}

// Last returns the number of the newest entry.
func (w *Workspace) Last() uint64 { return uint64(len(w.Entries)) }

func (w *Workspace) land(by hashline.Author, kind string, plan hashline.Plan) hashline.Plan {
	w.Commit(by, kind, plan.Changes)
	return plan
}

func (w *Workspace) lookUp(keys []hashline.Key) map[hashline.Key]hashline.Record {
	found := map[hashline.Key]hashline.Record{}
	for _, key := range keys {
		if record, ok := w.Records[key]; ok {
			found[key] = record
		}
	}
	return found
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type empty struct{}

func (empty) Head(string) hashline.Head           { return hashline.Head{} }
func (empty) FilesBelow(string) int               { return 0 }
func (empty) Content(tree.Digest) ([]byte, error) { return nil, hashline.ErrExpired }
func (empty) Revision(string, uint64) (hashline.Revision, error) {
	return hashline.Revision{}, hashline.ErrExpired
}
