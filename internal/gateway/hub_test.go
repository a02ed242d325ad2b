package gateway_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// agency is a hub, and sites that each have one draft with the same id.
type agency struct {
	hub     *gw
	sites   []*gw
	members []gatewaytest.Agent
	agent   gatewaytest.Agent
	post    int
}

func newAgency(g *gw, size int, terms admin.NewHub) *agency {
	a := new(agency)
	for i := range size {
		s := g.Neighbour(fmt.Sprintf("https://site%02d.example", i))
		a.post = draft(s)
		a.sites, a.members = append(a.sites, s), append(a.members, s.Token(s.WP.Editor, "write"))
	}
	a.hub = g.Hub(a.sites...)
	a.agent = a.hub.HubToken(terms, a.members...)
	return a
}

func on(s *gw, arguments args) args {
	all := args{"site": s.WP.URL}
	maps.Copy(all, arguments)
	return all
}

func (a *agency) readAll() gatewaytest.Reply {
	return a.agent.Call("get_post", args{"sites": []string{"*"}, "id": a.post}).OK()
}

// column gives a text of each element of a list.
func column(reply gatewaytest.Reply, list, path string) (texts []string) {
	for i := 0; reply.Get(fmt.Sprint(list, ".", i)) != nil; i++ {
		texts = append(texts, reply.Str(fmt.Sprint(list, ".", i, ".", path)))
	}
	return texts
}

func TestAHubsCallIsTheConnectionsOwn(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 2, admin.NewHub{})
		first, second := a.sites[0], a.sites[1]
		change := a.agent.Call("update_post", on(second, retitle(a.post, "New"))).OK().Str("change_id")
		wantTitle(t, first, a.post, "Old")
		wantTitle(t, second, a.post, "New")
		record := second.Records(audit.Filter{Tool: "update_post"})[0]
		equal(t, "the record", []string{record.Connection, record.User, record.IP, record.Detail},
			[]string{a.members[1].Connection, second.WP.Editor.Login, gatewaytest.Office, "through the hub Agency (" + a.agent.Connection + ")"})
		equal(t, "the first site's records", outcomes(first, "update_post"), nil)
		equal(t, "records of joining", outcomes(first, "hub_add"), []string{"ok"})

		a.members[1].Call("undo_change", args{"change_id": change}).OK()
		wantTitle(t, second, a.post, "Old")
		a.agent.From(gatewaytest.Cafe).Call("update_post", on(second, retitle(a.post, "New"))).Fails("untrusted_address")

		// Neither kind of token opens the other's door.
		first.Client(a.agent.Authorization).Ping().Refused(http.StatusUnauthorized, "bad_token")
		a.hub.Client(a.members[0].Authorization).Ping().Refused(http.StatusUnauthorized, "bad_token")
		a.hub.Basic(first.WP.Admin).Ping().Refused(http.StatusUnauthorized, "door_closed")
	})
}

func TestAHubTakesASiteAsPeopleWriteIt(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 2, admin.NewHub{})
		for _, text := range []string{"site01.example", " HTTPS://Site01.Example/ ", "https://site01.example:443/mcp"} {
			a.agent.Call("get_post", args{"site": text, "id": a.post}).OK()
		}
		equal(t, "reads", a.sites[1].WP.Count(readPost), 3)
		for _, row := range []struct {
			arguments args
			reason    string
		}{
			{args{}, "bad_arguments"},
			{nil, "bad_arguments"},
			{args{"site": " "}, "bad_arguments"},
			{args{"site": "site00.example", "sites": []string{"*"}}, "bad_arguments"},
			{args{"sites": slices.Repeat([]string{"a"}, tools.MaxHubSites+1)}, "bad_arguments"},
			{args{"site": "site00.example", "unheard_of": 1}, "bad_arguments"},
			{args{"site": "http://site00.example"}, "unknown_site"},
			{args{"site": "*"}, "unknown_site"},
			{args{"site": gatewaytest.URL}, "unknown_site"}, // The node serves it, and the hub has no connection to it.
		} {
			a.agent.Call("list_posts", row.arguments).Fails(row.reason)
		}
		a.agent.Call("nothing", on(a.sites[0], nil)).Fails("unknown_tool")
		reply := a.agent.Call("get_post", args{"sites": []string{"site01.example", "nowhere.example", "https://site01.example/", "*"}, "id": a.post}).OK()
		equal(t, "sites", column(reply, "items", "site"), []string{"https://site01.example", "nowhere.example", "https://site00.example"})
		equal(t, "reasons", column(reply, "items", "reason"), []string{"", "unknown_site", ""})
		equal(t, "titles", column(reply, "items", "result.title"), []string{"Old", "", "Old"})
		equal(t, "the one site", a.agent.Call("get_post", args{"sites": "site00.example", "id": a.post}).OK().Int("total"), 1)
	})
}

