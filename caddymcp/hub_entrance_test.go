package caddymcp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestAHubReachesOnlyListenersAsOpenAsItsOwn(t *testing.T) {
	for listeners, want := range map[[2]string]bool{
		{":443", ":8443"}: true, {":443", "203.0.113.7:443"}: true, {"127.0.0.1:80", ":443"}: true, {"127.0.0.1:80", "localhost:81"}: true,
		{"unix//run/a", "unix//run/b"}: true, {":443", "127.0.0.1:80"}: false, {":443", "10.0.0.2:443"}: false, {":443", "unix//run/b"}: false,
	} {
		if got := listensAlike(&caddyhttp.Server{Listen: listeners[:1]}, &caddyhttp.Server{Listen: listeners[1:]}); got != want {
			t.Errorf("a hub and a site on %q: got %t", listeners, got)
		}
	}
}

func TestAHubHoldsAClientsCertificateToTheSitesAuthority(t *testing.T) {
	selfSigned := func() *tls.ConnectionState {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
		der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			t.Fatal(err)
		}
		return &tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate}}
	}
	trusted, config := selfSigned(), &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AddCert(trusted.PeerCertificates[0])
	route := siteRoute{endpoint: new(url.URL), tlsPolicy: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config, nil }}
	for name, shown := range map[string]*tls.ConnectionState{"the site's": trusted, "another": selfSigned(), "none": nil} {
		if got := route.acceptsClient(shown, netip.Addr{}, netip.AddrPort{}); got != (shown == trusted) {
			t.Errorf("with %s: got %t", name, got)
		}
	}
}
