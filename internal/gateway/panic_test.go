package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
)

func TestAPanicIsAnsweredWithItsKind(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "read"), draft(g)
		// More than there are slots, so that one that a panic did not free would show.
		for range 20 {
			g.WP.Before(readPost, func() { panic("a secret detail") })
			if reply := agent.Call("get_post", args{"id": id}).Fails("internal_error"); !strings.Contains(reply.Body, "bug") || strings.Contains(reply.Body, "secret") {
				t.Fatalf("the answer is %s", reply.Body)
			}
		}
		agent.Call("get_post", args{"id": id}).OK()

		answer := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, gatewaytest.Endpoint, &panickingBody{})
		request.Header = http.Header{"Authorization": {agent.Authorization}, "Content-Type": {"application/json"}}
		g.Serve((*gateway.Request).ServeHTTP, gatewaytest.Office, answer, request)
		if answer.Code != http.StatusServiceUnavailable || !strings.Contains(answer.Body.String(), "internal_error") {
			t.Errorf("a panic outside a call gives %d %s", answer.Code, answer.Body)
		}
	})
}

type panickingBody struct{ read bool }

func (b *panickingBody) Read([]byte) (int, error) {
	if b.read {
		return 0, io.EOF
	}
	b.read = true
	panic("a secret detail")
}
