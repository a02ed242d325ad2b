package rig

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// PHP runs code inside the site as its administrator, and returns what the code returns.
// The code sees the arguments as $args, and $wpdb. A WP_Error or an exception fails the test.
func (s *Site) PHP(code string, args ...any) JSON {
	s.t.Helper()
	return s.run(false, code, args...)
}

func (s *Site) run(installing bool, code string, args ...any) JSON {
	s.t.Helper()
	call := Encode(s.t, Args{"installing": installing, "folder": s.Root + s.folder, "code": code, "args": args})
	request := NewRequest(s.t, http.MethodPost, s.URL+"/", call)
	response, err := exchange(s.t, func(r *http.Request) (*http.Response, error) {
		return s.execute(r, map[string]string{"RIG_DIRECT": "1", "SCRIPT_FILENAME": filepath.Join(s.dir, "run.php")})
	}, request)
	check(s.t, err)
	parts := strings.Split(response.Body, "\n--result--\n")
	if len(parts) != 3 {
		s.t.Fatalf("PHP failed (%d): %.500s\n%s", response.Status, response.Body, tail(readFile(filepath.Join(s.dir, "php.log"))))
	}
	return ParseJSON(s.t, parts[1])
}

// REST calls a route such as "/wp/v2/posts?context=edit" straight on PHP, as the user. The zero User
// is a visitor. A body that is not nil is sent as JSON.
func (s *Site) REST(user User, method, route string, body any) Response {
	s.t.Helper()
	request := NewRequest(s.t, method, s.URL+"/?rest_route="+strings.Replace(route, "?", "&", 1), body)
	if user.Login != "" {
		request.SetBasicAuth(user.Login, user.AppPassword)
	}
	return s.direct(request)
}

// Get fetches a page straight from PHP as a visitor, by its URL or by its path under the site's.
func (s *Site) Get(page string) Response {
	s.t.Helper()
	if strings.HasPrefix(page, "/") {
		page = s.URL + page
	}
	return s.direct(NewRequest(s.t, http.MethodGet, page, nil))
}

func (s *Site) direct(request *http.Request) Response {
	s.t.Helper()
	response, err := exchange(s.t, func(r *http.Request) (*http.Response, error) {
		return s.execute(r, map[string]string{"RIG_DIRECT": "1"})
	}, request)
	check(s.t, err)
	return response
}

// RoundTrip serves a request as a web server in front of the site would.
func (s *Site) RoundTrip(r *http.Request) (*http.Response, error) { return s.execute(r, nil) }

// ServeHTTP is [Site.RoundTrip] as a handler, for a server of the test's own behind `upstream` or reverse_proxy.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(&httputil.ReverseProxy{Transport: s, Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
}

func (s *Site) execute(r *http.Request, extra map[string]string) (*http.Response, error) {
	file := s.fileFor(r.URL.Path)
	if path.Ext(file) != ".php" {
		static := httptest.NewRecorder()
		http.ServeFile(static, r, s.Root+file)
		return static.Result(), nil
	}
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	params := map[string]string{
		"REQUEST_METHOD": r.Method, "REQUEST_URI": r.URL.RequestURI(), "QUERY_STRING": r.URL.RawQuery,
		"DOCUMENT_ROOT": s.Root, "SCRIPT_FILENAME": s.Root + file, "SCRIPT_NAME": file,
		"SERVER_PROTOCOL": "HTTP/1.1", "SERVER_NAME": s.Host, "SERVER_PORT": strconv.Itoa(s.Port), "REMOTE_ADDR": loopback,
		"HTTP_HOST": cmp.Or(r.Host, r.URL.Host), "CONTENT_TYPE": r.Header.Get("Content-Type"), "CONTENT_LENGTH": strconv.Itoa(len(body)),
	}
	if s.https {
		params["HTTPS"] = "on"
	}
	for name, values := range r.Header {
		params["HTTP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = strings.Join(values, ", ")
	}
	maps.Copy(params, extra)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return fastCGI(ctx, strings.TrimPrefix(s.FastCGI, "unix/"), params, body)
}

// fileFor picks the file that answers a path, as php_fastcgi's try_files does.
func (s *Site) fileFor(urlPath string) string {
	file := path.Clean("/" + urlPath)
	if rest, ok := strings.CutPrefix(file, s.Path); ok {
		file = s.folder + rest
	}
	for _, candidate := range []string{file, path.Join(file, "index.php")} {
		if info, err := os.Stat(s.Root + candidate); err == nil && !info.IsDir() {
			return candidate
		}
	}
	return s.folder + "/index.php"
}

// Request is one that reached WordPress.
type Request struct {
	// Method is the one that WordPress acts on, after ?_method=.
	Method, URI string
	// User and Password are those of Basic authentication.
	User, Password string
	Remote         string
	HTTPS          bool
	Header         http.Header
	// Body is cut at 64 KB.
	Body string
	// Began is when PHP took the request, in Unix seconds.
	Began float64

	// Route is the REST route, however it was spelled, or "".
	Route string
	Query url.Values
}

// Requests lists what has reached WordPress, but for the calls of PHP, REST and Get.
func (s *Site) Requests() []Request {
	s.t.Helper()
	var requests []Request
	for _, line := range wholeLines(readFile(filepath.Join(s.dir, "requests.jsonl"))) {
		var r Request
		check(s.t, json.Unmarshal([]byte(line), &r))
		page, query, _ := strings.Cut(r.URI, "?")
		r.Query, _ = url.ParseQuery(query)
		_, r.Route, _ = strings.Cut(page, "/wp-json")
		r.Route = cmp.Or(r.Query.Get("rest_route"), r.Route)
		requests = append(requests, r)
	}
	return requests
}

// During lists the requests that reach WordPress while act runs.
func (s *Site) During(act func()) []Request {
	s.t.Helper()
	before := len(s.Requests())
	act()
	return s.Requests()[before:]
}

// wholeLines leaves out a last line that is still being written.
func wholeLines(log string) []string {
	lines := strings.Split(log, "\n")
	return lines[:len(lines)-1]
}
