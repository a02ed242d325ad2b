package integration

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// This store has the kinds of value that came after the first release. When a test here fails, mend the code, and never the store.
const laterFolder = "testdata/store-format-1-later"

func TestStoreWithSetsHubsAndMovedSitesOpensWhole(t *testing.T) {
	onEachFixtureStore(t, laterFolder, func(t *testing.T, store string, fill func(*rig.Node)) {
		s := laterStore{t: t, facts: rig.ParseJSON(t, fixtureFile(t, laterFolder, "facts.json")), provider: newFixtureProvider(t), hook: newCollector(t)}
		s.site = fixtureSite(t, laterFolder)
		s.site.Admin.AppPassword, s.site.Author.AppPassword = s.facts.Str("admin_password"), s.facts.Str("author_password")
		config := laterConfig(s.site, store, s.provider, s.hook)
		s.node = s.site.Serve(config)
		fill(s.node)
		s.node.Reload(config) // A node compares policies when it loads one.
		s.client = s.node.Client().AcrossReloads().Header("Host", fixtureHost)
		s.agent = s.client.Bearer(s.facts.Str("token"))

		s.hasItsTrails()
		s.knowsItsNetworks()
		s.keepsItsSwitches()
		s.appliesAndUndoes()
		s.servesItsHub()
		s.keepsLinksAndBans()
		s.goesOnSendingRecords()
		s.knowsItsInstallations()
		s.node.Wpmcp("audit", "verify", "--all-sites").OK()
	})
}

// laterConfig is that of the store's last use, without its `max_changes 100`.
func laterConfig(site *rig.Site, store string, provider fixtureProvider, hook *collector) rig.Config {
	// A hook's position belongs to its URL as written.
	config := fixtureConfig(site, store+"\nnotify {env.HOOK_URL} {\nsecret "+hookSecret+"\nevents record new_network\n}", provider.option)
	config.File += "\nhttp://hub.test:" + strconv.Itoa(site.Port) + " {\nwordpress_mcp_hub\n}"
	config.Env = append(slices.Clone(provider.env), "HOOK_URL="+hook.url)
	return config
}

type laterStore struct {
	t             *testing.T
	facts         rig.JSON
	provider      fixtureProvider
	hook          *collector
	site          *rig.Site
	node          *rig.Node
	client, agent rig.Client
}

func (s laterStore) records(site string, filters ...string) rig.JSON {
	return s.node.Wpmcp(append([]string{"audit", "list", "--json", "--site", site}, filters...)...).JSON()
}

func (s laterStore) hasItsTrails() {
	fixtureSame(s.t, s.records(fixtureURL, "--until", s.facts.Str("written")), s.facts, "site_trail")
	fixtureSame(s.t, s.records(s.facts.Str("replaced"), "--until", s.facts.Str("written")), s.facts, "replaced_trail")
	fixtureSame(s.t, s.records("hub"), s.facts, "hub_trail")
	fixtureSame(s.t, s.records("gateway"), s.facts, "gateway_trail")
	s.records(fixtureURL, "--target", "post:1", "--tool", "list_posts").Want(rig.Args{"0.returned": "post:1", "0.returned_count": 1})
}

func (s laterStore) keepsItsSwitches() {
	s.agent.TryCall("create_post", rig.Args{"title": "Held back"}).Expect(http.StatusServiceUnavailable, "writes_paused")
	s.node.Wpmcp("resume", "--all-sites").OK()
	tools := s.agent.Tools()
	rig.Equal(s.t, "whether list_posts and the tool that the owner switched off are offered",
		[]bool{slices.Contains(tools, "list_posts"), slices.Contains(tools, "search")}, []bool{true, false})
	rig.Eventually(s.t, "a record of how the policy differs from the stored one", func() bool {
		return slices.ContainsFunc(s.records(fixtureURL, "--tool", "policy_change").List(""), func(record rig.JSON) bool {
			return record.Matches(rig.Args{"target": "option:max_changes", "detail": "removed 100"})
		})
	})
}

