// Package wptest is WordPress in memory, for tests that must be quick or must step between two requests. It has the part
// of the REST API that the gateway's pipeline uses, and renders and filters nothing. TestWordPressInMemory in
// integration/ holds it to real WordPress.
//
// It reads time.Now and starts no goroutine, so it follows the clock of a testing/synctest bubble.
package wptest

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// Site is one WordPress, and the transport that reaches it. Its time zone is UTC.
type Site struct {
	URL string

	Admin, Editor, Author, Contributor, Subscriber User

	mux *http.ServeMux

	mu       sync.Mutex // held while a request is served
	lastID   int
	accounts map[int]*account
	posts    map[int]*Post
	terms    map[int]*term
	comments map[int]*Comment
	routes   object // that Route added, as the index shows them
	log      []Request
	hooks    []hook
	down     bool

	dropsAuthorization bool
}

// New makes a site with a user of each role, and no posts.
func New(siteURL string) *Site {
	s := &Site{
		URL: siteURL, mux: http.NewServeMux(), routes: object{},
		accounts: map[int]*account{}, posts: map[int]*Post{}, comments: map[int]*Comment{},
		terms: map[int]*term{uncategorized: {ID: uncategorized, Taxonomy: "category", Name: "Uncategorized", Slug: "uncategorized"}},
	}
	s.Admin, s.Editor = s.AddUser("alice", "administrator"), s.AddUser("erika", "editor")
	s.Author, s.Contributor, s.Subscriber = s.AddUser("arthur", "author"), s.AddUser("carlos", "contributor"), s.AddUser("sybil", "subscriber")
	s.routeDiscovery()
	s.routeUsers()
	s.routePosts("post")
	s.routePosts("page")
	s.routeTerms("category")
	s.routeTerms("post_tag")
	s.routeComments()
	s.handle("/", func(*call) answer { return refuse(http.StatusNotFound, "rest_no_route") })
	return s
}

func (s *Site) nextID() int {
	s.lastID++
	return s.lastID
}

// Request is one that the site received.
type Request struct {
	Method string // as WordPress takes it, after _method
	Route  string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// RoundTrip serves a request. Like PHP, it carries on when the request's context ends.
func (s *Site) RoundTrip(r *http.Request) (*http.Response, error) {
	query := r.URL.Query()
	request := Request{Method: strings.ToUpper(cmp.Or(query.Get("_method"), r.Method)), Route: query.Get("rest_route"), Query: query, Header: r.Header}
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	return s.receive(request)(func() *http.Response {
		s.mu.Lock()
		defer s.mu.Unlock()
		w := httptest.NewRecorder()
		s.mux.ServeHTTP(w, &http.Request{
			Method: request.Method, URL: &url.URL{Path: request.Route, RawQuery: r.URL.RawQuery}, Header: r.Header,
			Body: io.NopCloser(strings.NewReader(string(request.Body))),
		})
		return w.Result()
	})
}

// call is a request as a route sees it.
type call struct {
	*http.Request
	query    url.Values
	body     object
	user     *account // a visitor's has ID 0
	password *password
}

// handle adds a route, by a pattern of http.ServeMux.
func (s *Site) handle(pattern string, serve func(*call) answer) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, query: r.URL.Query()}
		c.user, c.password = s.signIn(r)
		if body, _ := io.ReadAll(r.Body); len(body) > 0 && json.Unmarshal(body, &c.body) != nil {
			refuse(http.StatusBadRequest, "rest_invalid_json").send(w, c)
			return
		}
		serve(c).send(w, c)
	})
}

func (c *call) id() int {
	id, _ := strconv.Atoi(c.PathValue("id"))
	return id
}

func (c *call) editing() bool { return c.query.Get("context") == "edit" }

// list reads a parameter in either of the ways in which PHP takes a list.
func (c *call) list(name string) []string {
	return append(strings.FieldsFunc(c.query.Get(name), func(r rune) bool { return r == ',' }), c.query[name+"[]"]...)
}

// forbid refuses a visitor with 401, and a user with 403.
func (c *call) forbid(code string) answer {
	if c.user.ID == 0 {
		return refuse(http.StatusUnauthorized, code)
	}
	return refuse(http.StatusForbidden, code)
}

// read copies the body's members into the fields of a struct.
func (c *call) read(into any) bool {
	body, err := json.Marshal(c.body)
	return err == nil && json.Unmarshal(body, into) == nil
}
