package caddymcp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/dustin/go-humanize"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// expander fills in the placeholders of an option's text.
type expander func(option, text string) (string, error)

// unexpanded leaves placeholders for the load to fill in.
func unexpanded(_, text string) (string, error) { return text, nil }

// withoutPlaceholders leaves out what only a request can fill in, so that the rest can be checked.
func withoutPlaceholders(_, text string) (string, error) {
	if Setting(text).varies() {
		return "", nil
	}
	return text, nil
}

// literal is for options that JSON holds as a number or a boolean, and so cannot be filled in later.
func literal(option, text string) (string, error) {
	if Setting(text).varies() {
		return "", fmt.Errorf("%s takes no placeholder such as %s: write the value, or {$NAME} for a variable", option, text)
	}
	return text, nil
}

// values reads each kind of value, whether it comes from the Caddyfile, JSON or a placeholder. It keeps the first
// error. An empty value has its default.
type values struct {
	expand expander
	err    error
}

func (v *values) failf(format string, args ...any) {
	v.err = cmp.Or(v.err, fmt.Errorf(format, args...))
}

// check keeps an error, with the name of its option before it.
func (v *values) check(option string, err error) {
	if err != nil {
		v.failf("%s: %w", option, err)
	}
}

// text is a value as it was written, with its placeholders filled in.
func (v *values) text(option, written string) string {
	text, err := v.expand(option, written)
	v.err = cmp.Or(v.err, err)
	return text
}

// known is text without the space around it, and is empty while a placeholder waits for the load.
func (v *values) known(option string, s Setting) string {
	text := v.text(option, string(s))
	if globalPlaceholder.MatchString(text) {
		return ""
	}
	return strings.TrimSpace(text)
}

func (v *values) words(option string, list []Setting) (words []string) {
	for _, s := range list {
		words = append(words, policy.Words(v.known(option, s))...)
	}
	return words
}

// parseList reads a list with one of the parsers that take words, such as policy.ParseRanges.
func parseList[T any](v *values, option string, parse func(...string) (T, error), words []string) T {
	value, err := parse(words...)
	v.check(option, err)
	return value
}

// switchWords are the usual spellings of a switch.
var switchWords = map[string]bool{"on": true, "true": true, "yes": true, "1": true, "off": false, "false": false, "no": false, "0": false}

func (v *values) on(option string, s Setting, otherwise bool) bool {
	text := v.known(option, s)
	if text == "" {
		return otherwise
	}
	on, known := switchWords[strings.ToLower(text)]
	if !known {
		v.failf("%s is %q: write on or off, or true or false", option, text)
	}
	return on
}

// isOff reports whether a text switches off what is otherwise an amount. There, 0 could mean none as well as no limit.
func isOff(text string) bool {
	on, known := switchWords[strings.ToLower(text)]
	return known && !on && text != "0"
}

// choice is one of some keywords, in lower case. The first is the default.
func (v *values) choice(option string, s Setting, keywords ...string) string {
	text := v.known(option, s)
	keyword, last := cmp.Or(strings.ToLower(text), keywords[0]), len(keywords)-1
	if !slices.Contains(keywords, keyword) {
		v.failf("%s is %q: write %s or %s", option, text, strings.Join(keywords[:last], ", "), keywords[last])
	}
	return keyword
}

func positive[T int | int64 | time.Duration](v *values, option string, s Setting, otherwise T, example string, parse func(string) (T, error)) T {
	text := v.known(option, s)
	if text == "" {
		return otherwise
	}
	value, err := parse(strings.ToLower(text))
	if err != nil || value <= 0 {
		v.failf("%s: %q is not %s", option, text, example)
	}
	return value
}

func (v *values) count(option string, s Setting, otherwise int) int {
	return positive(v, option, s, otherwise, "a whole number above zero", strconv.Atoi)
}

func (v *values) duration(option string, s Setting, otherwise time.Duration) time.Duration {
	return positive(v, option, s, otherwise, "a duration such as 30s, 5m, 12h or 7d", caddy.ParseDuration)
}

func (v *values) size(option string, s Setting, otherwise int64) int64 {
	return positive(v, option, s, otherwise, "a size of at least 1KB, such as 10MB", func(text string) (int64, error) {
		bytes, err := humanize.ParseBytes(text)
		if bytes < humanize.KByte { // Its unit is missing.
			return 0, err
		}
		return int64(min(bytes, math.MaxInt64)), err
	})
}

// shortestWindow tells a window from a slip such as 1ms for 1m.
const shortestWindow = 100 * time.Millisecond

// limit returns the zero Limit for "off".
func (v *values) limit(option string, l *Limit, count int, window time.Duration) ratelimit.Limit {
	l = cmp.Or(l, &Limit{})
	if isOff(v.known(option, l.Count)) {
		return ratelimit.Limit{}
	}
	limit := ratelimit.Limit{Count: v.count(option, l.Count, count), Window: v.duration(option, l.Window, window)}
	if limit.Window < shortestWindow {
		v.failf("%s: a window of %s limits next to nothing: write it like 10s or 1m", option, limit.Window)
	}
	return limit
}

// capabilities takes each name in lower case as well, which all of WordPress's own are.
func (v *values) capabilities(lists []string, otherwise ...string) (names []string) {
	for _, name := range policy.Words(lists...) {
		_, err := literal("capability", name)
		v.err = cmp.Or(v.err, err)
		names = append(names, name, strings.ToLower(name))
	}
	if len(names) == 0 {
		return otherwise
	}
	return slices.Compact(names)
}
