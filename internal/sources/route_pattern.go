package sources

import (
	"regexp"
	"strings"
	"unicode"
)

// routePattern is a route as WordPress registers it: a PCRE in which each variable part is a named group.
type routePattern struct {
	text     string
	literals []string // around the parts
	parts    []routePart
}

type routePart struct{ name, pattern string }

var (
	groupStart = regexp.MustCompile(`\(\?P?<(\w+)>`)
	// What is left of a pattern's syntax between its groups: escapes, and a slash that is optional at the end.
	notLiteral = strings.NewReplacer(`\`, "", "/?", "")
)

func parsePattern(text string) routePattern {
	p := routePattern{text: text}
	for {
		at := groupStart.FindStringSubmatchIndex(text)
		if at == nil {
			p.literals = append(p.literals, notLiteral.Replace(text))
			return p
		}
		end := groupEnd(text, at[1])
		p.literals = append(p.literals, notLiteral.Replace(text[:at[0]]))
		p.parts = append(p.parts, routePart{name: text[at[2]:at[3]], pattern: text[at[1]:end]})
		text = text[min(end+1, len(text)):]
	}
}

// groupEnd returns the place of the bracket that closes the group whose pattern starts at from.
func groupEnd(text string, from int) int {
	depth, inClass := 0, false
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return i
		case c == ')':
			depth--
		}
	}
	return len(text)
}

// fit reports whether the operator's path is this route, and returns the parts that it writes out.
func (p routePattern) fit(path string) (fixed map[string]string, fits bool) {
	quoted := make([]string, len(p.literals))
	for i, literal := range p.literals {
		quoted[i] = regexp.QuoteMeta(literal)
	}
	shape, err := regexp.Compile(`(?i)^` + strings.Join(quoted, `(\{[^{}]*\}|[^/{}]+)`) + `$`)
	if err != nil {
		return nil, false
	}
	given := shape.FindStringSubmatch(path)
	if given == nil {
		return nil, false
	}
	fixed = map[string]string{}
	for i, part := range p.parts {
		if value := given[i+1]; value[0] != '{' {
			if !part.takes(value) {
				return nil, false
			}
			fixed[part.name] = value
		}
	}
	return fixed, true
}

var plainPart = regexp.MustCompile(`^[\w-]+$`)

// takes reports whether the value can be this part of the path, and nothing more.
func (p routePart) takes(value string) bool {
	const maxPart = 1000
	if value == "" || len(value) > maxPart || strings.HasSuffix(value, "/") || strings.Contains(value, "..") ||
		strings.ContainsFunc(value, func(c rune) bool { return c == '\\' || unicode.IsControl(c) }) {
		return false
	}
	pattern, err := regexp.Compile(`(?i)^(?:` + p.pattern + `)$`)
	if err != nil { // PCRE has more than Go has
		pattern = plainPart
	}
	return pattern.MatchString(value)
}
