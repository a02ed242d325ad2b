package doctor

import (
	"context"
	"errors"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// post is what any edit sends, and what general rules against scripts refuse.
const post = `{"content":"<!-- wp:paragraph -->\n<p><a href=\"https://example.com/\">A link</a></p>\n<!-- /wp:paragraph -->"}`

var writes = []struct {
	what    string
	request wordpress.Request
}{
	{"a post's blocks", wordpress.Request{Route: "/wp/v2/posts", Body: []byte(post)}},
	{"an upload", wordpress.Request{Route: "/wp/v2/media", Filename: "image.png", Body: []byte("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")}},
}

// checkFirewall sends what a change would hold, first to the endpoint and then to WordPress.
func (e *exam) checkFirewall(ctx context.Context) Check {
	if e.Site.Endpoint.Allow&(policy.Write|policy.Publish|policy.Dangerous) == 0 {
		return ok("The site allows no changes, so none needs to pass a firewall.")
	}
	if !e.gateway || e.index == nil {
		return e.after("rest_root", "endpoint")
	}
	call := `{"jsonrpc":"2.0","id":1,"method":"ping","params":` + post + `}`
	if got, err := e.reachGateway(ctx, request{url: e.Site.EndpointURL(), body: call}); err != nil {
		return broken("A call that holds a post's blocks gets %v.", err).
			fix("%s", got.blame("Exempt the endpoint from the firewall's rules on request bodies. For Coraza in Caddy, write `order coraza_waf after wordpress_mcp`."))
	}
	for _, write := range writes {
		if err := e.Site.WordPress.Probe(ctx, write.request); err != nil && !errors.Is(err, wordpress.ErrOtherForm) {
			return broken("A firewall keeps %s from WordPress.", write.what).
				fix("Give the firewall its exceptions for WordPress's editor, also for /index.php?rest_route=. For OWASP CRS, install its WordPress rule exclusions plugin.")
		}
	}
	return ok("No firewall refuses a post's blocks or an upload.")
}
