// Package grep finds the lines of a file that match an RE2 pattern.
package grep

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/anchorage-edit/anchorage/internal/fault"
	"github.com/anchorage-edit/anchorage/internal/lines"
)

const maxPatternBytes = 8 << 10

// Pattern is a compiled search.
type Pattern struct {
	regexp *regexp.Regexp
	// needle is text that every match holds. Looking for it first is many
	// times faster than running the expression on each line.
	needle string
}

// Compile parses an RE2 pattern.
func Compile(pattern string) (*Pattern, *fault.Error) {
	switch {
	case pattern == "":
		return nil, fault.New(fault.BadRequest, "pattern is missing.")
	case len(pattern) > maxPatternBytes:
		return nil, fault.New(fault.TooLarge, "A pattern holds at most %d bytes.", maxPatternBytes)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fault.New(fault.BadRequest, "pattern is not RE2: %v.", err)
	}
	return &Pattern{regexp: regexp.MustCompile(pattern), needle: required(parsed)}, nil
}

func required(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any undecodable byte.
		if text := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, '\ufffd') {
			return text
		}
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		longest := ""
		for _, part := range re.Sub {
			if text := required(part); len(text) > len(longest) {
				longest = text
			}
		}
		return longest
	default:
	}
	return ""
}

// Search returns content as text, and up to limit of its lines that match.
// Binary content has none.
func (p *Pattern) Search(content []byte, limit int) (*lines.File, []int) {
	if !lines.IsUTF16(content) && !bytes.Contains(content, []byte(p.needle)) {
		return nil, nil
	}
	file, ok := lines.Parse(content)
	if !ok {
		return nil, nil
	}
	var found []int
	body := file.Raw(file.All())
	for line := 0; line < file.Len() && len(found) < limit; line++ {
		if p.needle != "" {
			next := strings.Index(body[file.Offset(line):], p.needle)
			if next < 0 {
				break
			}
			line = file.LineAt(file.Offset(line) + next)
		}
		if p.regexp.MatchString(file.Line(line)) {
			found = append(found, line)
		}
	}
	return file, found
}
