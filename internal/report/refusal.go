package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/diff"
	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/hashline"
)

// Unwritten is what every refusal of a writing tool says.
const Unwritten = "Nothing was written"

// Plain returns the text of a refusal that has no rows.
func Plain(refusal *fault.Error, writes bool) string {
	if !writes || refusal.Code == fault.OutcomeUnknown || strings.Contains(refusal.Message, Unwritten) {
		return refusal.Error()
	}
	return refusal.Error() + " " + Unwritten + "."
}

// Refusal is a writing call that did not land.
type Refusal struct {
	Failures []*hashline.Failure
	// Seq is the refusal's own entry, or 0 if it could not be logged.
	Seq uint64
	// Items is the size of the batch, or 0 for a tool that takes none.
	Items  int
	Caller hashline.Author
	// Contended is a path on which this is the caller's second stale refusal in a row.
	Contended string
}

// Page lists every failure, then spends what room is left on mending each.
func (r Refusal) Page(budget int) *Page {
	page := newPage(budget)
	entry := ""
	if r.Seq > 0 {
		entry = fmt.Sprintf(" (entry %d)", r.Seq)
	}
	if r.Items > 1 {
		page.say("[%s] %s%s: %d of %d items failed.", fault.BatchAbort, Unwritten, entry, len(r.Failures), r.Items)
	} else {
		page.say("[%s] %s%s.", r.Failures[0].Code, Unwritten, entry)
	}
	closing := r.closing()
	page.within(page.room-len(closing)-1, func() { r.explain(page) })
	if closing != "" {
		page.add(closing)
	}
	return page
}

func (r Refusal) closing() string {
	var advice []string
	if r.Items > 1 && r.Seq > 0 {
		advice = append(advice, fmt.Sprintf("To mend it, call edit with retry: %d and only the corrected items, each with its index.", r.Seq))
	}
	if r.Contended != "" {
		advice = append(advice, fmt.Sprintf("Others keep changing %s: claim it first if you need it to hold still.", name(r.Contended)))
	}
	return strings.Join(advice, "\n")
}

func (r Refusal) heading(f *hashline.Failure) string {
	var words []string
	if r.Items > 0 {
		words = append(words, fmt.Sprintf("edits[%d]", f.Index))
	}
	if r.Items > 1 {
		words = append(words, "["+string(f.Code)+"]")
	}
	if f.Path != "" {
		words = append(words, name(f.Path)+":")
	}
	words = append(words, f.Message)
	if len(f.By) > 0 {
		words = append(words, "Changed by "+whoAll(f.By, r.Caller)+".")
	}
	return strings.Join(words, " ")
}

// readsBytes is kept back to name the reads that replace rows which did not fit.
const readsBytes = 400

func (r Refusal) explain(page *Page) {
	headings, total := make([]string, len(r.Failures)), 0
	for i, f := range r.Failures {
		headings[i] = clip(r.heading(f), page.room/2)
		total += len(headings[i]) + 1
	}
	reserve := max(min(readsBytes, page.room/4), page.room/20)
	if total > page.room-reserve {
		page.within(page.room-reserve, func() { r.listByCode(page) })
		total = 0
	}
	unread := map[string][]diff.Span{}
	page.within(page.room-reserve, func() {
		needs := 0
		for _, f := range r.Failures {
			needs += rowsBytes(f)
		}
		for i, f := range r.Failures {
			total, needs = max(total-len(headings[i])-1, 0), needs-rowsBytes(f)
			left := f.Rows
			if page.add(headings[i]) {
				// Rows mend a batch and diffs only explain it, so later rows come before this diff.
				spare := page.room - total
				forDiff := (spare - needs - rowsBytes(f)) / (len(r.Failures) - i)
				page.within(max(spare-needs, spare/(len(r.Failures)-i)), func() { left = mend(page, f, forDiff) })
			}
			if len(left) > 0 {
				unread[f.Path] = append(unread[f.Path], diff.Span{Lo: f.Rows[0].Lo, Hi: f.Rows[len(f.Rows)-1].Hi})
			}
		}
	})
	nameReads(page, unread)
}

func rowsBytes(f *hashline.Failure) int {
	size := 0
	for _, s := range f.Rows {
		size += len(f.Now.Raw(s)) + s.Len()*rowBytes(s.Hi, "") + len(guessNote)
	}
	return size
}

const guessNote = "A guess, from the line number alone; check that these are the lines you mean:"

// mend shows a failure's diff and rows, and returns the rows that did not fit.
func mend(page *Page, f *hashline.Failure, forDiff int) hashline.Spans {
	whole := true
	if len(f.Drift) > 0 {
		page.within(forDiff, func() { whole = page.diff(f.Drift, f.Was, f.Now.File) })
	}
	left := f.Rows
	caption := "Now:"
	if f.Guess {
		caption = guessNote
	}
	if len(left) > 0 && page.add(caption) {
		left = page.rows(f.Now, f.Rows, page.budget/2)
	}
	switch {
	case !f.OfferTag:
	case len(left) == 0 && (whole || f.Code != fault.VersionStale):
		page.say("The file is now %s.", tagged(f.Path, f.Now.Digest))
	default:
		page.add("Read the file again for its tag.")
	}
	return left
}

// listByCode names every failed item when there is no room to explain each.
func (r Refusal) listByCode(page *Page) {
	byCode := map[fault.Code][]diff.Span{}
	for _, f := range r.Failures {
		byCode[f.Code] = append(byCode[f.Code], diff.Span{Lo: f.Index, Hi: f.Index + 1})
	}
	codes := slices.Sorted(maps.Keys(byCode))
	for i, code := range codes {
		share := page.room/(len(codes)-i) - len(code) - len("[] …\n")
		list := listItems(byCode[code])
		if len(list) > share {
			list = listItems(hashline.Union(byCode[code]...))
		}
		if len(list) > share {
			list = clip(list, max(share, 0)) + "…"
		}
		page.say("[%s] %s", code, list)
	}
}

func listItems(runs []diff.Span) string {
	words := make([]string, len(runs))
	for i, run := range runs {
		words[i] = fmt.Sprintf("edits[%d]", run.Lo)
		if run.Len() > 1 {
			words[i] += fmt.Sprintf(" to edits[%d]", run.Hi-1)
		}
	}
	return strings.Join(words, ", ")
}

func nameReads(page *Page, unread map[string][]diff.Span) {
	const mostPerFile = 3
	for _, path := range slices.Sorted(maps.Keys(unread)) {
		spans := hashline.Union(unread[path]...)
		if len(spans) > mostPerFile {
			spans = hashline.Spans{{Lo: spans[0].Lo, Hi: spans[len(spans)-1].Hi}}
		}
		for _, s := range spans {
			page.say("Not all rows fit: read %s with offset %d, limit %d.", name(path), s.Lo+1, s.Len())
		}
	}
}
