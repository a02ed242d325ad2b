package integration

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// The first release wrote this store. When a test here fails, mend the code, and never the store.
const (
	fixtureFolder = "testdata/store-format-1"
	fixtureHost   = "fixture.test:8099"
	fixtureURL    = "http://" + fixtureHost
	fixtureIssuer = "urn:fixture"
)

func TestStoreOfTheFirstReleaseOpensWhole(t *testing.T) {
	onEachFixtureStore(t, fixtureFolder, fixtureHolds)
}

// onEachFixtureStore runs a test on a copy of a fixture's file, and on Redis. store is the global option for that. The
// test calls fill on its running node, which imports the fixture's export where the store needs it.
func onEachFixtureStore(t *testing.T, folder string, test func(t *testing.T, store string, fill func(*rig.Node))) {
	t.Helper()
	t.Parallel()
	t.Run("its file", func(t *testing.T) {
		t.Parallel()
		dir := rig.TempDir(t, "fixture")
		rig.Equal(t, "copying the store", os.CopyFS(dir, os.DirFS(folder)), nil)
		test(t, "store file "+filepath.Join(dir, "store.db"), func(*rig.Node) {})
	})
	t.Run("its export, into Redis", func(t *testing.T) {
		t.Parallel()
		dir := filepath.Join(rig.Checkout(t), "integration", folder)
		test(t, "store redis "+redistest.Start(t).URL+"\nsecret {file."+dir+"/store.db.secret}", func(node *rig.Node) {
			node.Wpmcp("store", "import", filepath.Join(dir, "export.gz")).OK()
		})
	})
}

func fixtureFile(t *testing.T, folder, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, name))
	rig.Equal(t, "reading "+name, err, nil)
	return string(text)
}

// fixtureSite is a WordPress with the rows of the one that a fixture's store was used with.
func fixtureSite(t *testing.T, folder string) *rig.Site {
	t.Helper()
	site := rig.NewSite(t, rig.Oldest)
	site.PHP(`foreach (json_decode($args[0], true) as $table => $rows) foreach ($rows as $row) $wpdb->replace($wpdb->$table, $row);
		return true;`, fixtureFile(t, folder, "rows.json"))
	return site
}

// fixtureConfig puts the site at the fixtures' URL, whatever port it really has.
func fixtureConfig(site *rig.Site, store, options string) rig.Config {
	site.Define(rig.Args{"WP_HOME": fixtureURL, "WP_SITEURL": fixtureURL})
	return rig.Config{App: store + "\naudit_retention 36500d", File: "http://:" + strconv.Itoa(site.Port) + " {\nwordpress_mcp {\nurl " + fixtureURL + "\n" +
		allowAll + "\n" + options + "\n}\n" + site.Block() + "\n}"}
}

// fixtureProvider is the identity provider of the fixtures' links.
type fixtureProvider struct {
	option string // the jwt block
	env    []string
	sign   func(claims jwt.MapClaims) string
}

func newFixtureProvider(t *testing.T) fixtureProvider {
	t.Helper()
	host, key := newOAuthHost(t), jwtEC("key")
	host.documents.Store("/keys", rig.Encode(t, rig.Args{"keys": []rig.Args{key.public}}))
	return fixtureProvider{"jwt {\nissuer " + fixtureIssuer + "\njwks " + host.URL + "/keys\n}", host.env, func(claims jwt.MapClaims) string {
		claims["iss"], claims["aud"], claims["exp"] = fixtureIssuer, fixtureURL+"/mcp", time.Now().Add(time.Hour).Unix()
		token := jwt.NewWithClaims(key.method, claims)
		token.Header["kid"] = key.id
		signed, err := token.SignedString(key.private)
		rig.Equal(t, "signing", err, nil)
		return signed
	}}
}

func fixtureHolds(t *testing.T, store string, fill func(*rig.Node)) {
	t.Helper()
	text := fixtureFile(t, fixtureFolder, "facts.json")
	facts, site := rig.ParseJSON(t, text), rig.NewSite(t)
	site.PHP(`$facts = json_decode($args[0], true);
		update_user_meta($args[1], '_application_passwords', $facts['passwords']);
		$GLOBALS['wpdb']->insert($GLOBALS['wpdb']->posts, $facts['post']);
		return wp_set_post_categories($facts['post']['ID'], [1]);`, text, site.Editor.ID)
	provider := newFixtureProvider(t)
	config := fixtureConfig(site, store, "lockdown\nrequire_approval create_post\n"+provider.option)
	config.Env = provider.env
	node := site.Serve(config)
	fill(node)
	client := node.Client().Header("Host", fixtureHost)

	for _, list := range []string{"audit", "connection", "approval"} {
		fixtureSame(t, node.Wpmcp(list, "list", "--json").JSON(), facts, list)
	}
	node.Wpmcp("audit", "verify").OK()

	agent := client.Bearer(facts.Str("token"))
	readsFirstPost(t, agent)
	readsFirstPost(t, client.Bearer(provider.sign(jwt.MapClaims{"sub": "linked"})))
	client.Bearer(facts.Str("revoked_token")).RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	endpoint := client.Get("/.well-known/oauth-authorization-server").JSON().Str("token_endpoint")
	refreshed := client.Header("Content-Type", "application/x-www-form-urlencoded").Send(http.MethodPost, strings.TrimPrefix(endpoint, fixtureURL), url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {facts.Str("refresh_token")}, "client_id": {facts.Str("client_id")},
	}.Encode()).Expect(http.StatusOK).JSON()
	readsFirstPost(t, client.Bearer(refreshed.Str("access_token")))

	const post = 100
	change := facts.Str("change_id")
	agent.Call("job_status", rig.Args{"id": facts.Str("job_id")}).Want(rig.Args{"status": "completed", "result.title": "Hello world!"})
	agent.Call("update_post", rig.Args{"id": post, "title": "After", "idempotency_key": "once"}).Want(rig.Args{"change_id": change})
	agent.Call("undo_change", rig.Args{"change_id": change})
	agent.Call("get_post", rig.Args{"id": post}).Want(rig.Args{"title": "Before"})
	rig.Contains(t, node.Wpmcp("approval", "list", facts.Str("approval_id")).OK().Stdout, "Waited for")
	node.Wpmcp("approval", "approve", facts.Str("approval_id")).OK()
	agent.Call("create_post", rig.Args{"title": "Waited for"})

	node.Wpmcp("audit", "verify").OK()
	node.Wpmcp("connection", "revoke", "--all").OK()
	rig.Equal(t, "the passwords left in WordPress", site.AppPasswords(site.Editor), []string{"Tests"})
}

// fixtureSame requires every item and field that the first release listed. A later one may list more fields.
func fixtureSame(t *testing.T, got, facts rig.JSON, list string) {
	t.Helper()
	var want []rig.Args
	rig.Equal(t, "decoding the facts", json.Unmarshal([]byte(facts.Get(list).String()), &want), nil)
	items := got.List("")
	if len(items) < len(want) {
		t.Fatalf("the %s list has %d items of %d: %s", list, len(items), len(want), got)
	}
	// The export and the import have since put records on top.
	for i, item := range items[len(items)-len(want):] {
		item.Want(want[i])
	}
}
