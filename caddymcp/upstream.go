package caddymcp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// Upstream is a WordPress that the site block does not serve.
type Upstream struct {
	// URL is http:// or https://. Without a path of its own it takes that of the site's URL.
	URL string `json:"url"`
	// Host is the Host header; "site" means the site's public one. Default: the URL's if that is a name, and the
	// site's if it is an address.
	Host string `json:"host,omitempty"`
	// CAFile holds the PEM certificates that sign the upstream's. Default: the system's.
	CAFile string `json:"ca_file,omitempty"`
}

func (u *Upstream) check() error {
	switch {
	case u == nil:
		return nil
	case !httpguts.ValidHostHeader(globalPlaceholder.ReplaceAllString(u.Host, "")):
		return fmt.Errorf("upstream: host %q is no host's name: write one like origin.example.com, or `host site` for each site's own", u.Host)
	case globalPlaceholder.MatchString(u.URL):
		return nil
	}
	_, err := parseUpstream(u.URL)
	return err
}

func parseUpstream(text string) (*url.URL, error) {
	canonical, err := gateway.CanonicalURL(text)
	if err != nil {
		return nil, fmt.Errorf("upstream %q is not a URL: write it like http://127.0.0.1:8080", text)
	}
	return url.Parse(canonical)
}

type upstream struct {
	url       *url.URL
	host      string // empty: the site's
	transport *http.Transport
}

func (h *Handler) provisionUpstream(caddy.Context) error {
	if h.Upstream == nil {
		return nil
	}
	text, urlErr := expandSecret("upstream", h.Upstream.URL)
	host, hostErr := expandSecret("upstream: host", h.Upstream.Host)
	caFile, fileErr := expandSecret("upstream: ca_file", h.Upstream.CAFile)
	if err := cmp.Or(urlErr, hostErr, fileErr); err != nil {
		return err
	}
	target, err := parseUpstream(text)
	if err != nil {
		return err
	}
	h.upstream = &upstream{url: target, host: host, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true, ReadBufferSize: 16 << 10,
	}}
	if strings.EqualFold(host, "site") {
		h.upstream.host = ""
	} else if net.ParseIP(target.Hostname()) == nil {
		h.upstream.host = cmp.Or(host, target.Host)
	}
	if caFile == "" {
		return nil
	}
	certificates, err := os.ReadFile(filepath.Clean(caFile))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("upstream: ca_file %s cannot be read, or holds no PEM certificate", caFile)
	}
	h.upstream.transport.TLSClientConfig.RootCAs = roots
	return nil
}

// Cleanup closes the connections to the upstream.
func (h *Handler) Cleanup() error {
	if h.upstream != nil {
		h.upstream.transport.CloseIdleConnections()
	}
	return nil
}

type upstreamTrip struct {
	*upstream
	site *gateway.Site
}

// RoundTrip sends a request that is addressed to the public URL to the upstream.
func (t *upstreamTrip) RoundTrip(req *http.Request) (*http.Response, error) {
	out := req.WithContext(req.Context())
	out.URL = &url.URL{Scheme: t.url.Scheme, Host: t.url.Host, Path: req.URL.Path, RawQuery: req.URL.RawQuery}
	if t.url.Path != "" {
		// Until the site is open, the one request is for its REST index.
		out.URL.Path = t.url.Path + "/"
		if home := t.site.WordPress.Home; home != nil {
			out.URL.Path = t.url.Path + strings.TrimPrefix(req.URL.Path, home.Path)
		}
	}
	out.Host = cmp.Or(t.host, req.Host)
	out.Header.Set("X-Forwarded-Proto", req.URL.Scheme)
	out.Header.Set("X-Forwarded-Host", req.Host)
	if t.site.Address.IP.IsValid() {
		out.Header.Set("X-Forwarded-For", t.site.Address.String())
	}
	return t.transport.RoundTrip(out)
}
