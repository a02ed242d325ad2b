package schema

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxWord bounds, in bytes, a string that is read as a number, switch or date.
const maxWord = 128

// word returns a short scalar as text, without spaces around it.
func word(v jsontext.Value) string {
	if len(v) > maxWord {
		return ""
	}
	return strings.TrimSpace(Text(v))
}

func (s *Schema) convertString(v jsontext.Value) (jsontext.Value, *fault) {
	switch v.Kind() {
	case '0', 't', 'f':
		v = Quote(string(v))
	case '"':
	default:
		return nil, faultf("must be a string, not %s", brief(v))
	}
	switch {
	case s.Enum != nil:
		i := pick(Text(v), len(s.Enum), func(i int) string { return s.Enum[i] })
		if i < 0 {
			return nil, faultf("must be one of %s, not %s", strings.Join(s.Enum, ", "), brief(v))
		}
		return Quote(s.Enum[i]), nil
	case s.date:
		date, err := parseDate(word(v))
		if err != nil {
			return nil, faultf("is %s, which %v; write it as 2026-03-31 or 2026-03-31T14:30:00", brief(v), err)
		}
		return Quote(date), nil
	case s.identifier:
		name := strings.TrimSpace(Text(v))
		if i := pick(name, len(s.usual), func(i int) string { return s.usual[i] }); i >= 0 {
			name = s.usual[i]
		}
		v = Quote(name)
	}
	return v, s.checkLength(v)
}

// checkLength decodes v only when its size leaves the answer open. One
// character takes from 1 to 12 bytes of JSON.
func (s *Schema) checkLength(v jsontext.Value) *fault {
	size := len(v) - 2
	if (s.maxLength == 0 || size <= s.maxLength) && size/12 >= s.minLength {
		return nil
	}
	switch n := utf8.RuneCountInString(Text(v)); {
	case s.maxLength > 0 && n > s.maxLength:
		return faultf("has %d characters; give at most %d", n, s.maxLength)
	case n < s.minLength:
		return faultf("has %d characters; give at least %d", n, s.minLength)
	}
	return nil
}

func (s *Schema) choose(v jsontext.Value) (jsontext.Value, *fault) {
	for _, choice := range s.choices {
		if string(choice) == string(v) {
			return choice, nil
		}
	}
	i := pick(Text(v), len(s.choices), func(i int) string { return Text(s.choices[i]) })
	if i < 0 {
		return nil, faultf("must be one of %s, not %s", listChoices(s.choices), brief(v))
	}
	return s.choices[i], nil
}

func listChoices(choices []jsontext.Value) string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return strings.Join(names, ", ")
}

// pick returns the index of the option that is given, or else of the only one
// that differs from it in letter case or outer spaces, or else -1.
func pick(given string, options int, option func(int) string) int {
	trimmed, found, matches := strings.TrimSpace(given), -1, 0
	for i := range options {
		if option(i) == given {
			return i
		}
		if strings.EqualFold(option(i), trimmed) {
			found = i
			matches++
		}
	}
	if matches != 1 {
		return -1
	}
	return found
}

func convertBoolean(v jsontext.Value) (jsontext.Value, *fault) {
	if v.Kind() == 't' || v.Kind() == 'f' {
		return v, nil
	}
	switch strings.ToLower(word(v)) {
	case "true", "yes", "on", "1":
		return jsontext.Value("true"), nil
	case "false", "no", "off", "0":
		return jsontext.Value("false"), nil
	}
	return nil, faultf("must be true or false, not %s", brief(v))
}

// decimal keeps out the other spellings that strconv reads: NaN, Inf, 0x10, 1_000.
var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// maxExact is the bound below which a float64 holds every whole number.
const maxExact = 1 << 53

func (s *Schema) convertNumber(v jsontext.Value) (jsontext.Value, *fault) {
	spelled := word(v)
	if n, err := strconv.ParseInt(spelled, 10, 64); err == nil {
		if v.Kind() != '0' || n == 0 {
			v = strconv.AppendInt(nil, n, 10)
		}
		return v, s.checkRange(float64(n), v)
	}
	n, err := strconv.ParseFloat(spelled, 64)
	isNumber := err == nil && decimal.MatchString(spelled)
	switch {
	case isNumber && n == math.Trunc(n) && math.Abs(n) < maxExact:
		v = strconv.AppendInt(nil, int64(n), 10)
	case s.Type == TypeInteger && isNumber && n == math.Trunc(n):
		return nil, faultf("is %s, which is too large", brief(v))
	case s.Type == TypeInteger:
		return nil, faultf("must be a whole number, not %s", brief(v))
	case !isNumber:
		return nil, faultf("must be a number such as 1234.5, not %s", brief(v))
	case v.Kind() != '0':
		v = jsontext.AppendFloat(nil, n, 64)
	}
	return v, s.checkRange(n, v)
}

func (s *Schema) checkRange(n float64, v jsontext.Value) *fault {
	if s.minimum != nil && n < *s.minimum {
		return faultf("must be at least %s, not %s", strconv.FormatFloat(*s.minimum, 'f', -1, 64), v)
	}
	if s.maximum != nil && n > *s.maximum {
		return faultf("must be at most %s, not %s", strconv.FormatFloat(*s.maximum, 'f', -1, 64), v)
	}
	return nil
}
