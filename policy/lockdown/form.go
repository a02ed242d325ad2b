package lockdown

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// readAhead is how much of a form is read before the request goes on. The rest is watched as it passes, so that
// uploads are not held in memory.
const readAhead = 256 << 10

var errRouteInForm = errors.New("lockdown: the form has a field named rest_route")

// routeInForm reports whether a form has a field named rest_route, which overrides the path on any URL. No page of
// WordPress's sends one, so its value does not matter. One that comes late breaks off the body before its value.
func routeInForm(r *http.Request) bool {
	kind := strings.ToLower(strings.Join(r.Header["Content-Type"], ","))
	watch := &formWatch{body: r.Body}
	if strings.Contains(kind, "urlencoded") {
		watch.scanners = append(watch.scanners, (&encodedScanner{}).scan)
	}
	if strings.Contains(kind, "multipart") {
		watch.scanners = append(watch.scanners, (&multipartScanner{}).scan)
	}
	if watch.scanners == nil || r.Body == nil {
		return false
	}
	start, _ := io.ReadAll(io.LimitReader(watch, readAhead)) // The next read gives the same error.
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), watch), r.Body}
	return errors.Is(watch.err, errRouteInForm)
}

type formWatch struct {
	body     io.Reader
	scanners []func(byte) bool
	err      error
}

func (w *formWatch) Read(buffer []byte) (n int, _ error) {
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.body.Read(buffer)
	for _, found := range w.scanners {
		if slices.ContainsFunc(buffer[:n], found) {
			w.err = errRouteInForm
			return 0, w.err
		}
	}
	return n, w.err
}

func endsName(c byte) bool { return !isLetter(c) && !isDigit(c) && c != '_' }

// The scanners compare letters alone, which covers every way to quote, fold or punctuate the name.
const routeLetters = "restroute"

type encodedScanner struct {
	matched int    // letters of the current key; -1 once it is another, or its value has begun
	escape  []byte // a percent escape so far
}

func (s *encodedScanner) scan(c byte) bool {
	switch {
	case c == '&':
		s.matched, s.escape = 0, s.escape[:0]
		return false
	case s.matched < 0:
		return false
	case c == '=':
		found := s.matched == len(routeLetters)
		s.matched = -1
		return found
	case c == '%' || len(s.escape) > 0:
		if s.escape = append(s.escape, c); len(s.escape) < len("%00") {
			return false
		}
		code, err := strconv.ParseUint(string(s.escape[1:]), 16, 8)
		if c, s.escape = byte(code), s.escape[:0]; err != nil { // PHP keeps the %, so the key is another
			s.matched = -1
			return false
		}
	}
	switch {
	case s.matched == len(routeLetters):
		s.matched = -1
		return endsName(c)
	case c == routeLetters[s.matched]:
		s.matched++
	case isLetter(c) || isDigit(c):
		s.matched = -1
	}
	return false
}

type multipartScanner struct{ matched int }

func (s *multipartScanner) scan(c byte) bool {
	const letters = "name" + routeLetters
	if s.matched == len(letters) {
		if s.matched = 0; endsName(c) {
			return true
		}
	}
	switch {
	case !isLetter(c):
	case c|0x20 == letters[s.matched]:
		s.matched++
	case c|0x20 == letters[0]: // It comes nowhere else in the letters.
		s.matched = 1
	default:
		s.matched = 0
	}
	return false
}
