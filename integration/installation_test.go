package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// onEachStore runs a test on one node with the embedded store, and on two with Redis. start serves a configuration on them.
func onEachStore(t *testing.T, test func(t *testing.T, app string, start func(*rig.Site, rig.Config) (first, second *rig.Node))) {
	t.Helper()
	t.Parallel()
	const secret = "secret a-secret-that-all-nodes-share"
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		test(t, secret, func(site *rig.Site, config rig.Config) (*rig.Node, *rig.Node) {
			node := site.Serve(config)
			return node, node
		})
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, secret+"\nstore redis "+redistest.Start(t).URL, func(site *rig.Site, config rig.Config) (*rig.Node, *rig.Node) {
			return site.Serve(config), site.Serve(config)
		})
	})
}

// leftBehind is one thing of each kind that a customer's agent leaves in the store. Each holds the word "Secret".
type leftBehind struct {
	token             rig.Token
	post              int
	change, set, wait string
}

func leaveThings(node *rig.Node, user rig.User) leftBehind {
	left := leftBehind{token: node.Token(user, "--tiers", "read,write", "--name", "Secret agent")}
	agent := node.Client().Bearer(left.token.Token)
	left.post = agent.Call("create_post", rig.Args{"title": "Secret draft", "idempotency_key": "once"}).Int("id")
	left.change = agent.Call("update_post", rig.Args{"id": left.post, "title": "Secret plan"}).Str("change_id")
	left.set = agent.Call("stage_changes", rig.Args{"title": "Secret set", "steps": []rig.Args{
		{"tool": "update_post", "arguments": rig.Args{"id": 1, "excerpt": "Secret excerpt"}},
	}}).Str("set_id")
	agent.Call("update_post", rig.Args{"id": 1, "title": "Secret proposal"}).Want(rig.Args{"proposal": true})
	agent.CallError("trash_post", rig.Args{"id": left.post}, "approval_required")
	left.wait = node.Wpmcp("approval", "list", "--json", "--site", node.Site.URL).JSON().Str("0.id")
	return left
}

const leavingOptions = allowAll + "\nrequire_approval trash_post\nlockdown"

// hiddenFrom tries every way to what was left.
func (left leftBehind) hiddenFrom(t *testing.T, node *rig.Node, user rig.User) {
	t.Helper()
	agent := node.As(user, "read", "write")
	rig.Lacks(t, agent.Call("list_changes", nil).String(), "Secret", left.change)
	rig.Lacks(t, agent.Call("get_post", rig.Args{"id": 1}).String(), "Secret")
	agent.CallError("undo_change", rig.Args{"change_id": left.change}, "change_not_found")
	agent.CallError("apply_changes", rig.Args{"set_id": left.set}, "set_not_found")
	person := consoleSignIn(t, node, user)
	for _, path := range []string{"/", "/connections", "/approvals", "/activity", "/export/jsonl", "/export/csv"} {
		rig.Lacks(t, person.get(path), "Secret", left.token.ID, "create_post")
	}
	for _, path := range []string{"/changes/" + left.change, "/sets/" + left.set, "/approvals/" + left.wait, "/proposals/1-2", "/rollback/" + left.token.ID} {
		rig.Lacks(t, person.send("GET", path, nil).Body, "Secret")
	}
}

func TestANewInstallationSeesNothingOfAnEarlierOne(t *testing.T) {
	onEachStore(t, func(t *testing.T, app string, start func(*rig.Site, rig.Config) (*rig.Node, *rig.Node)) {
		site := rig.NewSite(t, rig.Oldest)
		first, second := start(site, rig.Config{App: app, Options: leavingOptions})
		left, oldPassword := leaveThings(first, site.Editor), first.Basic(site.Admin)
		rig.Contains(t, oldPassword.Call("list_changes", nil).String(), "Secret draft")
		consoleSignIn(t, first, site.Admin).submit("/tools", "off", "list_terms")
		restore := site.Backup()

		site.Reinstall()
		left.hiddenFrom(t, second, site.Editor)
		left.hiddenFrom(t, second, site.Admin)
		newcomer := second.As(site.Editor, "read", "write")
		newcomer.Call("create_post", rig.Args{"title": "Newcomer"})
		newcomer.Call("list_terms", nil)
		// This node has WordPress's word on both, for up to a minute.
		oldPassword.TryCall("list_changes", nil).Expect(http.StatusUnauthorized)
		oldToken := first.Client().Bearer(left.token.Token)
		oldToken.TryCall("list_changes", nil).Expect(http.StatusUnauthorized)

		var aside string
		for name, listed := range siteStates(first) {
			if name != site.URL {
				aside = listed.Want(rig.Args{"state": "replaced", "connections": 1}).Str("id")
			}
		}
		rig.Contains(t, first.Wpmcp("audit", "list", "--site", aside).OK().Stdout, "create_post")
		first.Wpmcp("audit", "verify", "--site", aside).OK()
		rig.Lacks(t, unpacked(t, first.Wpmcp("store", "export", "--site", site.URL).OK().Stdout), "Secret", left.token.ID)

		restore()
		changes := second.Basic(site.Admin).Call("list_changes", nil).String()
		rig.Contains(t, changes, "Secret draft")
		rig.Lacks(t, changes, "Newcomer")
		oldToken.Call("undo_change", rig.Args{"change_id": left.change})
		rig.Equal(t, "the title", site.PHP(`return get_post($args[0])->post_title;`, left.post).Str(""), "Secret draft")
		rig.Lacks(t, strings.Join(oldToken.Tools(), " "), "list_terms")
		first.Wpmcp("audit", "verify", "--site", site.URL).OK()
		rig.Equal(t, "sites", len(siteStates(second)), 2)
	})
}

