package hashline

import "github.com/anchorage-edit/anchorage/internal/tree"

// Overlay is a Source with revisions on top that are not committed yet.
type Overlay struct {
	under     Source
	heads     map[string]Head
	below     map[string]int
	revisions map[revisionKey]Revision
	contents  map[tree.Digest][]byte
}

type revisionKey struct {
	path string
	seq  uint64
}

// NewOverlay returns an overlay with nothing on top of under.
func NewOverlay(under Source) *Overlay {
	return &Overlay{
		under: under, heads: map[string]Head{}, below: map[string]int{},
		revisions: map[revisionKey]Revision{}, contents: map[tree.Digest][]byte{},
	}
}

// Add puts a revision on top.
func (o *Overlay) Add(r Revision) {
	CountFile(o.below, r.Path, o.Head(r.Path).Version, r.After)
	o.heads[r.Path] = Head{Version: r.After, Seq: r.Seq, MovedTo: r.MovedTo}
	o.revisions[revisionKey{r.Path, r.Seq}] = r
	if r.Content != nil {
		o.contents[r.After.Digest] = r.Content
	}
}

// CountFile keeps each directory's count of files in step with a change to path.
func CountFile(below map[string]int, path string, before, after tree.Version) {
	if before.Exists() == after.Exists() {
		return
	}
	step := 1
	if before.Exists() {
		step = -1
	}
	below[""] += step
	for dir := range tree.Parents(path) {
		if below[dir] += step; below[dir] == 0 {
			delete(below, dir)
		}
	}
}

// Head implements Source.
func (o *Overlay) Head(path string) Head {
	if head, ok := o.heads[path]; ok {
		return head
	}
	return o.under.Head(path)
}

// FilesBelow implements Source.
func (o *Overlay) FilesBelow(dir string) int { return o.under.FilesBelow(dir) + o.below[dir] }

// Revision implements Source.
func (o *Overlay) Revision(path string, seq uint64) (Revision, error) {
	if r, ok := o.revisions[revisionKey{path, seq}]; ok {
		return r, nil
	}
	return o.under.Revision(path, seq)
}

// Content implements Source.
func (o *Overlay) Content(digest tree.Digest) ([]byte, error) {
	if content, ok := o.contents[digest]; ok {
		return content, nil
	}
	return o.under.Content(digest)
}

// obstacle returns what keeps a file from being at path: a file above it, or
// path itself if it is a directory. It returns "" if nothing does.
func (o *Overlay) obstacle(path string) string {
	for dir := range tree.Parents(path) {
		if o.Head(dir).Exists() {
			return dir
		}
	}
	if o.FilesBelow(path) > 0 {
		return path
	}
	return ""
}

// obstructed returns the new files that would have no place once all of changes were made.
func obstructed(source Source, changes []Change) (paths []string) {
	after := NewOverlay(source)
	for _, c := range changes {
		CountFile(after.below, c.Path, c.Before, c.After)
		after.heads[c.Path] = Head{Version: c.After}
	}
	for _, c := range changes {
		if !c.Before.Exists() && after.obstacle(c.Path) != "" {
			paths = append(paths, c.Path)
		}
	}
	return paths
}
