package caddymcp

import (
	stdjson "encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
)

// validate loads a configuration as `caddy validate` does.
func validate(t *testing.T, adapted string) error {
	t.Helper()
	var config caddy.Config
	if err := stdjson.Unmarshal([]byte(adapted), &config); err != nil {
		t.Fatal(err)
	}
	config.Logging = &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": {BaseLog: caddy.BaseLog{Level: "ERROR"}}}}
	return caddy.Validate(&config)
}

func loadSites(t *testing.T, text string) error {
	t.Helper()
	adapted, err := adapt(text)
	if err != nil {
		return err
	}
	return validate(t, adapted)
}

const (
	acme    = "\nabilities {\nwrite acme/*\n}"
	anyTool = "\nserver /wp-json/acme/v1/mcp {\nwrite *\n}"
	named   = "\nserver /wp-json/acme/v1/mcp {\nprefix db\npii query_database\n}"
)

// Each is on the first line of its block.
var idleRestrictions = map[string]string{
	"deny `args.stauts == \"publish\"`":                         `did you mean "status"?`,
	"deny `args.stauts == \"publish\"`" + acme:                  `did you mean "status"?`,
	"deny `has(args.perPage)`":                                  `did you mean "per_page"?`,
	"deny `\"post_status\" in args`":                            `has the argument "post_status"`,
	"deny `args[\"Status\"] == \"publish\"`":                    `did you mean "status"?`,
	"deny `tool == \"create_post\" && args.per_page > 5`":       `has the argument "per_page"`,
	"deny `args.replace.old_txt == \"a\"`":                      `did you mean "replace.old_text"?`,
	"deny `args.status == \"published\"`":                       `did you mean "publish"?`,
	"deny `args.status in [\"draft\", \"Publish\"]`" + acme:     `did you mean "publish"?`,
	"deny `tool == \"get_post\" && args.id == \"7\"`":           `is never "7"`,
	"deny `args.confirm == \"true\"`":                           `is never "true"`,
	"deny `tool == \"list_posts\" && args.status == \"draft\"`": `is never "draft"`,
	"deny `tool == \"delete_posts\"`":                           `did you mean "delete_post"?`,
	"deny `tool.startsWith(\"remove_\")`":                       "matches no tool",
	"deny `tool.matches(\"^remove_\")`":                         `"remove_*" matches no tool`,
	"deny `matches(tool, \"^(get|list)_psot$\")`":               `"*_psot" matches no tool`,
	"deny `tool.startsWith(\"delete_*\")`":                      "with no *",
	"deny `\"Editor\" in roles`":                                `write "editor"`,
	"deny `\"admin\" in roles`":                                 `write "administrator"`,
	"deny `ip == \"10.0.0.0/8\"`":                               "containsIP",
	"deny `ip == \"2001:DB8::1\"`":                              `"2001:db8::1"`,
	"deny `user == \"{env.INTERN}\"`":                           "{$NAME}",
	"deny `now.getDayOfWeek() in [6, 7]`":                       "Sunday is 0",
	"tools except remove_*":                                     "matches no tool",
	"tools except remove_*" + acme:                              "matches no tool",
	"tools only get_*, lst_*":                                   "matches no tool",
	"tools except trash_posts" + anyTool:                        `did you mean "trash_post"?`,
	"tools except query_database" + named:                       "no tool named",
	"tools only ,":                                              "is empty",
	"auth ,":                                                    "is empty",
	"require_approval remove_*" + acme:                          "matches no tool",
	"require_approval publsh" + anyTool:                         `"publsh" is not a tier`,
	"guard sql run_sql query":                                   "no tool named",
	"guard sql run_sql query" + acme:                            "no tool named",
	"guard sql query_databse sql" + named:                       `did you mean "query_database"?`,
	"guard path upload_media filname":                           `did you mean "filename"?`,
	"guard sql * query":                                         `has the argument "query"`,
	"rate_limit site {site_cals} 1m":                            "did you mean {site_calls}?",
	"lockout ip 5 {vars.windw}":                                 "did you mean {http.vars.window}?",
	"max_changes {evn.CHANGES}":                                 "nothing defines",
	"url https://{http.request.hots}":                           "nothing defines",
	"rate_limit 120 1ms":                                        "like 10s or 1m",
	"trusted_ips 203.0.113.7/2":                                 "all of 192.0.0.0/2",
	"trusted_ips 2001:db8::1/12":                                "or 2001:db8::1 for",
	"trusted_ips static 203.0.113.7/2":                          "all of 192.0.0.0/2",
	"trusted_ips any 203.0.113.0/24":                            "remove either",
	"console 203.0.113.7/3":                                     "all of 192.0.0.0/3",
	"fetch_allow 10.1.2.3/8":                                    "all of 10.0.0.0/8",
	"lockdown {\nexcept 203.0.113.0/4\n}":                       "all of 192.0.0.0/4",
	"role write publish":                                        "is not a role",
	"role \"Shop manager\" write":                               "slug",
	"role editor author write":                                  "unknown tier",
	"role {site_calls} write":                                   "no placeholder",
}

