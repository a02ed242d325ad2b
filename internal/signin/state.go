package signin

import (
	"net/http"
	"slices"
	"time"
)

// state is all that is kept of a sign-in while the person is with WordPress. It travels sealed in the callback's URL.
type state[T any] struct {
	Browser    string `json:"b"`
	AppID      string `json:"a"`
	Connection string `json:"c"` // the id that the connection will have, so that the state works once
	Expires    int64  `json:"e"`
	Carried    T      `json:"t"`
}

func (s *state[T]) check(r *http.Request, callback string) error {
	switch {
	case time.Now().Unix() > s.Expires:
		return ErrLate
	case !Marked(r, callback, s.Browser):
		return ErrOtherBrowser
	}
	return nil
}

// lineOfState is how much of the state stands between two hyphens.
const lineOfState = 32

// hyphenate gives the state points to break at. WordPress's page shows it, and would grow wider than the window.
func hyphenate(sealed string) string {
	var text []byte
	for line := range slices.Chunk([]byte(sealed), lineOfState) {
		text = append(append(text, line...), '-')
	}
	return string(text)
}

func unhyphenate(text string) string {
	var sealed []byte
	for line := range slices.Chunk([]byte(text), lineOfState+1) {
		sealed = append(sealed, line[:len(line)-1]...)
	}
	return string(sealed)
}