func TestAHubChangesOneSiteAtATime(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 2, admin.NewHub{})
		all := []string{"*"}
		a.agent.Call("update_post", args{"sites": all, "id": a.post, "title": "New"}).Fails("not_a_read")
		a.agent.Call("job_start", args{"sites": all, "tool": "update_post", "arguments": retitle(a.post, "New")}).Fails("not_a_read")
		// A plugin's tool reads on one site and writes on the other, and has an argument named site.
		for i, method := range []string{http.MethodGet, http.MethodPost} {
			a.sites[i].WP.Route(method, "/acme/v1/do", "site")
			a.sites[i].Configure(func(config *site.Endpoint) {
				config.Plugins.Sources.Routes = []sources.Route{{Name: "acme_do", Tiers: []policy.Tiers{policy.Read, policy.Write}[i], Method: method, Path: "/acme/v1/do"}}
			})
		}
		reply := a.agent.Call("acme_do", args{"sites": all, "tool_site": "shop"}).OK()
		equal(t, "reasons", column(reply, "items", "reason"), []string{"", "not_a_read"})
		requests := a.sites[0].WP.Requests()
		equal(t, "the plugin's own argument", requests[len(requests)-1].Query.Get("site"), "shop")
		equal(t, "changes", a.sites[0].WP.Count(savePost)+a.sites[1].WP.Count(savePost)+a.sites[1].WP.Count("POST /acme/v1/do"), 0)

		list := a.agent.RPC("tools/list", nil).OK()
		acme := fmt.Sprint("tools.", slices.Index(column(list, "tools", "name"), "acme_do"))
		equal(t, "its hint", list.Get(acme+".annotations.readOnlyHint"), any(false))
		equal(t, "its arguments", list.Get(acme+".inputSchema.required"), any([]any{"site", "tool_site"}))
	})
}

func TestAHubListsEachToolOfItsSitesOnce(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		other := g.Neighbour("https://other.example")
		reader, writer := g.Token(g.WP.Editor), other.Token(other.WP.Editor, "write")
		agent := g.Hub(g, other).HubToken(admin.NewHub{}, reader, writer)
		names := func(agent gatewaytest.Agent) []string {
			return slices.Sorted(slices.Values(column(agent.RPC("tools/list", nil).OK(), "tools", "name")))
		}
		plus := func(names []string) []string { return slices.Sorted(slices.Values(append(names, "list_sites"))) }
		equal(t, "tools", names(agent), plus(names(writer)))
		equal(t, "tools from an untrusted address", names(agent.From(gatewaytest.Cafe)), plus(names(reader)))
		list := agent.RPC("tools/list", nil)
		for i, name := range column(list, "tools", "name")[1:] {
			tool := fmt.Sprint("tools.", i+1)
			equal(t, name+" takes site", list.Str(tool+".inputSchema.properties.site.type"), "string")
			equal(t, name+" takes sites", any(list.Get(tool+".inputSchema.properties.sites") != nil), list.Get(tool+".annotations.readOnlyHint"))
		}

		// A client keeps its list, so a pause takes nothing from it.
		other.Must(admin.Pause(t.Context(), other.Operator(), admin.Pausing{}))
		equal(t, "update_post is listed", slices.Contains(names(agent), "update_post"), true)
		sites := agent.Call("list_sites", nil).OK()
		equal(t, "sites", [][]string{column(sites, "items", "site"), column(sites, "items", "user"), column(sites, "items", "reason")},
			[][]string{{gatewaytest.URL, other.WP.URL}, {"erika", ""}, {"", "paused"}})
		other.Must(admin.Resume(t.Context(), other.Operator(), struct{}{}))
		other.Must(admin.Revoke(t.Context(), other.Operator(), admin.Revocation{All: true}))
		equal(t, "tools after a revocation", names(agent), plus(names(reader)))
	})
}

