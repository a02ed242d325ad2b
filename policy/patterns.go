package policy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Patterns are tool names, in which * stands for any text.
type Patterns []string

// ParsePatterns reads patterns in any letter case, separated by commas or spaces.
func ParsePatterns(lists ...string) (Patterns, error) {
	var patterns Patterns
	for _, word := range Words(lists...) {
		pattern := strings.ToLower(word)
		if strings.Trim(pattern, "abcdefghijklmnopqrstuvwxyz0123456789_*?") != "" {
			return nil, fmt.Errorf("tool pattern %q can match no tool: write letters, digits, _ and *, as in list_*", word)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// Match reports whether any pattern matches the tool's name.
func (p Patterns) Match(tool string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, err := path.Match(pattern, strings.ToLower(tool))
		return matched && err == nil
	})
}

// Switch picks tools. The zero value picks all of them.
type Switch struct {
	Only, Except Patterns
}

// On reports whether the tool is picked.
func (s Switch) On(tool string) bool {
	return (len(s.Only) == 0 || s.Only.Match(tool)) && !s.Except.Match(tool)
}

var notInName = regexp.MustCompile(`[^a-z0-9_*]`)

// Slug spells a plugin's name for a tool, or a pattern for such names, as tools are spelled.
func Slug(name string) string { return notInName.ReplaceAllString(strings.ToLower(name), "_") }