const definitions = "map {host} {site_calls} {\ndefault 5\n}\nvars window 1m\n"

func TestARestrictionThatRestrictsNothingStopsTheLoad(t *testing.T) {
	for lines, fix := range idleRestrictions {
		for line, block := range map[int]string{4: "timeout 5s\n" + lines, 5: "timeout 5s\nprofile plan {\n" + lines + "\n}"} {
			_, err := adapt(":80 {\nwordpress_mcp {\n" + block + "\n}\n" + definitions + "}")
			if text := fmt.Sprint(err); !strings.Contains(text, fix) || !strings.Contains(text, fmt.Sprint("Caddyfile:", line)) {
				t.Errorf("%q gave %v, want line %d and %q", block, err, line, fix)
			}
		}
	}
	if _, err := readDirective("server /mcp2 {\nwrite publsh save_note\n}"); !strings.Contains(fmt.Sprint(err), "looks like the tier publish") {
		t.Errorf("a misspelt tier gave %v", err)
	}
}

func TestSoundRestrictionsLoad(t *testing.T) {
	for _, lines := range []string{
		"deny `args.per_page > 50 || args.status != \"draft\" || args.status == \"wc-shipped\" || args.title == \"\"`",
		"deny `args.meta.price > 5 || args.meta.kind == \"a\" || has(args.status) == false || args.id in [1, 2] || args.confirm == true`",
		"deny `tool != \"create_post\" && args.per_page > 5 || (tool == \"get_post\" || user == \"a\") && has(args.title)`",
		"deny `\"shop_manager\" in roles || roles.exists(r, r == \"admin\") || ip == \"\" || now.getDayOfWeek() in [0, 6]`",
		"deny `tool.matches(\"(?i)^DELETE_.+$\") || tool.matches(\"remove|trash\") || tool.matches(\"^get_posts?$\") && has(args.id) || tool.matches(\"\")`",
		"deny `args.query.contains(\"DROP\")`" + acme,
		"deny `tool == \"acme_save\" && args.stats == \"published\"`" + acme,
		"deny `tool == \"list_orders\" && has(args.status)`\nintegrations woocommerce",
		"tools except acme_remove_* *_sql\nguard sql acme/run-sql query" + acme,
		"tools except db_query_database\nguard sql query_database sql" + named,
		"tools except search_0a1b2c\nserver /a {\nread search\n}",
		"tools except get_posts set_*\nserver /a {\nwrite * get_posts\n}",
		"guard sql orders q\nroute orders read GET /wc/v3/orders",
		"guard sql acme_run_sql query\nprofile dev {" + acme + "\n}\nprofile plain",
		"rate_limit site {site_calls} {vars.window}\nurl https://{host}{re.blog.1}\ntrusted_ips {remote_host} {header.X-A} {labels.3} {client_ip}",
		"trusted_ips 203.0.113.7/24 10.0.0.0/8 0.0.0.0/0 2001:db8::1/64 private_ranges {env.WPMCP_TEST_UNSET}",
	} {
		if err := loadSites(t, ":80 {\nwordpress_mcp {\n"+lines+"\n}\n"+definitions+"}"); err != nil {
			t.Errorf("%q gave %v", lines, err)
		}
	}
}

func TestJSONIsCheckedAsTheCaddyfileIs(t *testing.T) {
	const gateway = `{"handler":"wordpress_mcp"`
	for handlers, fix := range map[string]string{
		gateway + `,"deny":[{"expression":"args.stauts == 'publish'"}]}`:                 `did you mean "status"?`,
		gateway + `,"profiles":{"a":{"tools_except":["remove_*"]}}}`:                     `profile a: tools except: "remove_*" matches no tool`,
		gateway + `,"guards":[{"kind":"sql","tool":"run_sql","arguments":["query"]}]}`:   "no tool named",
		gateway + `,"rate_limits":[{"count":"{site_cals}"}]}`:                            "nothing defines the placeholder {site_cals}",
		gateway + `,"rate_limits":[{"count":"{env.WPMCP_TEST_UNSET}"}]}`:                 "set the variable",
		gateway + `,"profiles":{"a":{}},"use_profile":"{plan}"}`:                         "nothing defines the placeholder {plan}",
		gateway + `,"trusted_ips":["203.0.113.7/2"]}`:                                    "all of 192.0.0.0/2",
		gateway + `,"trusted_ip_sources":[{"source":"static","ranges":["10.1.2.3/2"]}]}`: "all of 0.0.0.0/2",
		gateway + `,"tools_only":[]}`:                                                    "is empty",
		gateway + `,"oauth":{"only_clients":[]}}`:                                        "is empty",
		gateway + `},` + gateway + `,"require_approval":["publish"]}`:                    "join the two blocks",
	} {
		if err := validate(t, `{"apps":{"http":{"servers":{"a":{"listen":[":80"],"routes":[{"handle":[`+handlers+`]}]}}}}}`); !strings.Contains(fmt.Sprint(err), fix) {
			t.Errorf("%s gave %v, want %q", handlers, err, fix)
		}
	}
}

