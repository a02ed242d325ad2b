package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
)

const (
	// patience is how long Claude waits for each step of signing in.
	patience  = 10 * time.Second
	maxAnswer = 8 << 20
)

// public is a client of one origin. It follows no redirect and uses no proxy.
type public struct {
	origin    string
	transport *http.Transport
}

func newPublic(origin string) *public {
	return &public{origin: origin, transport: &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			// Browsers and curl take every name under localhost for loopback (RFC 6761), and Go's resolver does not.
			if host, port, _ := net.SplitHostPort(address); isLocalhost(host) {
				address = net.JoinHostPort("localhost", port)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

func (p *public) close() { p.transport.CloseIdleConnections() }

func (p *public) owns(target string) bool { return strings.HasPrefix(target+"/", p.origin+"/") }

// request is a GET unless it has a body.
type request struct {
	url, body string
	header    http.Header
	timeout   time.Duration // beyond patience
}

type answer struct {
	status int
	header http.Header
	body   []byte
	from   string // this end of the connection
	tls    *tls.ConnectionState
}

func (p *public) send(ctx context.Context, r request) (*answer, error) {
	if !p.owns(r.url) {
		return nil, fmt.Errorf("%.200s is not on the site's own origin", r.url)
	}
	ctx, cancel := context.WithTimeout(ctx, patience+r.timeout)
	defer cancel()
	var from string
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { from = got.Conn.LocalAddr().String() }})
	out, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	out.Header = http.Header{"User-Agent": {"caddy-wpmcp-doctor"}, "Accept": {"application/json, text/event-stream"}}
	if r.body != "" {
		out.Method, out.Header["Content-Type"] = http.MethodPost, []string{"application/json"}
	}
	maps.Copy(out.Header, r.header)
	a, err := read(p.transport.RoundTrip(out))
	if err == nil {
		a.from = from
	}
	return a, err
}

func read(resp *http.Response, err error) (*answer, error) {
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	return &answer{status: resp.StatusCode, header: resp.Header, body: body, tls: resp.TLS}, nil
}

func (a *answer) redirects() bool { return a.status/100 == 3 }

// location is where a redirect leads, without a query that may hold anything.
func (a *answer) location() string {
	location, _, _ := strings.Cut(a.header.Get("Location"), "?")
	return fmt.Sprintf("%.200s", location)
}

type reply struct {
	Result jsontext.Value `json:"result"`
	Error  mcp.Error      `json:"error"`
}

// refusal is the gateway's own JSON-RPC error. It is zero for any other answer.
func (a *answer) refusal() mcp.Error {
	var r reply
	if json.Unmarshal(a.body, &r) != nil || r.Error.Data.RequestID == "" {
		return mcp.Error{}
	}
	return r.Error
}

// describe says what an answer is that was not the one expected.
func (a *answer) describe() string {
	if refusal := a.refusal(); refusal.Message != "" {
		return fmt.Sprintf("HTTP %d (%s): %s", a.status, refusal.Data.Reason, strings.TrimSuffix(refusal.Message, "."))
	}
	if reason := a.pageReason(); reason != "" {
		return fmt.Sprintf("HTTP %d (%s)", a.status, reason)
	}
	if a.redirects() {
		return fmt.Sprintf("HTTP %d, a redirect to %s", a.status, a.location())
	}
	kind, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d, %.50s", a.status, kind), ", ")
}

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

// knock sends a ping to the endpoint, with a ticket that makes the gateway say what it saw.
func (e *exam) knock(ctx context.Context, header http.Header) (*answer, error) {
	return e.sendWithTicket(ctx, request{url: e.Site.EndpointURL(), body: ping, header: header})
}

func (e *exam) sendWithTicket(ctx context.Context, r request) (*answer, error) {
	header := http.Header{}
	maps.Copy(header, r.header)
	if ticket, err := newTicket(ctx, e.Site); err == nil {
		header.Set(Header, ticket)
	}
	r.header = header
	return e.public.send(ctx, r)
}

// reachGateway fails unless the gateway answers the request, be it with a refusal. Any other answer comes with the error.
func (e *exam) reachGateway(ctx context.Context, r request) (*answer, error) {
	got, err := e.sendWithTicket(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("no answer: %w", err)
	}
	if _, seen := openSighting(ctx, e.Site, got); !seen {
		return got, fmt.Errorf("an answer that is not the gateway's: %s", got.describe())
	}
	return got, nil
}

func isCertificateError(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	alert, is := errors.AsType[*net.OpError](err)
	return untrusted || plain || is && alert.Op == "remote error"
}

func (e *exam) checkPublicURL(ctx context.Context) Check {
	req := e.Site
	switch {
	case fault.Is(e.Unconfirmed, fault.WrongHost):
		return broken("%v", e.Unconfirmed).
			fix("If WordPress's home is a front end elsewhere, set `url %s`. Otherwise give clients, and --site, the address of its home.", req.URL)
	case !e.Named:
		return unchecked("Neither the configuration nor WordPress names %s, so it was not called.", req.URL)
	}
	e.probe, e.probeErr = e.knock(ctx, http.Header{})
	if e.probeErr == nil || isCertificateError(e.probeErr) {
		return ok("%s answers.", req.Origin())
	}
	check := broken("%s does not answer from this machine: %v.", req.Origin(), e.probeErr)
	if _, unknown := errors.AsType[*net.DNSError](e.probeErr); unknown {
		return check.fix("Give the name a DNS record that leads to Caddy, or correct `url`.")
	}
	return check.fix("Check that the name leads to this Caddy or its proxy, that the port is open in the firewall, and that `url` is right.")
}

func (e *exam) checkHTTPS(context.Context) Check {
	const soon = 24 * time.Hour
	home, _ := url.Parse(e.Site.URL) // It is canonical.
	switch {
	case home.Scheme == "http" && isLoopback(home.Hostname()):
		return ok("The site is on plain HTTP, which does not leave this machine.")
	case home.Scheme == "http":
		return broken("The site is on plain HTTP, so credentials cross the network in the clear, and clients refuse OAuth.").
			fix("Serve it on https, and make that WordPress's home. If a proxy ends TLS, set `url https://%s`.", home.Hostname())
	case isCertificateError(e.probeErr):
		return broken("TLS fails: %v.", e.probeErr).fix("Serve a certificate for %s that clients trust. Caddy's log says why it has none; for its internal CA, run `caddy trust`.", home.Hostname())
	case e.probe == nil:
		return e.after("public_url")
	}
	leaf := e.probe.tls.PeerCertificates[0]
	// Caddy renews when a third of a certificate's life is left, and its own CA's last for hours.
	if left := time.Until(leaf.NotAfter); left < soon && left < leaf.NotAfter.Sub(leaf.NotBefore)/6 {
		return warning("The certificate expires in %s.", left.Round(time.Minute)).fix("Renew it. Caddy's log says why it has not.")
	}
	return ok("The certificate is trusted, and valid until %s UTC.", leaf.NotAfter.UTC().Format(time.DateTime))
}

func (e *exam) checkRedirects(ctx context.Context) Check {
	if e.probe == nil {
		return e.after("public_url", "https")
	}
	target, got := e.Site.EndpointURL(), e.probe
	if !got.redirects() {
		var err error
		target += "/"
		if got, err = e.public.send(ctx, request{url: target, body: ping}); err != nil {
			return broken("%s does not answer: %v.", target, err).fix("Check the proxy in front of Caddy.")
		}
	}
	if got.redirects() {
		return broken("%s answers with %s. Clients drop their credential at a redirect.", target, got.describe()).
			fix("Exempt the endpoint from the redirect in the proxy or CDN, or set `url` to the address that it leads to.")
	}
	return ok("The endpoint answers directly, with and without a final slash.")
}

func (e *exam) checkEndpoint(ctx context.Context) Check {
	if e.probe == nil || e.probe.redirects() {
		return e.after("public_url", "https", "redirects")
	}
	got, endpoint := e.probe, e.Site.EndpointURL()
	_, seen := openSighting(ctx, e.Site, got)
	switch {
	case got.refusal().Message == "":
		return broken("%s is not answered by the gateway: it gives %s.", endpoint, got.describe()).
			fix("%s", got.blame("Put wordpress_mcp at the top level of the site block, with no matcher, and let the path through any proxy, firewall or bot check in front of Caddy."))
	case got.status != http.StatusUnauthorized:
		return broken("The gateway refuses every client with %s.", got.describe()).fix("Mend the faults above.")
	case !seen:
		return broken("%s is answered by a gateway with another store, or a proxy drops the %s header.", endpoint, Header).
			fix("Point the name at this Caddy. Nodes that serve one site must share `store redis` and `secret`.")
	}
	e.gateway = true
	if !strings.HasPrefix(got.header.Get("Www-Authenticate"), "Bearer") {
		return broken("The 401 arrives without its WWW-Authenticate header, so clients do not start to sign in.").fix("Let that header through the proxy in front of Caddy.")
	}
	return ok("The gateway answers at %s, and asks for a credential.", endpoint)
}
