package sources

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// suspected lists the tools that are withheld on a site with four abilities.
func suspected(offers Offers, incomplete bool, references ...Reference) string {
	config := &Config{Abilities: append(offers, Offer{policy.Write, "acme/*"}, Offer{policy.Write, "shop/*"}), References: references}
	found := findings{incomplete: incomplete}
	for name, argument := range map[string]string{"acme/run-sql": "query", "acme/remove-note": "note", "acme/ping": "host", "shop/refund": "order"} {
		input := jsontext.Value(`{"type":"object","additionalProperties":false,"properties":{"` + argument + `":{"type":"string"}}}`)
		found.addAbility(append(config.Abilities, Offer{policy.Write, "acme/run-sql"}), &ability{Name: name, Input: input}, nil)
	}
	found.see(&offered{name: "acme/not-offered", source: "ability acme/not-offered"})
	candidates := (&Cache{config: config}).name(builtin.Catalogue(), found.tools)
	return strings.Join(slices.Sorted(maps.Keys(config.findSuspects(&found, candidates))), " ")
}

func TestARestrictionThatMissesWithholdsWhatItMayHaveMeant(t *testing.T) {
	const allOfAcme = "acme_ping acme_remove_note acme_run_sql"
	tool := func(pattern string) policy.Patterns { return policy.Patterns{pattern} }
	for _, row := range []struct {
		reference Reference
		want      string
	}{
		{Reference{Tools: tool("acme_remove_*")}, ""},
		{Reference{Tools: tool("acme_not_offered")}, ""},
		{Reference{Tools: tool("acme_remve_*")}, "acme_remove_note"},
		{Reference{Tools: tool("acme_run_sqll")}, "acme_run_sql"},
		{Reference{Tools: tool("acme_delete_*")}, allOfAcme},
		{Reference{Tools: tool("acme_delete_*"), Harmless: true}, ""},
		{Reference{Tools: tool("other_profiles_tool")}, ""},
		{Reference{Tools: tool("acme_database"), Argument: "query", Guard: true}, "acme_run_sql"},
		{Reference{Tools: tool("acme_r*"), Argument: "sql", Guard: true}, "acme_remove_note acme_run_sql"},
		{Reference{Argument: "query"}, ""},
		{Reference{Argument: "meta.price"}, ""},
		{Reference{Argument: "qurey"}, "acme_run_sql"},
		{Reference{Tools: tool("acme_*"), Argument: "statement"}, allOfAcme},
		{Reference{Argument: "order", Tools: tool("shop_*"), Value: jsontext.Value("7")}, "shop_refund"},
	} {
		if got := suspected(nil, false, row.reference); got != row.want {
			t.Errorf("%+v withholds %q, want %q", row.reference, got, row.want)
		}
	}
	if got := suspected(nil, true, Reference{Tools: tool("acme_delete_*")}, Reference{Tools: tool("acme_pnig")}); got != "acme_ping" {
		t.Errorf("while a source is down, %q is withheld", got)
	}
	if got := suspected(Offers{{policy.Write, "acme/wipe"}}, false, Reference{Tools: tool("acme_wipe")}); got != "" {
		t.Errorf("a tool that is named in full and absent withholds %q", got)
	}
	if got := suspected(Offers{{policy.Dangerous, "acme/remove-notes"}}, false); got != "acme_remove_note" {
		t.Errorf("a misspelt ability under a higher tier withholds %q", got)
	}
}

func TestAMisspeltFixedArgumentWithholdsItsRoute(t *testing.T) {
	for name, withheld := range map[string]bool{"stauts": true, "status": false, "source": false} {
		route := Route{Fixed: schema.Args{name: schema.Quote("draft")}}
		if why := route.misfixed(jsontext.Value(`{"status":{},"title":{}}`)); (why != "") != withheld {
			t.Errorf("fixed %s gave %q", name, why)
		}
	}
}