// appliesAndUndoes works on values that were sealed under the site's URL before its rename.
func (s laterStore) appliesAndUndoes() {
	stored := func(name string) rig.JSON {
		return s.site.PHP(`return get_post($args[0]);`, s.facts.Int("posts."+name))
	}

	s.node.Wpmcp("change", "list", "--json", "--site", fixtureURL).JSON().Want(rig.Args{"*.id": []string{s.facts.Str("staged_set")}})
	s.agent.Call("apply_changes", rig.Args{"set_id": s.facts.Str("staged_set")})
	stored("staged").Want(rig.Args{"post_title": "Staged title", "post_content": "Call 555 0199, café"})

	stored("applied").Want(rig.Args{"post_title": "Applied title"})
	stored("trashed").Want(rig.Args{"post_status": "trash"})
	s.agent.Call("undo_change", rig.Args{"change_id": s.facts.Str("applied_set")})
	stored("applied").Want(rig.Args{"post_title": "Old title"})
	stored("trashed").Want(rig.Args{"post_status": "draft"})

	// The copy of a long text holds only the edit.
	rig.Contains(s.t, stored("long").Str("post_content"), "New middle")
	s.agent.Call("undo_change", rig.Args{"change_id": s.facts.Str("long_change")})
	rig.Equal(s.t, "the long text's digest", s.site.PHP(`return md5(get_post($args[0])->post_content);`, s.facts.Int("posts.long")).Str(""), s.facts.Str("long_md5"))

	owner := consoleSignIn(s.t, s.node, s.site.Admin)
	rig.Contains(s.t, owner.get(consoleFind(s.t, owner.get("/approvals"), `(/proposals/1-\d+)`)), "Proposed")
}

func (s laterStore) servesItsHub() {
	hub := s.node.Client().At("http://hub.test:" + strconv.Itoa(s.site.Port) + "/mcp").Bearer(s.facts.Str("hub_token"))
	hub.Call("get_post", rig.Args{"site": fixtureURL, "id": 1}).Want(rig.Args{"title": "Hello world!"})
	s.node.Wpmcp("hub", "revoke", s.facts.Str("hub_id")).OK()
	hub.RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
}

func (s laterStore) keepsLinksAndBans() {
	through := func(client string) rig.Client {
		return s.client.Bearer(s.provider.sign(jwt.MapClaims{"sub": "self-linked", "client_id": client}))
	}
	readsFirstPost(s.t, through("allowed-desk"))
	through("banned-desk").RPC("ping", nil).Expect(http.StatusForbidden, "client_banned")
	s.node.Wpmcp("client", "list", "--json").JSON().Want(rig.Args{"*.id": []string{"banned-desk"}, "0.reason": "Breached"})
	s.node.Wpmcp("client", "unban", "banned-desk").OK()
	readsFirstPost(s.t, through("banned-desk"))

	// A person may renew only a link that they made themselves.
	author := consoleSignIn(s.t, s.node, s.site.Author)
	rig.Contains(s.t, author.submit("/link", "jwt", s.provider.sign(jwt.MapClaims{"sub": "self-linked"}), "tiers", "read"), "is linked")
}

// knowsItsNetworks makes the first call. Without its stored networks, the connection would take this one for its first, which is no news.
func (s laterStore) knowsItsNetworks() {
	readsFirstPost(s.t, s.agent.From("127.0.9.1"))
	s.hook.await(rig.Args{"type": "new_network", "data.network": "127.0.9.0/24", "data.connection": s.facts.Str("connection")})
}

func (s laterStore) goesOnSendingRecords() {
	newest := s.records(fixtureURL).Str("0.id")
	var sent []string
	rig.Eventually(s.t, "the newest record at the collector", func() bool {
		sent = nil
		for _, message := range s.hook.messages(rig.Args{"type": "record"}) {
			sent = append(sent, message.Strs("data.records.*.id")...)
		}
		return slices.Contains(sent, newest)
	})
	rig.Equal(s.t, "whether a record from before the hook's position came again", slices.Contains(sent, s.facts.Str("delivered")), false)
}

func (s laterStore) knowsItsInstallations() {
	replaced := s.facts.Str("replaced")
	siteStates(s.node)[replaced].Want(rig.Args{"state": "replaced", "connections": 1})
	rig.Contains(s.t, unpacked(s.t, s.node.Wpmcp("store", "export", "--site", replaced).OK().Stdout), "Earlier customer's plan")
	rig.Lacks(s.t, s.agent.Call("list_changes", nil).String(), s.facts.Str("earlier_change"))

	// The name that the present one is set aside under comes from its stored record.
	s.site.Reinstall()
	s.node.Token(s.site.Admin, "--site", fixtureURL)
	siteStates(s.node)[fixtureURL+"#"+s.facts.Str("installation")].Want(rig.Args{"state": "replaced"})
}
