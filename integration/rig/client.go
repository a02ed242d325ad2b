package rig

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

const loopback = "127.0.0.1"

// Response is a whole HTTP response.
type Response struct {
	t      T
	Status int
	Header http.Header
	Body   string
}

// Expect requires the status, and that the body holds each of the words.
func (r Response) Expect(status int, words ...string) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("the status is %d, not %d: %.2000s", r.Status, status, r.Body)
	}
	Contains(r.t, r.Body, words...)
	return r
}

// JSON decodes the body.
func (r Response) JSON() JSON {
	r.t.Helper()
	return ParseJSON(r.t, r.Body)
}

// NewRequest sends a string body as it is, and any other but nil encoded. Both are labelled as JSON.
func NewRequest(t T, method, url string, body any) *http.Request {
	t.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		text = Encode(t, body)
	}
	request, err := http.NewRequest(method, url, strings.NewReader(text))
	check(t, err)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request
}

func exchange(t T, send func(*http.Request) (*http.Response, error), request *http.Request) (Response, error) {
	response, err := send(request)
	if err != nil {
		return Response{t: t}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{t: t, Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// Client talks to one node, whatever host a URL names. It follows no redirect and keeps no cookie.
// It is a value: each method that returns a Client leaves its receiver as it was.
type Client struct {
	// URL is the MCP endpoint.
	URL string

	t       T
	node    *Node
	site    string
	from    string
	version string
	header  http.Header
	redials int
}

// Client returns an anonymous client for the node's site.
func (n *Node) Client() Client {
	c := Client{t: n.t, node: n, from: loopback, version: Legacy, header: http.Header{}}
	return c.On(n.Site.URL)
}

// On turns to another site, by its URL.
func (c Client) On(site string) Client {
	c.site = site
	return c.At("/mcp")
}

// At turns to another endpoint, by its URL or by its path under the site's.
func (c Client) At(endpoint string) Client {
	c.URL = c.resolve(endpoint)
	return c
}

// Via sends the same requests to another node.
func (c Client) Via(node *Node) Client {
	c.node = node
	return c
}

// For reports failures to a subtest.
func (c Client) For(t T) Client {
	c.t = t
	return c
}

// From connects from another loopback address, such as "127.0.0.2".
func (c Client) From(ip string) Client {
	c.from = ip
	return c
}

// Header sets a header on every request, over the client's own. With no value, it takes the header away.
func (c Client) Header(name string, values ...string) Client {
	c.header = c.header.Clone()
	c.header[http.CanonicalHeaderKey(name)] = values
	return c
}

// AcrossReloads connects anew for each request, and again if the connection breaks. At a reload, Caddy closes idle
// connections and those whose request it has not yet read, with this module or without.
func (c Client) AcrossReloads() Client {
	c.redials = 2
	return c.Header("Connection", "close")
}

// Bearer signs in with a token.
func (c Client) Bearer(token string) Client { return c.Header("Authorization", "Bearer "+token) }

// Basic signs in with a user name and an application password.
func (c Client) Basic(login, password string) Client {
	return c.Header("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login+":"+password)))
}

// Authorization is the header with which the client signs in.
func (c Client) Authorization() string { return c.header.Get("Authorization") }

func (c Client) resolve(target string) string {
	if strings.HasPrefix(target, "/") {
		return c.site + target
	}
	return target
}

// RoundTrip sends a request with the client's headers, from its address.
func (c Client) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	maps.Copy(r.Header, c.header)
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	return c.node.transport(c.from).RoundTrip(r)
}

// HTTP is the client in the standard library's form.
func (c Client) HTTP() *http.Client {
	return &http.Client{
		Transport:     c,
		Timeout:       patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Try sends a request and leaves a failure to the caller, so it suits goroutines and nodes that may be down.
func (c Client) Try(request *http.Request) (Response, error) {
	response, err := exchange(c.t, c.HTTP().Do, request)
	if err == nil || c.redials == 0 || request.Context().Err() != nil {
		return response, err
	}
	c.redials--
	request = request.Clone(request.Context())
	request.Body, _ = request.GetBody() // It reads a string.
	return c.Try(request)
}

// Do sends a request.
func (c Client) Do(request *http.Request) Response {
	c.t.Helper()
	response, err := c.Try(request)
	check(c.t, err)
	return response
}

// Send sends a request to a URL, or to a path under the site's. The body is as for [NewRequest].
func (c Client) Send(method, target string, body any) Response {
	c.t.Helper()
	return c.Do(NewRequest(c.t, method, c.resolve(target), body))
}

// Get fetches a URL, or a path under the site's.
func (c Client) Get(target string) Response {
	c.t.Helper()
	return c.Send(http.MethodGet, target, nil)
}

// transport keeps the connections from one address to this node.
func (n *Node) transport(from string) *http.Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.transports[from] == nil {
		dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		n.transports[from] = &http.Transport{
			TLSClientConfig:     &tls.Config{RootCAs: n.authority.pool, MinVersion: tls.VersionTLS12},
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 64,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				_, port, err := net.SplitHostPort(address)
				if err != nil {
					return nil, err
				}
				if port == strconv.Itoa(n.Site.Port) {
					return dialer.DialContext(ctx, network, n.Address())
				}
				return dialer.DialContext(ctx, network, net.JoinHostPort(loopback, port))
			},
		}
	}
	return n.transports[from]
}

// AtOnce sends all the requests at the same moment, and returns the responses in their order.
// With several clients, they take turns.
func AtOnce(requests []*http.Request, clients ...Client) []Response {
	t := clients[0].t
	t.Helper()
	responses := make([]Response, len(requests))
	var group errgroup.Group
	for i, request := range requests {
		group.Go(func() (err error) {
			responses[i], err = clients[i%len(clients)].Try(request)
			return err
		})
	}
	check(t, group.Wait())
	return responses
}

// Times builds a request n times, for [AtOnce].
func Times(n int, build func(i int) *http.Request) []*http.Request {
	requests := make([]*http.Request, n)
	for i := range requests {
		requests[i] = build(i)
	}
	return requests
}

// Statuses counts responses by their status.
func Statuses(responses []Response) map[int]int {
	counts := map[int]int{}
	for _, response := range responses {
		counts[response.Status]++
	}
	return counts
}
