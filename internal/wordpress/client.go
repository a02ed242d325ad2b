// Package wordpress is a client of WordPress's REST API.
package wordpress

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// MaxResponse is the most that is read of one answer from WordPress.
const MaxResponse = 64 << 20

// LateChange is how long past the timeout a change is followed, to learn when PHP is done with it.
const LateChange = 5 * time.Minute

// Client makes requests to one site, as one user. It is a value: copy it to change a field.
type Client struct {
	Home      *url.URL // the site's public URL, with no trailing slash
	Transport http.RoundTripper
	Timeout   time.Duration
	Slots     *Slots
	Layout    *Layout // may be nil

	Authorization string      // empty for an anonymous visitor
	Header        http.Header // sent with every request: the trace context
	Meter         *Meter      // may be nil
	Snapshot      *Snapshot   // if set, reads go through it

	readOnly bool
	reserved *atomic.Int32 // counts the users of the slot that Reserve took
}

// Request is one REST request. It is built afresh, so nothing of a client's request reaches WordPress.
type Request struct {
	Method string // default GET
	Route  string // such as /wp/v2/posts/7. Parts that come from a client must be checked first.
	Query  url.Values
	Header http.Header // Content-Type defaults to JSON when there is a body
	Body   []byte
	File   File // is sent in place of Body, without being read into memory
	// Filename marks the body as an upload. It must be safe in a header.
	Filename string

	// Safe marks a request that changes nothing although its method is not GET or OPTIONS.
	Safe bool
	// Changes marks a request that may change something whatever its method.
	Changes bool
	// Raw returns any answer as it came, for routes that do not answer in WordPress's own JSON.
	Raw bool

	// envelope has WordPress put its status and headers in the body.
	envelope bool
	layout   layout
}

// Basic is the Authorization value for an application password.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// As returns a copy of the client that signs in with the Authorization value.
func (c Client) As(authorization string) Client {
	c.Authorization = authorization
	return c
}

// Get reads a route into a T.
func Get[T any](ctx context.Context, c Client, route string, query url.Values) (T, error) {
	return Fetch[T](ctx, c, Request{Route: route, Query: query})
}

// Send sends body as JSON, and reads the answer into a T.
func Send[T, B any](ctx context.Context, c Client, method, route string, query url.Values, body B) (value T, err error) {
	encoded, err := json.Marshal(body, json.Deterministic(true))
	if err != nil {
		return value, fmt.Errorf("encoding a request for WordPress: %w", err)
	}
	return Fetch[T](ctx, c, Request{Method: method, Route: route, Query: query, Body: encoded})
}

// Fetch makes a request, and reads the answer into a T.
func Fetch[T any](ctx context.Context, c Client, req Request) (value T, err error) {
	resp, err := c.Do(ctx, req)
	if err != nil {
		return value, err
	}
	if value, err = Decode[T](resp); err == nil {
		resp.buffer.Recycle() // Decoding has copied all that it kept.
	}
	return value, err
}

// Do makes a request, and never repeats a change that WordPress may have made.
// WordPress's refusal is an *Error, and a failure to get its answer a *fault.Error.
func (c Client) Do(ctx context.Context, req Request) (*Response, error) {
	req.Method = cmp.Or(req.Method, http.MethodGet)
	change := req.Changes || !req.Safe && req.Method != http.MethodGet && req.Method != http.MethodOptions
	if c.Snapshot != nil && req.Method == http.MethodGet && !change && !req.Raw {
		return c.Snapshot.read(ctx, c, req)
	}
	req.layout = c.Layout.load()
	resp, err := c.send(ctx, req, change)
	if err != nil {
		return c.sendAnotherWay(ctx, req, change, err)
	}
	return resp, nil
}

