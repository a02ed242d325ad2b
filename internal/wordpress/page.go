package wordpress

import (
	"context"
	"net/http"
	"net/url"
)

// Page asks for an address outside the REST API, through the transport, and returns any answer as it came. The request
// has the client's slots, timeout and meter, but none of its headers. A POST is empty, and only serves to pass a cache.
func (c Client) Page(ctx context.Context, transport http.RoundTripper, method string, address *url.URL) (*Response, error) {
	c.Transport = pageTransport{transport, method, address}
	return c.Do(ctx, Request{Raw: true})
}

// pageTransport sends a browser's request in place of the REST request that it is given.
type pageTransport struct {
	next    http.RoundTripper
	method  string
	address *url.URL
}

func (t pageTransport) RoundTrip(rest *http.Request) (*http.Response, error) {
	// A firewall may let the gateway's own User-Agent through, so this one does not hold it.
	header := http.Header{"Accept": {"text/html,*/*;q=0.8"}, "User-Agent": {"Mozilla/5.0 (compatible; page viewer)"}}
	if t.method == http.MethodPost {
		header.Set("Content-Length", "0")
	}
	out := http.Request{
		Method: t.method, URL: t.address, Host: t.address.Host, Header: header, Body: http.NoBody,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	return t.next.RoundTrip(out.WithContext(rest.Context()))
}
