package lines

import (
	"bytes"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/diff"
)

// Hunks returns what anchors are carried through when a whole file is
// replaced. It reports false if either version is binary. Endings are left out
// of the comparison, as they are out of a row.
func Hunks(before, after []byte) ([]diff.Hunk, bool) {
	files, ok := parseAll(before, after)
	if !ok {
		return nil, false
	}
	a, b := files[0], files[1]
	return diff.Cautious(a.Lines(a.All()), b.Lines(b.All())), true
}

// Merge combines two changes to base. It reports false if they overlap, or if
// a version is binary.
func Merge(base, mine, theirs []byte) ([]byte, bool) {
	files, ok := parseAll(base, mine, theirs)
	if !ok {
		return nil, false
	}
	merged, ok := diff.Merge(files[0].RawLines(), files[1].RawLines(), files[2].RawLines())
	if !ok {
		return nil, false
	}
	for _, line := range merged[:max(len(merged)-1, 0)] {
		if !strings.HasSuffix(line, "\n") {
			return nil, false // One side ended the file where the other goes on.
		}
	}
	stored := files[1].form
	if stored == files[0].form {
		stored = files[2].form
	}
	body := index(stored, strings.Join(merged, ""))
	if stored.utf16() != nil && !body.Decodable(body.All()) {
		return nil, false
	}
	return body.Bytes(), true
}

// TakesBack reports whether saved exactly reverses some change that led from
// older to newer. A binary file has to match older whole.
func TakesBack(older, newer, saved []byte) bool {
	files, ok := parseAll(older, newer, saved)
	if !ok {
		return bytes.Equal(older, saved) && !bytes.Equal(older, newer)
	}
	text := func(f *File) []string { return f.Lines(f.All()) }
	return diff.TakesBack(text(files[0]), text(files[1]), text(files[2]))
}

func parseAll(versions ...[]byte) ([]*File, bool) {
	files := make([]*File, len(versions))
	for i, raw := range versions {
		var ok bool
		if files[i], ok = Parse(raw); !ok {
			return nil, false
		}
	}
	return files, true
}