func TestANewUserSeesNothingOfOneWhoHadTheID(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(leavingOptions)
	left := leaveThings(node, site.Editor)
	// The only user whom the gateway knows goes, and a namesake gets the id.
	site.PHP(`wp_delete_user($args[0], 1); return time_sleep_until(time() + 1.01);`, site.Editor.ID)
	heir := site.AddUser(site.Editor.Login, "editor")
	site.PHP(`$wpdb->update($wpdb->users, ['ID' => $args[1]], ['ID' => $args[0]]);
		return $wpdb->update($wpdb->usermeta, ['user_id' => $args[1]], ['user_id' => $args[0]]);`, heir.ID, site.Editor.ID)
	heir.ID = site.Editor.ID
	left.hiddenFrom(t, node, heir)
	own := node.Basic(heir)
	own.Call("undo_change", rig.Args{"change_id": own.Call("create_post", rig.Args{"title": "Own"}).Str("change_id"), "confirm": true})

	// It is the same site, so whoever manages it sees all, however late they came.
	rig.Contains(t, node.Basic(site.AddUser("hired", "administrator")).Call("list_changes", nil).String(), "Secret draft", "Own")
	rig.Equal(t, "sites", len(siteStates(node)), 1)
}

func TestANetworksSiteThatIsMadeAgainSeesNothingOfTheOld(t *testing.T) {
	eachVersion(t, func(t *testing.T, version rig.Version) {
		network := rig.NewSite(t, version, rig.Multisite)
		shop := network.AddBlog("shop", network.Editor)
		provider, key := newOAuthHost(t), jwtEC("key")
		provider.documents.Store("/keys", rig.Encode(t, rig.Args{"keys": []rig.Args{key.public}}))
		node := network.Serve(rig.Config{Env: provider.env, Options: fmt.Sprintf("%s\nurl %s\njwt {\nissuer urn:test\njwks %s/keys\n}", leavingOptions, shop.URL, provider.URL)})
		node.Site = shop
		left := leaveThings(node, network.Editor)
		node.WpmcpInput(network.Editor.AppPassword, "link", "--user", network.Editor.Login, "--subject", "linked").OK()
		token := jwt.NewWithClaims(key.method, jwt.MapClaims{"iss": "urn:test", "aud": shop.URL + "/mcp", "sub": "linked", "exp": time.Now().Add(time.Hour).Unix()})
		token.Header["kid"] = key.id
		signed, err := token.SignedString(key.private)
		rig.Equal(t, "signing", err, nil)
		readsFirstPost(t, node.Client().Bearer(signed))
		// A site that loses all its posts is the same site.
		const empty = `switch_to_blog(get_id_from_blogname('shop')); foreach ([1, 2] as $id) wp_delete_post($id, true); return true;`
		network.PHP(empty)
		superAdmin := node.Basic(network.Admin)
		rig.Contains(t, superAdmin.Call("list_changes", nil).String(), "Secret draft")
		keyed := func(title string) {
			superAdmin.Call("create_post", rig.Args{"title": title, "idempotency_key": "once"})
		}
		keyed("Secret")
		job := superAdmin.Call("job_start", rig.Args{"tool": "list_changes"}).Str("id")
		rig.Eventually(t, "the job", func() bool { return superAdmin.Call("job_status", rig.Args{"id": job}).Str("status") == "completed" })

		network.PHP(`wp_delete_site(get_id_from_blogname('shop')); return time_sleep_until(time() + 1.01);`)
		network.AddBlog("shop", network.Editor)
		// These are the very same users, and this password has just been checked.
		rig.Lacks(t, superAdmin.Call("list_changes", nil).String(), "Secret")
		superAdmin.CallError("job_status", rig.Args{"id": job}, string(fault.NoJob))
		node.Client().Bearer(signed).TryCall("list_changes", nil).Expect(http.StatusForbidden, "not_linked")
		left.hiddenFrom(t, node, network.Admin)
		left.hiddenFrom(t, node, network.Editor)
		keyed("Another title, which a key in use would refuse")
		node.Client().Bearer(left.token.Token).TryCall("list_changes", nil).Expect(http.StatusUnauthorized)
	})
}

func TestAHubSeesNothingOfANetworksSiteThatIsMadeAgain(t *testing.T) {
	t.Parallel()
	network := rig.NewSite(t, rig.Multisite)
	shop := network.AddBlog("shop", network.Editor)
	node := network.Serve(rig.Config{File: fmt.Sprintf("http://hub.localhost:%d {\nwordpress_mcp_hub\n}\n%s {\nwordpress_mcp {\n%s\nurl %s\n}\n%s\n}\n",
		network.Port, network.Address(), leavingOptions, shop.URL, network.Block())})
	node.Site = shop
	_, agent := hubOf(node, leaveThings(node, network.Admin).token)
	history := rig.Args{"site": shop.URL}
	rig.Contains(t, agent.Call("list_changes", history).String(), "Secret")

	network.PHP(`wp_delete_site(get_id_from_blogname('shop')); return time_sleep_until(time() + 1.01);`)
	network.AddBlog("shop", network.Editor)
	agent.CallError("list_changes", history, string(fault.Revoked))
}
