// Package proposal shows changes to people: as the diff that an approver reads,
// and as a fingerprint of what that approver then allowed.
package proposal

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/diff"
	"github.com/anchorage-edit/anchorage/internal/hashline"
	"github.com/anchorage-edit/anchorage/internal/lines"
	"github.com/anchorage-edit/anchorage/internal/tree"
)

// MaxDiffBytes is where a diff is cut. It then says so.
const MaxDiffBytes = 256 << 10

const contextLines = 3

// Proposal is a set of changes as a person sees it.
type Proposal struct {
	Paths []string
	Diff  string
	// Fingerprint covers the paths and the text of the changed lines, but not
	// their numbers, so a grant survives others' changes elsewhere in a file.
	Fingerprint []byte
}

// Of describes changes, given in path order, whose content source has.
func Of(source hashline.Source, changes []hashline.Change) (Proposal, error) {
	var proposal Proposal
	w := &writer{sum: sha256.New()}
	left := map[string]tree.Version{}
	for _, c := range changes {
		left[c.Path] = c.Before
	}
	for _, c := range changes {
		proposal.Paths = append(proposal.Paths, c.Path)
		if c.MovedTo != "" {
			continue
		}
		from := c.Path
		if c.MovedFrom != "" {
			from, c.Before = c.MovedFrom, left[c.MovedFrom]
		}
		if err := w.change(source, from, c); err != nil {
			return Proposal{}, err
		}
	}
	if w.omitted > 0 {
		fmt.Fprintf(&w.text, "\\ The diff is cut here: %d more lines are not shown.\n", w.omitted)
	}
	proposal.Diff, proposal.Fingerprint = w.text.String(), w.sum.Sum(nil)
	return proposal, nil
}

type writer struct {
	text    strings.Builder
	omitted int
	sum     hash.Hash
}

func (w *writer) line(text string) {
	if w.omitted > 0 || w.text.Len()+len(text) >= MaxDiffBytes {
		w.omitted++
		return
	}
	w.text.WriteString(text)
	w.text.WriteByte('\n')
}

func (w *writer) change(source hashline.Source, from string, c hashline.Change) error {
	was, err := text(source, c.Before, nil)
	if err != nil {
		return err
	}
	now, err := text(source, c.After, c.Content)
	if err != nil {
		return err
	}
	fmt.Fprintf(w.sum, "%q %q %d %d\n", from, c.Path, c.Before.Mode, c.After.Mode)
	w.line("--- " + side(from, c.Before))
	w.line("+++ " + side(c.Path, c.After))
	if c.Before.Exists() && c.After.Exists() && c.Before.Mode != c.After.Mode {
		w.line("\\ The mode changes.")
	}
	if was == nil || now == nil {
		fmt.Fprintf(w.sum, "%s %s\n", c.Before.Digest, c.After.Digest)
		w.line(fmt.Sprintf("\\ Binary content: %d bytes become %d.", c.Before.Size, c.After.Size))
		return nil
	}
	hunks := c.Hunks
	if len(hunks) == 0 {
		hunks = []diff.Hunk{{Old: was.All(), New: now.All()}}
	}
	hunks = diff.Refine(was.RawLines(), now.RawLines(), hunks, new(diff.Effort).Fine)
	for _, h := range hunks {
		fmt.Fprintf(w.sum, "%s %s\n", tree.Sum([]byte(was.Raw(h.Old))), tree.Sum([]byte(now.Raw(h.New))))
	}
	for line := range diff.Unified(hunks, was.Len(), contextLines, was.Shown, now.Shown) {
		w.line(line)
	}
	return nil
}

func side(path string, v tree.Version) string {
	if !v.Exists() {
		return "/dev/null"
	}
	return tree.Show(path)
}

// text returns nil for binary content, and no lines for an absent file.
func text(source hashline.Source, v tree.Version, content []byte) (*lines.File, error) {
	if content == nil && v.Exists() {
		var err error
		if content, err = source.Content(v.Digest); err != nil {
			return nil, err
		}
	}
	file, _ := lines.Parse(content)
	return file, nil
}
