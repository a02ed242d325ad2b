package integration

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// guidesOfOneSite are followed in this order, as one site's life.
var guidesOfOneSite = []guide{
	{"first-site.md", guideFirstSite},
	{"connect-a-client.md", guideConnect},
	{"review-an-agents-work.md", guideReview},
	{"leaked-token.md", guideLeakedToken},
	{"behind-a-cdn.md", guideBehindCDN},
	{"identity-provider.md", guideIdentityProvider},
	{"alerts-and-siem.md", guideAlerts},
	{"back-up-and-upgrade.md", guideBackUp},
}

func TestEveryGuideIsFollowed(t *testing.T) {
	t.Parallel()
	pages, err := os.ReadDir(filepath.Join(rig.Checkout(t), "docs", "guides"))
	rig.Equal(t, "the error", err, nil)
	for _, page := range pages {
		if !slices.ContainsFunc(slices.Concat(guidesOfOneSite, guidesOfAFleet), func(g guide) bool { return g.name == page.Name() }) {
			t.Errorf("no test follows docs/guides/%s", page.Name())
		}
	}
}

func TestGuidesOfOneSite(t *testing.T) {
	t.Parallel()
	env := []string{"HOOK_SECRET=whsec_" + base64.StdEncoding.EncodeToString([]byte("the secret of one test's webhook"))}
	node := rig.NewSite(t, rig.HTTPS, rig.Host(guideDomain)).Serve(rig.Config{Plain: true, Env: env})
	for _, g := range guidesOfOneSite {
		g.followOn(t, node, env)
	}
}

func guideFirstSite(t *testing.T, r *guideReader) {
	r.follow("Add the directive")
	rig.Contains(t, r.follow("Make a first call"), `\"tiers\":[\"read\"]`, "site_info", "127.0.0.1")
}

func guideConnect(t *testing.T, r *guideReader) {
	rig.Contains(t, r.follow("With OAuth"), r.node.Site.URL+"/mcp", ".cursor/mcp.json")
	rig.Contains(t, r.follow("With a token"), "${WPMCP_TOKEN}")
	r.agent().Call("list_posts", nil)
	r.agent().CallError("get_post", firstPost, "tool_not_granted")
	r.fill["claude.ai"] = "client.test" // It is only compared, and .localhost would count as loopback.
	r.follow("Claude and ChatGPT on the web")
	rig.Contains(t, r.follow("Check the connection"), "Link checker")
}

func guideReview(t *testing.T, r *guideReader) {
	site := r.node.Site
	site.AddPost(rig.Args{"post_title": "Contact", "post_content": "<p>Call 555 0100</p>", "post_status": "publish"})
	shows := func(number string) { site.Get("/contact/").Expect(http.StatusOK, number) }
	r.follow("Allow writing")
	rig.Contains(t, r.follow("Give it work"), "review_url")
	shows("555 0100")
	r.follow("Review and apply")
	shows("555 0199")
	r.follow("Undo")
	shows("555 0100")

	r.follow("Let it publish, with your approval")
	news := rig.Args{"title": "Approved news", "status": "publish"}
	r.fill["APPROVAL_ID"] = rig.ParseJSON(t, r.agent().CallError("create_post", news, "approval_required")).Str("approval_id")
	rig.Contains(t, r.follow("Approve a call"), "Approved news")
	r.agent().Call("create_post", news)
	site.Get("/approved-news/").Expect(http.StatusOK)
}

func guideLeakedToken(t *testing.T, r *guideReader) {
	site := r.node.Site
	r.node.Reload(rig.Config{Options: allowAll, Env: r.env})
	leaked := r.node.Token(site.Editor, "--tiers", "read,write,publish")
	thief := r.node.Client().Bearer(leaked.Token)
	thief.Call("update_post", rig.Args{"id": 1, "title": "Defaced"})
	r.fill["CONNECTION_ID"] = leaked.ID

	rig.Contains(t, r.follow("Stop it"), leaked.ID)
	rig.Contains(t, r.follow("See what it did"), "update_post", "post:1")
	r.follow("Undo its changes")
	rig.Lacks(t, site.Get("/hello-world/").Expect(http.StatusOK).Body, "Defaced")
	thief.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
}

