package diff

import "slices"

// Merge combines two changes to base. It reports false if they change the same
// lines differently, or if one inserts right beside the other's change, where
// the order is anyone's guess.
func Merge(base, mine, theirs []string) ([]string, bool) {
	sides := [2]side{{lines: mine, hunks: Placed(base, mine)}, {lines: theirs, hunks: Placed(base, theirs)}}
	var merged []string
	done := 0
	for len(sides[0].hunks)+len(sides[1].hunks) > 0 {
		region, taken := nextRegion(&sides)
		ours, others := sides[0].take(taken[0], region), sides[1].take(taken[1], region)
		switch {
		case taken[0] == 0:
			ours = others
		case taken[1] > 0 && !slices.Equal(ours, others):
			return nil, false
		}
		merged = append(append(merged, base[done:region.Lo]...), ours...)
		done = region.Hi
	}
	return append(merged, base[done:]...), true
}

type side struct {
	lines []string
	hunks []Hunk
}

// take consumes the first n hunks and returns what they make of region.
func (s *side) take(n int, region Span) []string {
	if n == 0 {
		return nil
	}
	first, last := s.hunks[0], s.hunks[n-1]
	s.hunks = s.hunks[n:]
	return s.lines[first.New.Lo-(first.Old.Lo-region.Lo) : last.New.Hi+(region.Hi-last.Old.Hi)]
}

// nextRegion returns the first lines of base that either side changed, grown
// over every hunk that collides with them, and how many hunks of each side that is.
func nextRegion(sides *[2]side) (region Span, taken [2]int) {
	first := 0
	if len(sides[0].hunks) == 0 || len(sides[1].hunks) > 0 && sides[1].hunks[0].Old.Lo < sides[0].hunks[0].Old.Lo {
		first = 1
	}
	region, taken[first] = sides[first].hunks[0].Old, 1
	for grew := true; grew; {
		grew = false
		for i := range sides {
			if taken[i] == len(sides[i].hunks) {
				continue
			}
			next := sides[i].hunks[taken[i]].Old
			if next.Lo < region.Hi || next.Lo == region.Hi && (next.Empty() || region.Empty()) {
				region.Hi = max(region.Hi, next.Hi)
				taken[i]++
				grew = true
			}
		}
	}
	return region, taken
}

// TakesBack reports whether saved exactly reverses some change that led from
// older to newer, as a save from a buffer that still holds older does.
func TakesBack(older, newer, saved []string) bool {
	sinceOlder, sinceNewer := Fine(older, saved), Fine(newer, saved)
	return slices.ContainsFunc(Fine(older, newer), func(arrived Hunk) bool {
		return !touches(sinceOlder, arrived.Old) && touches(sinceNewer, arrived.New)
	})
}

// touches reports whether a hunk changes a line of s or, for a gap, meets it.
func touches(hunks []Hunk, s Span) bool {
	at, _ := slices.BinarySearchFunc(hunks, s.Lo, func(h Hunk, lo int) int { return h.Old.Hi - lo })
	for _, h := range hunks[at:] {
		if h.Old.Lo > s.Hi {
			break
		}
		if s.Empty() || h.Old.Crosses(s) {
			return true
		}
	}
	return false
}
