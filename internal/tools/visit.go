package tools

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// ErrOwnPath is how Site.Visitor refuses a path that the gateway itself answers.
var ErrOwnPath = fault.NotThisSite.Errorf("This address is the gateway's own, and no page of the site.")

// Page is the site's answer at the end of its redirects.
type Page struct {
	Status int
	// URL is the last address that was asked for or, if the status is a redirect, the one that was not followed.
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Type is the page's media type, such as text/html.
func (p *Page) Type() string {
	kind, _, _ := mime.ParseMediaType(p.Header.Get("Content-Type")) // A bad one gives "".
	return kind
}

// SiteAddress reads an address of this site: a URL, with or without its scheme, or a path.
func (c *Call) SiteAddress(text string) (*url.URL, error) {
	home := c.WP.Home
	if text = strings.TrimSpace(text); strings.HasPrefix(strings.ToLower(text)+"/", home.Host+"/") {
		text = "//" + text
	}
	address, err := url.Parse(text)
	if err != nil {
		return nil, fault.BadArgument("url", "%.200q is not an address. Write it like %s/about/.", text, home)
	}
	address = c.onHost(home.JoinPath("/").ResolveReference(address))
	if address == nil || !strings.HasPrefix(address.Path+"/", home.Path+"/") {
		return nil, fault.NotThisSite.Errorf("%.200q is not under %s, and no other site is visited.", text, home)
	}
	return address, nil
}

// onHost gives the address as it is asked for, or nil for one on another host.
func (c *Call) onHost(address *url.URL) *url.URL {
	host, port := strings.ToLower(address.Host), map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	if port == "" || strings.TrimSuffix(host, port) != c.WP.Home.Host {
		return nil
	}
	clean := path.Clean("/" + address.Path)
	if strings.HasSuffix(address.Path, "/") && clean != "/" {
		clean += "/"
	}
	return &url.URL{Scheme: c.WP.Home.Scheme, Host: c.WP.Home.Host, Path: clean, RawQuery: strings.ReplaceAll(address.RawQuery, " ", "%20")}
}

// Visit asks for a page as a visitor at the caller's address.
func (c *Call) Visit(ctx context.Context, method string, address *url.URL) (*Page, error) {
	if c.Site.Visitor == nil {
		return nil, ErrOffline
	}
	return c.follow(ctx, c.Site.Visitor, method, address)
}

// ReadFile asks in the gateway's own name for a file that WordPress has named to the caller.
func (c *Call) ReadFile(ctx context.Context, address *url.URL) (*Page, error) {
	return c.follow(ctx, c.WP.Transport, http.MethodGet, address)
}

// follow follows redirects on the site's host.
func (c *Call) follow(ctx context.Context, transport http.RoundTripper, method string, address *url.URL) (*Page, error) {
	const maxRedirects = 5
	page := &Page{URL: address}
	for range maxRedirects + 1 {
		next := c.onHost(page.URL)
		if next == nil {
			break
		}
		// With ?_method= WordPress takes a GET for a write. PHP also reads ".method" and " method" as that name.
		for pair := range strings.SplitSeq(next.RawQuery, "&") {
			if name, _ := url.QueryUnescape(strings.Split(pair, "=")[0]); len(name) > len("method") && strings.TrimLeft(name, "_.[ ") == "method" {
				return nil, fault.NotThisSite.Errorf("An address with _method is a request to the REST API, and no page of the site.")
			}
		}
		resp, err := c.WP.Page(ctx, transport, method, next)
		if errors.Is(err, ErrOwnPath) {
			return nil, ErrOwnPath
		} else if err != nil {
			return nil, err
		}
		page = &Page{resp.Status, next, resp.Header, resp.Body}
		location, err := next.Parse(resp.Header.Get("Location"))
		if err != nil || resp.Status/100 != 3 {
			break
		}
		page.URL = location
	}
	return page, nil
}