func TestSlowAndDeadSitesFailAlone(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 40, admin.NewHub{})
		const delay = 100 * time.Millisecond
		a.readAll()
		for _, s := range a.sites {
			s.WP.Before(readPost, func() { time.Sleep(delay) })
		}
		began := time.Now()
		equal(t, "failures", a.readAll().Int("failed"), 0)
		equal(t, "the time on the test's clock", time.Since(began), 3*delay)

		// More sites hang than are asked at once, some of them in the check of the credential, which nothing can cut short.
		a.hub.Configure(func(config *site.Endpoint) { config.Timeout = 10 * time.Second })
		time.Sleep(2 * time.Minute)
		want := make([]string, len(a.sites))
		for i, s := range a.sites[:20] {
			defer s.WP.Hold([]string{readPost, whoAmI}[i%2])()
			want[i] = "wordpress_timeout"
		}
		a.sites[20].WP.SetDown(true)
		a.sites[21].Must(admin.Revoke(t.Context(), a.sites[21].Operator(), admin.Revocation{All: true}))
		want[20], want[21] = "wordpress_unreachable", "revoked"
		began = time.Now()
		reply := a.readAll()
		equal(t, "the time on the test's clock", time.Since(began), 10*time.Second)
		equal(t, "reasons", column(reply, "items", "reason"), want)
		equal(t, "the counts", []int{reply.Int("total"), reply.Int("failed")}, []int{40, 22})
		equal(t, "the last title", reply.Str("items.39.result.title"), "Old")
		equal(t, "the hub's record", a.hub.Records(audit.Filter{Tool: "get_post"})[0].Detail, "40 sites, 22 failed")
	})
}

func TestAHubKeepsToTheLimitsOfResultsAndMemory(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 8, admin.NewHub{})
		for i, s := range a.sites {
			s.WP.EditPost(a.post, func(p *wptest.Post) { p.Title = strings.Repeat("x", (8-i)*200_000) })
		}
		// The five smallest come to 3 MB, and the sixth has 1.2.
		reply := a.readAll()
		equal(t, "reasons", column(reply, "items", "reason"), []string{"result_too_large", "result_too_large", "result_too_large", "", "", "", "", ""})
		a.agent.Call("get_post", on(a.sites[0], args{"id": a.post})).OK()

		g.SetMemory(16 << 20)
		reply = a.readAll()
		if len(reply.Body) > 16<<20/6 || reply.Int("failed") == 8 {
			t.Fatalf("%d sites failed, and the reply has %d bytes", reply.Int("failed"), len(reply.Body))
		}
		synctest.Wait()
		equal(t, "memory in use", g.MemoryInUse(), 0)

		// A caller who cannot write on a site may send it little, whatever it may send to others.
		a.sites[1].Configure(func(config *site.Endpoint) { config.Allow = policy.Read })
		a.agent.Call("list_posts", on(a.sites[1], args{"search": strings.Repeat("x", 1<<20)})).Fails("too_large")
		a.agent.Call("list_posts", args{"sites": "*", "search": strings.Repeat("x", 1<<20)}).Fails("too_large")
	})
}

