package caddymcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func TestAProvidersOptionsAreReadAsTyped(t *testing.T) {
	h, err := readDirective("jwt {\nissuer https://id.example\nheader X-Jwt:\nscopes \"openid email\", WP:Read\nscope_prefix api://a/\n" +
		"group \"Site Editors\" Write, publish\nself_link no\n}")
	if err != nil {
		t.Fatal(err)
	}
	door := h.base.Doors.JWT
	got := fmt.Sprintln(door.Header, h.base.Doors.AdvertisedScopes(policy.All), door.GroupsClaim, door.Groups.For([]string{"site editors"}), door.SelfLink)
	if want := "X-Jwt [openid email api://a/wp:read] groups read, write, publish false\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMistakeInAProvidersOptionsGivesTheFix(t *testing.T) {
	for mistake, fix := range map[string]string{
		"header \"X Jwt\"":        "no header's name",
		"header {header.X}":       "no header's name",
		"scopes wp:wrte":          "names no tier",
		"scopes {scopes}":         "is not a scope",
		"scopes `a\"b`":           "is not a scope",
		"scope_prefix api://2f0c": "must end in",
		"scope_prefix api/wp:":    "goes before wp:read",
		"groups_claim roles":      "caps nobody",
		"group editors":           "<group> <tier>",
		"group Site Editors pii":  "the tiers are",
		"self_link maybe":         "on or off",
	} {
		if _, err := readDirective("jwt {\nissuer https://id.example\n" + mistake + "\n}"); !strings.Contains(fmt.Sprint(err), fix) {
			t.Errorf("%q gave %v, want %q", mistake, err, fix)
		}
	}
}

func TestARuleOnClaimsNeedsAProvider(t *testing.T) {
	const rule, jwt = "deny `claims.department == 'sales'`\n", "jwt {\nissuer https://id.example\n}\n"
	for lines, loads := range map[string]bool{
		rule: false, rule + jwt: true, rule + "profile a {\n" + jwt + "}": true, "deny `user == 'claims'`": true,
	} {
		_, err := adapt(":80 {\nwordpress_mcp {\n" + lines + "\n}\n}")
		if text := fmt.Sprint(err); loads != (err == nil) || !loads && (!strings.Contains(text, "add a `jwt` block") || !strings.Contains(text, "Caddyfile:3")) {
			t.Errorf("%q gave %v", lines, err)
		}
	}
}
