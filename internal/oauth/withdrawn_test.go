package oauth_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

func TestAWithdrawnDocumentEndsRefreshes(t *testing.T) {
	var status, fetches atomic.Int64
	// It listens outside the test's clock, which would stand still for it.
	host := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		w.WriteHeader(int(status.Load()))
		fmt.Fprintf(w, `{"client_id": "https://%s/client.json", "client_name": "Described", "redirect_uris": [%q]}`, r.Host, redirect)
	}))
	t.Cleanup(host.Close)
	roots := filepath.Join(t.TempDir(), "host.pem")
	gatewaytest.Equal(t, "writing the certificate", os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o600), nil)
	t.Setenv("SSL_CERT_FILE", roots)

	t.Run("hours later", func(t *testing.T) {
		withClient(t, tokens.Terms{}, func(t *testing.T, c *client) {
			c.id = host.URL + "/client.json"
			c.Configure(func(e *site.Endpoint) { e.Fetcher = fetch.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}) })
			status.Store(http.StatusOK)
			held := c.redeem(c.code(c.WP.Editor), "")
			time.Sleep(30 * time.Minute)
			held = c.refresh(held, "")
			gatewaytest.Equal(t, "fetches while the copy is young", fetches.Load(), 1)

			time.Sleep(time.Hour)
			for _, step := range []struct {
				status int64
				want   string
			}{
				{http.StatusForbidden, ""},
				{http.StatusNotFound, "invalid_client"},
				{http.StatusBadGateway, "invalid_client"}, // An outage does not bring it back.
				{http.StatusOK, ""},
			} {
				status.Store(step.status)
				if next := c.refresh(held, step.want); step.want == "" {
					held = next
				}
			}
			c.ping(held).OK()

			// A sign-in learns of it sooner.
			time.Sleep(10 * time.Minute)
			status.Store(http.StatusGone)
			gatewaytest.Equal(t, "the consent page", c.send(base+"/authorize?client_id="+c.id, nil).Code, http.StatusBadRequest)
			c.refresh(held, "invalid_client")
		})
	})
}
