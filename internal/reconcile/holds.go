package reconcile

// Hold is why a local change is neither published nor overwritten. The numbers are stored.
type Hold uint8

// The holds.
const (
	NotHeld Hold = iota
	BackToGit
	MassDeletion
	OldBuffer
	TugOfWar
)

func (h Hold) String() string {
	return [...]string{
		NotHeld:      "it is not held",
		BackToGit:    "it went back to what git has, as after git stash, reset --hard, restore or clean, which would undo others' work",
		MassDeletion: "it was deleted along with over half of all files",
		OldBuffer:    "it was saved without changes that had arrived, as from an old editor buffer",
		TugOfWar:     "a program here and one elsewhere keep undoing each other's change to it",
	}[h]
}

const (
	minMassDeletion = 20
	maxRestorations = 3
)

// Change is what is known of one changed path in a burst.
type Change struct {
	// Deleted excludes a file whose content turned up under another name.
	Deleted bool
	// Untracked means that neither HEAD nor the index has the path.
	Untracked bool
	// AtHead means that the file went back to HEAD's version, and AtIndex to an
	// earlier one that the index has.
	AtHead, AtIndex bool
	// UndoesOthers means that going back undoes more than this checkout's own captures.
	UndoesOthers bool
	// TakesBack means that it exactly reverses a change that arrived.
	TakesBack bool
	// Restorations counts the recent captures that put back the same version.
	Restorations int
}

// Holds returns the hold of each change in a burst. files is the size of the
// checkout, and lately the deletions that it published just before.
func Holds(burst []Change, files, lately int) []Hold {
	var deleted, returned, cleaned int
	var cleanedOthers bool
	for _, c := range burst {
		switch {
		case c.Deleted:
			if deleted++; c.Untracked {
				cleaned, cleanedOthers = cleaned+1, cleanedOthers || c.UndoesOthers
			}
		case c.AtHead || c.AtIndex:
			returned++
		}
	}
	// Agents with their own edit tools share a checkout, so one git command that
	// sweeps several files is held even if all the work in them was captured here.
	swept := returned > 0 && returned+cleaned > 1
	mass := deleted+lately >= minMassDeletion && 2*(deleted+lately) > files+lately

	holds := make([]Hold, len(burst))
	for i, c := range burst {
		switch {
		case c.Deleted && mass && deleted > 1:
			holds[i] = MassDeletion
		case c.Deleted && c.Untracked && (swept || cleaned > 1 && cleanedOthers):
			holds[i] = BackToGit
		case c.Deleted:
		case (c.AtHead || c.AtIndex) && (swept || c.UndoesOthers):
			holds[i] = BackToGit
		case c.TakesBack:
			holds[i] = OldBuffer
		case c.Restorations >= maxRestorations:
			holds[i] = TugOfWar
		}
	}
	return holds
}