func TestAHubsTokenIsGuardedAsAnyOther(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 1, admin.NewHub{ExpiresIn: 3600, IPs: []string{gatewaytest.Office}, RateLimit: 2})
		a.agent.From(gatewaytest.Cafe).Ping().Refused(http.StatusForbidden, "wrong_address")
		a.readAll()
		a.readAll()
		a.agent.Call("list_sites", nil).Refused(http.StatusTooManyRequests, "rate_limited")

		rotated, err := admin.RotateHub(t.Context(), a.hub.Operator(), admin.HubID{ID: a.agent.Connection})
		g.Must(nil, err)
		for range 100 {
			a.agent.Ping().Refused(http.StatusUnauthorized, "bad_token")
		}
		a.agent.Ping().Refused(http.StatusTooManyRequests, "locked_out")
		equal(t, "failed sign-ins have records", len(a.hub.Records(audit.Filter{Event: audit.EventSignIn})) > 100, true)
		agent := a.hub.Client("Bearer " + rotated.Token)
		agent.Ping().OK()
		a.members[0].Ping().OK()

		time.Sleep(time.Hour)
		agent.Ping().Refused(http.StatusUnauthorized, "expired")
		_, err = admin.RotateHub(t.Context(), a.hub.Operator(), admin.HubID{ID: a.agent.Connection})
		equal(t, "rotating what has expired", fault.ReasonOf(err), fault.BadRequest)
		page, err := admin.PageConnections(t.Context(), a.sites[0].Operator(), admin.Filter{}, "")
		g.Must(nil, err)
		equal(t, "hubs that the owner sees", page.Connections[0].Hubs, nil)
	})
}

func TestEndingAHubStopsWorkUnderWay(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *agency) (admin.Hub, error){
		"revoke": func(t *testing.T, a *agency) (admin.Hub, error) {
			return admin.RevokeHub(t.Context(), a.hub.Operator(), admin.HubID{ID: a.agent.Connection})
		},
		"rotate": func(t *testing.T, a *agency) (admin.Hub, error) {
			return admin.RotateHub(t.Context(), a.hub.Operator(), admin.HubID{ID: a.agent.Connection})
		},
		"remove": func(t *testing.T, a *agency) (admin.Hub, error) {
			return admin.RemoveFromHub(t.Context(), a.hub.Operator(), admin.HubChange{ID: a.agent.Connection, Connections: []string{a.members[0].Connection}})
		},
	} {
		for _, tool := range []string{"update_post", "job_start"} {
			t.Run(name+" "+tool, func(t *testing.T) {
				run(t, func(t *testing.T, g *gw) {
					a, read := newAgency(g, 1, admin.NewHub{}), make(chan struct{})
					s, arguments := a.sites[0], retitle(a.post, "New")
					if tool == "job_start" {
						arguments = args{"tool": "update_post", "arguments": arguments}
					}
					s.WP.After(readPost, func() { <-read })
					wait := a.agent.Start(tool, on(s, arguments))
					g.Must(end(t, a))
					close(read)
					wait()
					time.Sleep(time.Minute)
					equal(t, "saves", s.WP.Count(savePost), 0)
					equal(t, "records", outcomes(s, "update_post"), []string{"refused revoked"})
					a.members[0].Call("update_post", retitle(a.post, "New")).OK()
				})
			})
		}
	}
}

func TestAHubHasOneLiveTokenForEachSite(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		a := newAgency(g, 2, admin.NewHub{})
		s, ctx := a.sites[0], t.Context()
		second := s.Token(s.WP.Admin)
		add := func(ids ...string) fault.Reason {
			_, err := admin.AddToHub(ctx, a.hub.Operator(), admin.HubChange{ID: a.agent.Connection, Connections: ids})
			return fault.ReasonOf(err)
		}
		for _, id := range []string{second.Connection, s.Person(s.WP.Admin).Caller.ID, a.agent.Connection, "0123456789abcdef", "junk", ""} {
			equal(t, "adding "+id, add(id), fault.BadRequest)
		}
		equal(t, "adding a member again", add(" "+strings.ToUpper(a.members[0].Connection)), "")
		s.Must(admin.Revoke(ctx, s.Operator(), admin.Revocation{ID: a.members[0].Connection}))
		equal(t, "replacing one that has ended", add(second.Connection), "")
		equal(t, "users", column(a.agent.Call("list_sites", nil).OK(), "items", "user"), []string{"alice", "erika"})

		g.Must(nil, admin.MoveHubMembers(ctx, g.Node, s.WP.URL, "https://z.example"))
		equal(t, "after a move", column(a.readAll(), "items", "reason"), []string{"", "site_unavailable"})
		g.Must(nil, admin.MoveHubMembers(ctx, g.Node, "https://z.example", ""))
		equal(t, "after an erasure", column(a.readAll(), "items", "site"), []string{a.sites[1].WP.URL})
	})
}
