package tools

import (
	"unicode/utf8"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/match"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// MatchArgs are the options of each tool that matches text as a person reads it.
var MatchArgs = []schema.Property{
	schema.Boolean("regex", "RE2, within a paragraph. ${1} in new_text is a group."),
	schema.Boolean("match_case", ""),
	schema.Boolean("in_markup", "Also in URLs, alt text and other attributes."),
}

// MaxMatchText is the most characters in a text to match.
const MaxMatchText = 5000

// Matcher finds the text in the named argument, by the MatchArgs beside it. It replaces, if there is a new_text.
func Matcher(args schema.Args, name string) (*match.Matcher, error) {
	text := args.String(name)
	if length := utf8.RuneCountInString(text); length > MaxMatchText {
		return nil, fault.BadArgument(name, "it has %d characters, and the limit is %d.", length, MaxMatchText)
	}
	m, err := match.New(text, match.Options{Regex: args.Bool("regex"), MatchCase: args.Bool("match_case"), InMarkup: args.Bool("in_markup")})
	if err != nil {
		return nil, fault.BadArgument(name, "%v.", err)
	}
	if !args.Has("new_text") {
		return m, nil
	}
	if m, err = m.ReplaceWith(args.String("new_text")); err != nil {
		return nil, fault.BadArgument("new_text", "%v.", err)
	}
	return m, nil
}