func guideBehindCDN(t *testing.T, r *guideReader) {
	const proxy = "127.0.0.2"
	r.fill["192.0.2.0/24"], r.fill[exampleOffice[0]] = proxy, exampleOffice[0]
	r.follow("A CDN or a proxy")
	agent := r.node.As(r.node.Site.Editor, "read", "write")
	agent.From(proxy).Header("X-Forwarded-For", "203.0.113.9").Call("create_post", exampleDraft)
	agent.From(proxy).Header("X-Forwarded-For", "203.0.113.9, 198.51.100.1").CallError("create_post", exampleDraft, "untrusted_address")

	rig.Contains(t, r.follow("A security plugin or a firewall"), "list_posts")

	r.fill["PASSWORD_HASH"] = strings.TrimSpace(r.node.Caddy("hash-password", "--plaintext", "for the staff", "--bcrypt-cost", "4").OK().Stdout)
	r.follow("`basic_auth`")
	r.node.Client().Get("/").Expect(http.StatusUnauthorized)
	agent.Call("get_post", firstPost)
}

func guideIdentityProvider(t *testing.T, r *guideReader) {
	key := jwtEC("guide")
	// One document serves as the provider's metadata and as its keys.
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, rig.Encode(t, rig.Args{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys", "keys": []rig.Args{key.public}}))
	}))
	t.Cleanup(provider.Close)
	r.fill["https://id.example.com/"] = provider.URL
	token := jwt.NewWithClaims(key.method, jwt.MapClaims{
		"iss": provider.URL, "aud": r.node.Site.URL + "/mcp", "sub": "auth0|5f7c", "exp": time.Now().Add(time.Hour).Unix(),
		"groups": []string{"writers"},
	})
	token.Header["kid"] = key.id
	signed, err := token.SignedString(key.private)
	rig.Equal(t, "signing", err, nil)
	agent := r.node.Client().Bearer(signed)

	rig.Contains(t, r.follow("Name the provider"), "jwt_issuer")
	agent.RPC("ping", nil).Expect(http.StatusForbidden, "not_linked")
	r.follow("Link each person")
	agent.Call("create_post", exampleDraft)
	agent.CallError("create_post", rig.Args{"title": "Live", "status": "publish"}, "tier_capped")
}

func guideAlerts(t *testing.T, r *guideReader) {
	var toSlack, toSIEM atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/slack" && strings.Contains(string(body), "set_"):
			toSlack.Store(true)
		case r.Header.Get("Webhook-Signature") != "" && strings.Contains(string(body), `"tool":"update_post"`):
			toSIEM.Store(true)
		}
	}))
	t.Cleanup(receiver.Close)
	r.fill["{env.SLACK_URL}"], r.fill["https://siem.example.com"] = receiver.URL+"/slack", receiver.URL
	r.sites = strings.Replace(r.sites, "\twordpress_mcp\n", "wordpress_mcp {\n"+allowAll+"\n}\n", 1)
	r.follow("Post to Slack and to the SIEM")
	r.node.As(r.node.Site.Editor, "read", "write").Call("stage_changes", rig.Args{"title": "Greet", "replace": rig.Args{"old_text": "Hello", "new_text": "Hi"}})
	rig.Eventually(t, "the staged set in Slack", toSlack.Load)
	rig.Eventually(t, "earlier records at the SIEM, signed", toSIEM.Load)

	r.fill["/var/lib/wpmcp"], r.fill["/var/log/wpmcp"] = r.node.Dir, r.node.Dir
	r.follow("Or write the trail to a file")
	rig.Contains(t, string(storageRead(t, filepath.Join(r.node.Dir, "trail.jsonl"))), `"tool":"token_create"`, `"tool":"update_post"`)

	collector, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Equal(t, "the error", err, nil)
	t.Cleanup(func() { _ = collector.Close() })
	r.fill["siem.example.com:5170"] = collector.Addr().String()
	r.follow("Or send Caddy's log")
	r.node.As(r.node.Site.Editor).Call("list_terms", nil)
	conn, err := collector.Accept()
	rig.Equal(t, "the error", err, nil)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Equal(t, "the error", conn.SetReadDeadline(time.Now().Add(2*time.Minute)), nil)
	for lines := bufio.NewScanner(conn); !strings.Contains(lines.Text(), `"tool":"list_terms"`); {
		if !lines.Scan() {
			t.Fatalf("the collector did not get the call's record: %v", lines.Err())
		}
	}
}

func guideBackUp(t *testing.T, r *guideReader) {
	agent := r.node.As(r.node.Site.Editor).AcrossReloads()
	r.follow("Back up")
	rig.Contains(t, storageUnpacked(t, storageRead(t, filepath.Join(r.node.Dir, "backup.gz"))), "Link checker")
	r.follow("Restore")
	r.follow("Upgrade")
	redis := redistest.Start(t)
	r.fill["redis://redis.example.com:6379"] = redis.URL
	r.follow("Move to Redis")
	r.node.AdminAPI(http.MethodGet, "/config/apps/wordpress_mcp", nil).Expect(http.StatusOK, redis.URL)
	agent.Call("get_post", firstPost)
	r.node.Wpmcp("audit", "verify").OK()
}
