package signin

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestHyphensComeOutAgain(t *testing.T) {
	for length := range 3*lineOfState + 2 {
		sealed := strings.Repeat("a-b", length)[:length]
		if got := unhyphenate(hyphenate(sealed)); got != sealed {
			t.Errorf("%q came back as %q", sealed, got)
		}
	}
}

func TestAStateIsForOneBrowserAndAWhile(t *testing.T) {
	const callback = "https://example.com/mcp/oauth" + CallbackSuffix
	answer, own, other := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, callback, nil), httptest.NewRequest(http.MethodGet, callback, nil)
	s := state[string]{Browser: Mark(answer, own, callback), Expires: time.Now().Add(Lifetime).Unix()}
	own.Header.Set("Cookie", answer.Header().Get("Set-Cookie"))
	if err := s.check(own, callback); err != nil {
		t.Errorf("in its own browser: %v", err)
	}
	if err := s.check(other, callback); !errors.Is(err, ErrOtherBrowser) {
		t.Errorf("in another browser: %v", err)
	}
	s.Expires = time.Now().Add(-2 * time.Second).Unix()
	if err := s.check(own, callback); !errors.Is(err, ErrLate) {
		t.Errorf("too late: %v", err)
	}
}
