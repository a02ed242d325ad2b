// Package match finds and replaces text in what WordPress stores, reading it as a person does: entities are characters,
// all spaces, quotes and dashes are alike, and inline tags do not part a phrase. A replacement keeps every other byte.
// The package does no I/O, and its time and memory grow linearly with the text.
package match

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// The limits of a search in one text.
const (
	maxMatches     = 50_000
	maxMatchBytes  = 20_000
	maxAddedBytes  = 16 << 20
	maxRegexLength = 500 // in instructions, each of which may run at every character
)

// Options say how a text is matched.
type Options struct {
	Regex     bool
	MatchCase bool
	// InMarkup also matches in addresses, and in the values of tags', shortcodes' and blocks' attributes.
	InMarkup bool
}

// Format is how a field is stored.
type Format int

// The formats.
const (
	HTML    Format = iota // with or without blocks
	Plain                 // is escaped when it is shown
	Address               // is plain, and matches only with InMarkup
)

// Field is one stored text of a thing.
type Field struct {
	Name   string // such as "title" or "fields.acf.rows.0.title"
	Value  string
	Format Format
}

// Matcher is a text to find, and perhaps what takes its place. It is safe for concurrent use.
type Matcher struct {
	Options

	literal  string
	regex    *regexp.Regexp
	required []string // each match holds all of these

	replaces bool
	newText  string
}

// New makes a matcher that only finds.
func New(text string, options Options) (*Matcher, error) {
	m := &Matcher{Options: options}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty")
	}
	if !m.Regex {
		m.literal = m.read(text, []span{{0, len(text)}})
		m.required = []string{m.literal}
		return m, nil
	}
	if text = strings.Map(plainPunctuation, text); !m.MatchCase {
		text = "(?i)" + text
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w. The syntax is RE2's, with no lookaround or backreference", err)
	}
	if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > maxRegexLength {
		return nil, errors.New("the regular expression is too long, or repeats a part too often")
	}
	if m.regex, err = regexp.Compile(text); err == nil && m.regex.MatchString("") {
		err = errors.New("the regular expression matches an empty text, and so matches everywhere")
	}
	m.required = requiredLiterals(tree)
	return m, err
}

var groupReference = regexp.MustCompile(`\$(?:\$|\{(\w+)\}|(\w+))`)

// ReplaceWith gives a matcher that also replaces. For a regular expression, ${1} stands for a group.
func (m Matcher) ReplaceWith(newText string) (*Matcher, error) {
	m.replaces, m.newText = true, newText
	if !m.Regex {
		return &m, nil
	}
	for _, reference := range groupReference.FindAllStringSubmatch(newText, -1) {
		name := reference[1] + reference[2]
		if number, err := strconv.Atoi(name); name != "" && m.regex.SubexpIndex(name) < 0 && (err != nil || number > m.regex.NumSubexp()) {
			return nil, fmt.Errorf("%.40s names no group of the regular expression. Write ${1} for a group, and $$ for a dollar sign", reference[0])
		}
	}
	return &m, nil
}

// Result is what a matcher made of one text.
type Result struct {
	Count    int
	InMarkup int    // further matches, which the option InMarkup would count
	Snippet  string // the first match, with some text around it
	Text     string // with the replacements
}

// Run matches a stored text. It fails only past the limits.
func (m *Matcher) Run(stored string, format Format) (Result, error) {
	s := scan{job: &job{Matcher: m, regexBudget: 4<<20 + 32*len(stored)}, stored: stored}
	switch format {
	case HTML:
		s.blocks()
	case Plain:
		s.value(span{0, len(stored)}, asText, noEscapes)
	case Address:
		s.value(span{0, len(stored)}, asMarkup, noEscapes)
	}
	if s.err != nil {
		return Result{}, s.err
	}
	s.result.Text = s.edited()
	return s.result, nil
}

// job is the state of one Run.
type job struct {
	*Matcher

	result      Result
	matches     int
	added       int
	regexBudget int
	err         error
}

// scan reads one string: the stored text, or the value of a block's attribute in it.
type scan struct {
	*job

	stored string
	edits  []edit
	runs   []span     // of the passage that is being gathered
	role   role       // of that passage
	block  *openBlock // the innermost, or nil
	// copies are the passages that matched in the HTML of the block whose attribute this is.
	copies map[string]bool
}

type span struct{ start, end int }

type edit struct {
	span
	text string
}

func (s *scan) edited() string {
	if len(s.edits) == 0 {
		return s.stored
	}
	slices.SortFunc(s.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(s.stored))
	at := 0
	for _, e := range s.edits {
		out.WriteString(s.stored[at:e.start])
		out.WriteString(e.text)
		at = e.end
	}
	out.WriteString(s.stored[at:])
	return out.String()
}
