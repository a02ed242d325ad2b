package caddymcp

import (
	"fmt"
	"strings"
	"testing"

	// The examples name these.
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy/fastcgi"
	_ "github.com/caddyserver/caddy/v2/modules/logging"
	_ "github.com/caddyserver/caddy/v2/modules/metrics"

	"github.com/caddywpmcp/caddy-wpmcp/internal/simulate"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

func tryCases(tb testing.TB, caddyfile, cases string) (simulate.Report, error) {
	tb.Helper()
	adapted, err := adapt(caddyfile)
	if err != nil {
		tb.Fatal(err)
	}
	file, err := simulate.Read([]byte(cases))
	if err != nil {
		tb.Fatal(err)
	}
	return Simulate(tb.Context(), []byte(adapted), file)
}

// wantDifferences requires that just these cases differ, each given as "name: how it ends".
func wantDifferences(tb testing.TB, caddyfile, cases string, want ...string) {
	tb.Helper()
	report, err := tryCases(tb, caddyfile, cases)
	var got []string
	for _, d := range report.Differences {
		got = append(got, strings.TrimSpace(d.Name+": "+d.Got.Outcome+" "+string(d.Got.Reason)))
	}
	if err != nil || report.Cases == 0 || fmt.Sprint(got) != fmt.Sprint(want) {
		tb.Errorf("got %+v, %v; want the differences %q", report, err, want)
	}
}

func example(tb testing.TB, name string) string { return read(tb, "../../caddyfile-examples/"+name) }

func TestTheLockedDownExampleMeetsItsCasesAndALooserOneDoesNot(t *testing.T) {
	config, cases := example(t, "locked-down.caddyfile"), example(t, "locked-down.cases.yaml")
	wantDifferences(t, config, cases)
	wantDifferences(t, strings.Replace(config, "require_approval publish", "", 1), cases,
		"A person approves publishing: allowed", "A person approves an edit of a live page: allowed")
	wantDifferences(t, strings.Replace(config, "203.0.113.0/24", "any", 1), cases, "Drafts are not written from elsewhere: allowed")
}

const allowsAll = "example.com {\nwordpress_mcp {\nallow pii write publish dangerous\ntrusted_ips any\n%s\n}\n}"

func TestEveryToolCanBeTried(t *testing.T) {
	cases := read(t, "every-tool.cases.yaml")
	for _, tool := range builtin.Catalogue().All() {
		if !strings.Contains(cases, "{tool: "+tool.Name+",") && !strings.Contains(cases, "{tool: "+tool.Name+"}") {
			t.Errorf("testdata/every-tool.cases.yaml has no case for %s", tool.Name)
		}
	}
	wantDifferences(t, fmt.Sprintf(allowsAll, ""), cases, "save_widget: unknown", "update_styles: unknown")
}

func TestASlipInACaseIsNotTakenForARefusal(t *testing.T) {
	wantDifferences(t, fmt.Sprintf(allowsAll, ""), `
defaults: {expect: refused}
cases:
  - {tool: delete_posts}
  - {tool: delete_post, args: {idd: 7}}
  - {tool: delete_post, args: {id: 7}, reason: tier_not_allowed}
  - {tool: trash_post, args: {id: 7}, expect: allowed, needs: write}
`, "delete_posts: failed unknown_tool", "delete_post: failed bad_arguments", "delete_post: refused not_confirmed", "trash_post: allowed")
}

func TestCasesMeetRolesRulesAndDoors(t *testing.T) {
	wantDifferences(t, fmt.Sprintf(allowsAll, `auth token oauth jwt
		role editor write publish
		role shop_manager write
		deny "user == 'intern' && 'publish' in tiers"
		deny "now.getDayOfWeek('Europe/Berlin') == 0 || claims.contractor == true"
		oauth {
			only_clients https://good.example/client
			client desk {
				redirect_uris http://localhost/back
				secret {env.WPMCP_TEST_UNSET}
			}
		}
		jwt {
			issuer https://id.example
			group newsroom write publish
		}`), `
defaults: {roles: editor, tool: create_post, args: {title: A, status: publish}, time: 2026-03-30 12:00, expect: refused}
cases:
  - {expect: allowed}
  - {roles: administrator, reason: tier_capped}
  - {roles: shop_manager, capabilities: edit_posts, reason: tier_capped}
  - {roles: [author, editor], expect: allowed}
  - {user: intern, reason: denied_by_rule}
  - {time: 2026-03-28T23:30:00Z, reason: denied_by_rule}
  - {tools: list_*, reason: tool_not_granted}
  - {door: app_password, reason: door_closed}
  - {door: oauth, client: Any, reason: unauthorized_client}
  - {door: oauth, client: "https://good.example/client", expect: allowed}
  - {door: oauth, client: desk, expect: allowed}
  - {door: jwt, claims: {groups: [newsroom]}, expect: allowed}
  - {door: jwt, claims: {groups: [sales]}, reason: tier_capped}
  - {door: jwt, claims: {groups: [newsroom], scope: "wp:read"}, reason: tier_not_granted}
  - {door: jwt, claims: {groups: [newsroom], contractor: true}, reason: denied_by_rule}
`)
}

func TestCasesFindTheirSiteAsRequestsDo(t *testing.T) {
	const write = "defaults: {tool: create_post, args: {title: A}, ip: 203.0.113.7, expect: allowed}\ncases:\n"
	const fleet = `*.example.com {
		tls /no/such.crt /no/such.key
		map {host} {plan} {on} {
			gold.example.com gold true
			gone.example.com - false
			default "" true
		}
		wordpress_mcp {
			enabled {on}
			use_profile {plan}
			upstream https://origin.example {
				ca_file /no/such.pem
			}
			profile gold {
				allow write
				trusted_ips any
			}
		}
	}
	other.example {
		@office client_ip 203.0.113.0/24
		wordpress_mcp @office {
			allow write
			trusted_ips any
		}
		wordpress_mcp
		wordpress_mcp {
			path /agents
			tools only get_post
		}
	}`
	wantDifferences(t, fleet, write+`
- {site: gold.example.com}
- {site: "https://GOLD.example.com/mcp/"}
- {name: basic, site: basic.example.com}
- {site: other.example}
- {name: outside, site: other.example, ip: 198.51.100.1}
- {name: second path, site: other.example/agents}
`, "basic: refused tool_not_offered", "outside: refused tool_not_offered", "second path: refused tool_not_offered")
	for site, want := range map[string]string{"name: any": "line 3: the configuration names no single site", "site: gone.example.com": "not enabled", "site: a.test": "line 3: no wordpress_mcp directive"} {
		if _, err := tryCases(t, fleet, write+"- "+site); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", site, err, want)
		}
	}
	wantDifferences(t, example(t, "fleet.caddyfile"), write+"- site: a.example.com\n- site: b.example.com", "create_post: refused tool_not_offered")
	wantDifferences(t, example(t, "multisite-subdirectories.caddyfile"), write+"- site: example.com/shop\n- site: example.com")
}