func TestADirectiveIsCheckedInItsPlace(t *testing.T) {
	const strict, limited, table = "wordpress_mcp {\nrequire_approval publish\n}\n", "wordpress_mcp {\nrate_limit {site_calls} 1m\n}\n", "map {host} {site_calls} {\ndefault 5\n}\n"
	site := func(host, lines string) string { return "http://" + host + " {\n" + lines + "}\n" }
	for text, want := range map[string]string{
		site("a", "wordpress_mcp\n"+strict):                                                 "another `path`, at Caddyfile:3",
		site("a", "wordpress_mcp\nhandle {\n"+strict+"}\n"):                                 "another `path`, at Caddyfile:4",
		site("a", "handle {\n"+strict+"}\nwordpress_mcp {\npath mcp/\n}\n"):                 "another `path`",
		site("a", "@x host a\nwordpress_mcp @x\nwordpress_mcp @x\n"):                        "another `path`",
		site("a", "wordpress_mcp {\nurl https://b\n}\n"+strict):                             "another `path`",
		site("a", table) + site("b", limited):                                               "nothing defines",
		site("a", limited+"handle {\n"+table+"}\n"):                                         "nothing defines",
		site("a", "handle /mcp* {\nwordpress_mcp {\nlockdown\n}\n}\n"):                      "`lockdown` closes nothing",
		site("a", "handle /mcp-news/* {\nwordpress_mcp {\nlockdown\n}\n}\n"):                "",
		site("a", "handle /blog/* {\nwordpress_mcp {\nlockdown\n}\n}\n"):                    "",
		site("a", "wordpress_mcp\n") + site("b", strict):                                    "",
		site("a", "wordpress_mcp {\npath /agents\n}\n"+strict):                              "",
		site("a", "wordpress_mcp {\nenabled off\n}\n"+strict):                               "",
		site("a", "wordpress_mcp {\nurl http://a/blog\n}\n"+strict):                         "",
		site("a", "@x remote_ip 10.0.0.0/8\n"+strict+"wordpress_mcp @x\n"):                  "",
		site("a", "handle /x/* {\nwordpress_mcp\n}\nhandle {\n"+strict+"}\n"):               "",
		site("a", table+"handle {\nroute {\n"+limited+"}\n}\n"):                             "",
		"&(table) {\n" + table + "}\n" + site("a", "route {\ninvoke table\n"+limited+"}\n"): "",
		"&(gate) {\n" + limited + "}\n" + site("a", table+"invoke gate\n"):                  "",
	} {
		if err := loadSites(t, text); want == "" && err != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestOnlyClientsClosesTheDoorsThatAuthDoesNotName(t *testing.T) {
	for auth, want := range map[string][3]bool{"": {true, false, false}, "auth oauth token": {true, true, false}} {
		h, err := readDirective(auth + "\noauth {\nonly_clients https://a.example/client\n}")
		if doors := h.base.Doors; err != nil || [3]bool{doors.OAuth, doors.Token, doors.AppPassword} != want {
			t.Errorf("%q gave %+v, %v", auth, doors, err)
		}
	}
}

func TestLockdownClosesAServersNamespace(t *testing.T) {
	const nobody, browser, everybody = "nobody", "a browser", "everybody"
	for _, row := range []struct{ server, route, openTo string }{
		{"/mcp/v1/http", "/mcp/v1/a-key", nobody},
		{"/mcp/v1/http", "/mcp/v1/public", everybody},
		{"/mcp/v1/http", "/mwai/v1/chat", everybody},
		{"/mcp/default-server", "/mcp/other-server", nobody},
		{"/acme/tools/v2/mcp", "/acme/tools/v2/sse", browser},
		{"/acme/tools/v2/mcp", "/acme/shop/v1/cart", everybody},
		{"/wp/v2/wpmcp/streamable", "/wp/v2/wpmcp", nobody},
		{"/wp/v2/wpmcp/streamable", "/wp/v2/posts", everybody},
	} {
		h, err := readDirective("server /wp-json" + row.server + "\nlockdown {\nopen /wp-json/mcp/v1/public\n}")
		if err != nil {
			t.Fatal(err)
		}
		for _, target := range []string{"/wp-json" + row.route, "/?rest_route=" + strings.ToUpper(row.route)} {
			r, got := httptest.NewRequest(http.MethodGet, target, http.NoBody), everybody
			if h.Lockdown.lock.Check(r, "") != "" {
				r.Header, got = http.Header{"Cookie": {"wordpress_logged_in_a=b"}, "X-Wp-Nonce": {"c"}}, browser
			}
			if h.Lockdown.lock.Check(r, "") != "" {
				got = nobody
			}
			if got != row.openTo {
				t.Errorf("with the server %s, %s is open to %s, want %s", row.server, target, got, row.openTo)
			}
		}
	}
}
