package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/console"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
)

func TestReasonsOfPages(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		session, err := keyring.SealText(t.Context(), g.Node.Keys, "wpmcp-console "+gatewaytest.URL, map[string]string{"f": "right"})
		g.Must(nil, err)
		for reason, c := range map[string]struct {
			path, form string
			status     int
		}{
			"no_page":        {"/nowhere", "key=right", http.StatusNotFound},
			"bad_form":       {"/sign-out", "key=%zz", http.StatusBadRequest},
			"forged_request": {"/sign-out", "key=wrong", http.StatusForbidden},
		} {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, gatewaytest.Endpoint+console.Path+c.path, strings.NewReader(c.form))
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			r.AddCookie(&http.Cookie{Name: "__Secure-wpmcp-console", Value: session})
			g.Serve(console.Console{}.Serve, gatewaytest.Office, w, r)
			if w.Code != c.status || !strings.Contains(w.Body.String(), "<code>"+reason+"</code>") {
				t.Errorf("%s: got %d %s", reason, w.Code, w.Body)
			}
		}
	})
}
