package schema

// Undone finds, going from newer entries to older, those that have been undone.
// An undo that was itself undone cancels nothing.
type Undone map[uint64]bool

// Stands reports whether the entry has not been undone, and if so notes what it undoes.
func (u Undone) Stands(entry *Entry) bool {
	if u[entry.Seq] {
		return false
	}
	for _, seq := range entry.Undoes {
		u[seq] = true
	}
	return true
}
