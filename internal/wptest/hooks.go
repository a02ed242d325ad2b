package wptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"syscall"
)

// Interceptor stands in front of one request, which serve runs.
type Interceptor func(serve func() *http.Response) (*http.Response, error)

type hook struct {
	pattern   string
	intercept Interceptor
}

func (r Request) matches(pattern string) bool {
	matched, _ := path.Match(pattern, r.Method+" "+r.Route)
	return matched
}

// receive logs a request, and spends the first hook that waits for it.
func (s *Site) receive(r Request) Interceptor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return func(func() *http.Response) (*http.Response, error) { return nil, syscall.ECONNREFUSED }
	}
	s.log = append(s.log, r)
	at := slices.IndexFunc(s.hooks, func(h hook) bool { return r.matches(h.pattern) })
	if at < 0 {
		return func(serve func() *http.Response) (*http.Response, error) { return serve(), nil }
	}
	intercept := s.hooks[at].intercept
	s.hooks = slices.Delete(s.hooks, at, at+1)
	return intercept
}

// Intercept takes the next request that matches. A pattern is a method and a route for path.Match, such as
// "POST /wp/v2/posts/*". Hooks with one pattern take its requests in turn.
func (s *Site) Intercept(pattern string, intercept Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = append(s.hooks, hook{pattern, intercept})
}

// Before runs act when the next request that matches has arrived, and then serves that.
func (s *Site) Before(pattern string, act func()) {
	s.Intercept(pattern, func(serve func() *http.Response) (*http.Response, error) {
		act()
		return serve(), nil
	})
}

// After runs act when the next request that matches has been served, before its answer leaves.
func (s *Site) After(pattern string, act func()) {
	s.Intercept(pattern, func(serve func() *http.Response) (*http.Response, error) {
		defer act()
		return serve(), nil
	})
}

// Hold keeps the next request that matches waiting until release, which may be called more than once.
func (s *Site) Hold(pattern string) (release func()) {
	released := make(chan struct{})
	s.Before(pattern, func() { <-released })
	return sync.OnceFunc(func() { close(released) })
}

// Fail answers the next request that matches with a web server's error page, and does not serve it.
func (s *Site) Fail(pattern string, status int) {
	s.Intercept(pattern, func(func() *http.Response) (*http.Response, error) {
		w := httptest.NewRecorder()
		http.Error(w, http.StatusText(status), status)
		return w.Result(), nil
	})
}

// Refuse answers the next request that matches with an error of WordPress's, as a plugin might.
func (s *Site) Refuse(pattern string, status int, code string) {
	s.Intercept(pattern, func(func() *http.Response) (*http.Response, error) {
		w := httptest.NewRecorder()
		refuse(status, code).send(w, &call{})
		return w.Result(), nil
	})
}

// LoseAnswer serves the next request that matches, and then breaks the connection.
func (s *Site) LoseAnswer(pattern string) {
	s.Intercept(pattern, func(serve func() *http.Response) (*http.Response, error) {
		serve().Body.Close()
		return nil, io.ErrUnexpectedEOF
	})
}

// SetDown refuses all connections, or takes them again.
func (s *Site) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// Requests lists all that have arrived, oldest first.
func (s *Site) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// Count is the number of requests so far that match.
func (s *Site) Count(pattern string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return !r.matches(pattern) }))
}