func (c Client) send(ctx context.Context, req Request, change bool) (*Response, error) {
	if err := c.admit(ctx, change); err != nil {
		return nil, err
	}
	if change {
		// PHP carries on when its client leaves, so wait for the outcome.
		ctx = context.WithoutCancel(ctx)
		memory.From(ctx).MustFinish()
	}
	resp, err := c.exchangeWithRoom(ctx, req, change)
	if err == nil {
		if !req.Raw {
			err = resp.check()
		}
		if err == nil && req.envelope {
			err = resp.unwrap()
		}
	}
	c.count(change, err)
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// exchange waits for the answer until the timeout. FastCGI ignores deadlines once it is connected, so the
// request runs on another goroutine, which keeps the slot for as long as PHP really works.
func (c Client) exchange(ctx context.Context, req Request, change bool) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	running, end := ctx, context.CancelFunc(func() {})
	if change {
		running, end = context.WithTimeout(context.WithoutCancel(ctx), c.Timeout+LateChange)
	}
	type answer struct {
		resp *Response
		err  error
	}
	done := make(chan answer, 1)
	out := c.build(running, req)
	background(func() {
		var resp *Response
		err := safe.Do(func() (err error) { resp, err = roundTrip(c.Transport, out); return err })
		c.releaseSlot()
		end()
		done <- answer{resp, err}
	})
	select {
	case a := <-done:
		if ctx.Err() == nil || change {
			return a.resp, a.err
		}
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	slow := fault.WordPressTimeout.Errorf("WordPress did not answer within %s (timeout). Try again later, or ask the operator to raise `timeout`.", c.Timeout)
	if change {
		slow.Cause = lateError(sync.OnceValue(func() error {
			a := <-done
			if a.err != nil {
				return a.err
			}
			return a.resp.check()
		}))
	}
	return nil, slow
}

// build addresses the route through ?rest_route=, the one form that works with every permalink setting and layout.
//
// Every request is a POST that names its real method in ?_method=. Hosts cache a GET whatever its headers say, web
// servers answer DELETE on a folder with their own 405, and firewalls drop or refuse X-HTTP-Method-Override.
func (c Client) build(ctx context.Context, req Request) *http.Request {
	target := *c.Home
	if target.Path += "/"; req.layout.viaIndex {
		target.Path += "index.php"
	}
	target.RawQuery = "rest_route=" + strings.ReplaceAll(url.QueryEscape(req.layout.route(req.Route)), "%2F", "/")
	if req.Method != http.MethodPost {
		target.RawQuery += "&_method=" + req.Method // Early, because PHP drops what comes after max_input_vars.
	}
	if req.envelope {
		target.RawQuery += "&_envelope=1"
	}
	if len(req.Query) > 0 {
		target.RawQuery += "&" + req.Query.Encode()
	}
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {"caddy-wpmcp"}, "Content-Length": {"0"}}
	if c.Authorization != "" {
		header["Authorization"] = []string{c.Authorization}
	}
	if req.Method == http.MethodGet && !req.Changes {
		// net/http then repeats the read when an idle connection turns out to be closed. It does not send the header.
		header["X-Idempotency-Key"] = nil
	}
	out := http.Request{
		Method: http.MethodPost, URL: &target, Host: target.Host, Header: header, Body: http.NoBody,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	if len(req.Body) > 0 || req.File != nil {
		body, size := req.body(header)
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		out.Body, out.ContentLength = io.NopCloser(body), size
	}
	maps.Copy(header, c.Header)
	maps.Copy(header, req.Header)
	return out.WithContext(ctx)
}

// ErrTooLarge is how a transport refuses an answer over MaxResponse.
var ErrTooLarge = errors.New("the answer is too large")

func roundTrip(transport http.RoundTripper, req *http.Request) (*Response, error) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, readFault(err)
	}
	defer resp.Body.Close()
	body, ok := resp.Body.(*Buffer)
	if !ok {
		answer := NewAnswer(req.Context())
		answer.Expect(int(min(max(resp.ContentLength, 0), MaxResponse+1)))
		if body, err = answer.readAll(resp.Body); err != nil {
			return nil, readFault(err)
		}
	}
	return &Response{Status: resp.StatusCode, Header: resp.Header, Body: body.Bytes(), buffer: body}, nil
}