func TestCasesOfPluginsToolsMeetTheirTiersAndGuards(t *testing.T) {
	wantDifferences(t, fmt.Sprintf(allowsAll, `abilities {
			read acme/*
			write acme/*
		}
		route shop_note write POST /shop/v1/orders/{id}/notes
		server /wp-json/db/v1/mcp {
			header X-Key {env.WPMCP_TEST_UNSET}
			prefix db
			pii query
		}
		guard sql query sql {
			read_only
		}
		tools except acme_wipe_stok
		deny "tool == 'shop_note' && args.public == true"`), `
plugin_tools:
  - {name: acme/ping, read_only: true}
  - {name: acme/save-note, args: {text: string}}
  - {name: acme/wipe-stock}
  - {name: shop_note, args: {public: boolean}}
  - {name: query, server: /wp-json/db/v1/mcp, args: {sql: {type: string, maxLength: 99}}}
cases:
  - {tool: acme_ping, tiers: read, expect: allowed}
  - {tool: acme_save_note, args: {text: A}, tiers: read, expect: refused, reason: tier_not_granted}
  - {tool: acme_wipe_stock, expect: failed, reason: unknown_tool}
  - {tool: shop_note, args: {id: 7}, expect: allowed}
  - {tool: shop_note, args: {id: 7, public: true}, expect: refused, reason: denied_by_rule}
  - {tool: db_query, args: {sql: SELECT 1}, expect: allowed, needs: pii}
  - {tool: db_query, args: {sql: DROP TABLE wp_posts}, expect: refused, reason: guard_sql}
  - {tool: db_query, args: {sql: SELECT 1}, roles: editor, expect: refused, reason: missing_capability}
`)
}

// BenchmarkThousandCases is the whole command but for the start of the process.
func BenchmarkThousandCases(b *testing.B) {
	config := example(b, "locked-down.caddyfile")
	head, cases, _ := strings.Cut(example(b, "locked-down.cases.yaml"), "cases:\n")
	text := head + "cases:\n" + strings.Repeat(cases, 1000/strings.Count(cases, "- name:")+1)
	for b.Loop() {
		wantDifferences(b, config, text)
	}
}
