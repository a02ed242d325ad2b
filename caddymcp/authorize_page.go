package caddymcp

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
)

// authorizePage serves WordPress's page for authorizing applications, also on a headless site and behind basic_auth.
//
// WordPress answers that page with 501 when it sees a Basic password, which basic_auth needs and passes on. So the 501
// shows that the browser got past every guard, and the gateway then asks for the page itself, without the password.
func (h *Handler) authorizePage(next caddyhttp.Handler) caddyhttp.Handler {
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		limitScripts(w, r)
		if _, _, basic := r.BasicAuth(); !basic || r.Method != http.MethodGet || !strings.Contains(r.URL.Query().Get("success_url"), signin.CallbackSuffix) {
			return next.ServeHTTP(w, r)
		}
		again, before := r.Clone(r.Context()), w.Header().Clone()
		first := caddyhttp.NewResponseRecorder(w, new(bytes.Buffer), func(status int, _ http.Header) bool { return status == http.StatusNotImplemented })
		if err := next.ServeHTTP(first, r); err != nil || first.Status() != http.StatusNotImplemented {
			return err
		}
		again.Body = http.NoBody
		again.Header.Del("Authorization")
		way := &reentry{server: h.server, host: r.Host, address: new(clientAddress(r)), tls: r.TLS, local: r.Context().Value(http.LocalAddrContextKey)}
		second, err := way.RoundTrip(again)
		if err != nil {
			return first.WriteResponse()
		}
		defer second.Body.Close()
		if second.StatusCode == http.StatusUnauthorized { // The gateway is not exempt.
			return first.WriteResponse()
		}
		clear(w.Header())
		maps.Copy(w.Header(), before)
		maps.Copy(w.Header(), second.Header)
		limitScripts(w, again)
		w.WriteHeader(second.StatusCode)
		_, err = io.Copy(w, second.Body)
		return err
	})
}

func limitScripts(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has(signin.NoScript) {
		w.Header().Add("Content-Security-Policy", "script-src 'none'")
	}
}
