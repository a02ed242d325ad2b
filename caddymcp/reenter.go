package caddymcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// newSite starts a request that reaches WordPress in the handler's way. host leads into the handler's site block, and
// client is the request that is being served, if there is one.
func (h *Handler) newSite(settings *siteSettings, host string, address policy.Address, client *http.Request) *gateway.Request {
	req := gateway.NewRequest(h.app.shared.node, settings.config, nil, address)
	req.Directive, req.Host = h, host
	way := &reentry{server: h.server, host: host, address: &req.Address}
	if client != nil {
		way.tls, way.local = client.TLS, client.Context().Value(http.LocalAddrContextKey)
	}
	req.WordPress.Transport, req.Visitor = way, visitor{way: way}
	if h.upstream != nil {
		req.WordPress.Transport = &upstreamTransport{upstream: h.upstream, site: req}
		req.Visitor = visitor{way, req.WordPress.Transport}
	}
	return req
}

// reentry reaches WordPress by handing a new request to the Caddy server, so that the site block's own routes
// lead to it. Calling the next handler would not do: a request carries state that only the server can make anew.
type reentry struct {
	server  *caddyhttp.Server
	host    string
	address *policy.Address
	tls     *tls.ConnectionState
	local   any // the value of http.LocalAddrContextKey
}

// RoundTrip returns when the site block has answered.
func (t *reentry) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.send(req, &subrequest{})
}

func (t *reentry) send(req *http.Request, sub *subrequest) (resp *http.Response, err error) {
	sub.Context, sub.local = req.Context(), t.local
	if sub.local == nil {
		sub.local = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	}
	in := req.WithContext(sub)
	in.URL = &url.URL{Path: req.URL.Path, RawQuery: req.URL.RawQuery}
	in.RequestURI, in.RemoteAddr, in.TLS = in.URL.RequestURI(), cmp.Or(t.address.Peer, "127.0.0.1:0"), t.tls
	if !strings.EqualFold(hostname(in.Host), hostname(t.host)) {
		in.Host = t.host
	}
	if in.TLS == nil && req.URL.Scheme == "https" {
		// WordPress takes application passwords only over HTTPS, which here ended before Caddy.
		in.TLS = &tls.ConnectionState{HandshakeComplete: true, Version: tls.VersionTLS13, CipherSuite: tls.TLS_AES_128_GCM_SHA256, ServerName: hostname(in.Host)}
	}
	if t.address.IP.IsValid() && parseAddress(in.RemoteAddr) != t.address.IP {
		for _, name := range t.server.ClientIPHeaders {
			in.Header.Set(name, t.address.String())
		}
	}
	w := newCapture(req.Context())
	w.head = req.Method == http.MethodHead
	defer func() {
		// The proxy panics when it cannot copy a body. On this goroutine that would end the process.
		if cause := recover(); cause != nil {
			_, unread := w.body.Body()
			resp, err = nil, cmp.Or(unread, fmt.Errorf("the site block broke off its answer: %v", cause))
		}
	}()
	t.server.ServeHTTP(w, in)
	sub.answered = w.status != 0
	body, err := w.body.Body()
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: cmp.Or(w.status, http.StatusOK), Header: w.header, Body: body}, nil
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

type subrequestKey struct{}

// subrequest is the context of a request that the gateway made. It ends with its parent, and shows none of the
// parent's values, which belong to the client's request.
type subrequest struct {
	context.Context //nolint:containedctx // It is a context.

	local any
	// probe, if set, is shown the request in place of the rest of the site block, when it reaches that handler.
	probe  func(*http.Request)
	target *Handler
	// visitor marks a request that is served as anybody's, unless it is for one of the gateway's own paths: that sets refused.
	visitor, refused bool
	answered         bool     // some route took the request
	arrival          *arrival // if set, takes what the directive made of a path of its own
}

func (s *subrequest) Value(key any) any {
	switch key {
	case subrequestKey{}:
		return s
	case http.LocalAddrContextKey:
		return s.local
	}
	return nil
}

// AfterFunc lets contexts that derive from this one follow it without a goroutine.
func (s *subrequest) AfterFunc(f func()) (stop func() bool) {
	return context.AfterFunc(s.Context, safe.Func(f))
}

// pass lets the gateway's own request by. The variable lets an operator close WordPress's REST API to all others.
func (s *subrequest) pass(h *Handler, w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	caddyhttp.SetVar(r.Context(), moduleName, true)
	if s.target == h {
		s.probe(r)
		return nil
	}
	return next.ServeHTTP(w, r)
}

// capture holds the site block's answer.
type capture struct {
	header http.Header
	status int
	head   bool // the length is that of a body which does not come
	body   wordpress.Answer
}

func newCapture(ctx context.Context) *capture {
	return &capture{header: make(http.Header, 8), body: wordpress.NewAnswer(ctx)}
}

func (c *capture) Header() http.Header { return c.header }

func (c *capture) WriteHeader(status int) {
	if c.status != 0 || status < http.StatusOK {
		return
	}
	c.status = status
	if length, err := strconv.Atoi(c.header.Get("Content-Length")); err == nil && length > 0 && !c.head {
		c.body.Expect(length)
	}
}

func (c *capture) Write(data []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	return c.body.Write(data)
}

// Caddy sets deadlines and flushes at every write, and builds an error each time that it cannot.
func (*capture) Flush()                           {}
func (*capture) SetReadDeadline(time.Time) error  { return nil }
func (*capture) SetWriteDeadline(time.Time) error { return nil }
func (*capture) EnableFullDuplex() error          { return nil }
