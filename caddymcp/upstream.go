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

	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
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

type upstream struct {
	url       *url.URL
	host      string // empty: the site's
	transport *http.Transport
}

// compile returns nil for a wrong URL, and while its placeholder waits for the load.
func (u *Upstream) compile(v *values) *upstream {
	text, host := v.text("upstream", u.URL), v.text("upstream: host", u.Host)
	if !httpguts.ValidHostHeader(globalPlaceholder.ReplaceAllString(host, "")) {
		v.failf("upstream: host %q is no host's name: write one like origin.example.com, or `host site` for each site's own", u.Host)
	}
	canonical, err := site.CanonicalURL(text)
	if err != nil {
		if !globalPlaceholder.MatchString(text) {
			v.failf("upstream %q is not a URL: write it like http://127.0.0.1:8080", text)
		}
		return nil
	}
	target, _ := url.Parse(canonical)
	if strings.EqualFold(host, "site") {
		host = ""
	} else if net.ParseIP(target.Hostname()) == nil {
		host = cmp.Or(host, target.Host)
	}
	return &upstream{url: target, host: host, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true, ReadBufferSize: 16 << 10,
	}}
}

func (h *Handler) loadUpstreamCA() error {
	if h.upstream == nil || h.Upstream.CAFile == "" {
		return nil
	}
	caFile, err := expandSecret("upstream: ca_file", h.Upstream.CAFile)
	if err != nil {
		return err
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
	for _, variant := range h.variants() {
		if variant.upstream != nil {
			variant.upstream.transport.CloseIdleConnections()
		}
	}
	return nil
}

type upstreamTransport struct {
	*upstream
	site *gateway.Request
}

// RoundTrip sends a request that is addressed to the public URL to the upstream.
func (t *upstreamTransport) RoundTrip(req *http.Request) (*http.Response, error) {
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
