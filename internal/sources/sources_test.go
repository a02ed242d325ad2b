package sources

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
)

func TestOffersGiveTiers(t *testing.T) {
	offers := Offers{
		{policy.Read, "*"}, {policy.PII, "shop/*"}, {policy.Dangerous, "*sql*"}, {policy.Read, "acme/sql-help"},
		{policy.Read, "notes/*"}, {policy.Write, "notes/*"},
	}
	for _, c := range []struct {
		name     string
		readOnly bool
		want     policy.Tiers
	}{
		{"acme/get", true, policy.Read},
		{"acme/set", false, 0},
		{"shop/get", true, policy.PII},
		{"shop/sql", true, policy.PII | policy.Dangerous},
		{"acme/sql-help", false, policy.Read},
		{"notes/get", true, policy.Read},
		{"notes/set", false, policy.Write},
	} {
		if got := offers.tiers(c.name, c.readOnly); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNamesAreShortDistinctAndStillGuarded(t *testing.T) {
	long := "acme/" + strings.Repeat("very-", 10)
	origins := []string{"acme/run-sql", "acme-run/sql", "get/post", "3d/sql", long + "a-sql", long + "b-sql"}
	var found []*offered
	for _, origin := range origins {
		found = append(found, &offered{origin: origin, source: "ability " + origin, name: origin, input: schema.Object()})
	}
	portable, taken := regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`), map[string]bool{"get_post": true}
	for i, c := range (&Cache{config: &Config{}}).name(builtin.Catalogue(), found) {
		if name := c.tool.Name; !portable.MatchString(name) || taken[name] || i == 0 && name != "acme_run_sql" {
			t.Errorf("%s is named %s", origins[i], name)
		}
		taken[c.tool.Name] = true
		if g, _ := (guard.Config{Kind: "sql", Tool: origins[i], Arguments: []string{"query"}}).Bind(); g.Withholds(Guarded(c.tool)) == "" {
			t.Errorf("%s lost its guard as %s", origins[i], c.tool.Name)
		}
	}
}

func TestGuardSeesEveryTypeOfAnArgument(t *testing.T) {
	input, err := schema.Repair(jsontext.Value(`{"properties":{"file":{"type":["object","string","array"],"properties":{"path":{"type":"string"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	g, err := guard.Config{Kind: "path", Access: "read", Tool: "read", Arguments: []string{"file.path"}}.Bind()
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{`{"path":"wp-config.php"}`, `"wp-config.php"`, `["wp-config.php"]`, `[{"path":"a"},{"path":"wp-config.php"}]`} {
		if !fault.Is(g.Check(guard.Tool{Name: "read", Input: input}, schema.Args{"file": jsontext.Value(file)}), fault.GuardPath) {
			t.Errorf("%s passed", file)
		}
	}
}

func TestRoutePatterns(t *testing.T) {
	pattern := parsePattern(`/my\-shop/v1/(?P<kind>(a|b)[\]()]?)/item-(?P<id>(?!0)\d+)/?`)
	for path, want := range map[string]bool{
		"/my-shop/v1/{kind}/item-{n}": true, "/My-Shop/v1/a/item-{id}": true,
		"/my-shop/v1/c/item-{id}": false, "/my-shop/v1/{kind}": false, "/my-shop/{v}/a/item-1": false,
	} {
		if _, fits := pattern.fit(path); fits != want {
			t.Errorf("%s: got %v", path, fits)
		}
	}
}
