package caddymcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// optionsOf gives, as JSON, the options that the profile "plan" comes to, or else the directive's own.
func optionsOf(t *testing.T, lines string) string {
	t.Helper()
	h, err := readDirective(lines)
	if err != nil {
		t.Fatalf("%q: %v", lines, err)
	}
	own, ownErr := h.asProfile()
	merged, mergeErr := h.Profiles["plan"].over(own)
	options, err := merged.asProfile()
	text, _ := json.Marshal(options, json.Deterministic(true))
	if ownErr != nil || mergeErr != nil || err != nil {
		t.Fatal(ownErr, mergeErr, err)
	}
	return string(text)
}

func TestAProfileIsTheDirectiveWithItsOptionsInPlace(t *testing.T) {
	const jwt, rule, other = "jwt {\nissuer https://id.example\n}\n", "deny `user == 'a'`\n", "deny `user == 'b'`\n"
	for _, row := range []struct{ own, profile, want string }{
		{"privacy strict\ntimeout 5s", "", "privacy strict\ntimeout 5s"},
		{"privacy strict\ntimeout 5s", "Privacy off", "privacy off\ntimeout 5s"},
		{"allow write\nallow pii\ntrusted_ips any", "allow publish", "allow publish\ntrusted_ips any"},
		{"trusted_ips static 10.0.0.0/8", "trusted_ips 192.0.2.1", "trusted_ips 192.0.2.1"},
		{"allow write\ntrusted_ips any", "trusted_ips", "allow write\ntrusted_ips"},
		{"tools except trash_post", "tools only get_* trash_*", "tools except trash_post\ntools only get_* trash_*"},
		{"tools except trash_post", "tools EXCEPT search", "tools except search"},
		{"lockout ip 1 1m\nlockout user 2 1m", "lockout ip off", "lockout ip off\nlockout user 2 1m"},
		{"rate_limit 1 1m\nrate_limit site 2 1m", "rate_limit 3 1m", "rate_limit 3 1m"},
		{"lockdown {\nexcept 10.0.0.0/8\n}\npin_tools", "lockdown off\npin_tools off", ""},
		{"require_approval publish\ntools except search\n" + rule, "unset require_approval, Tools deny", ""},
		{jwt + "oauth {\nmax_age 1h\n}", "auth token", "auth token"},
		{jwt + "oauth {\nmax_age 1h\n}", "auth JWT, token", "auth JWT, token\n" + jwt},
		{"role author write", "role editor publish", "role editor publish"},
		{"instructions A\ninstructions B", "instructions C", "instructions C"},
	} {
		profile := "profile Plan {\n" + row.profile + "\n}\nprofile other {\nmax_changes 1\n}\n"
		for _, lines := range []string{row.own + "\n" + profile, profile + "use_profile {plan}\n" + row.own} {
			if got, want := optionsOf(t, lines), optionsOf(t, row.want); got != want {
				t.Errorf("%q:\n got %s\nwant %s", lines, got, want)
			}
		}
	}
	if got, want := optionsOf(t, rule+"profile plan {\n"+other+"}"), optionsOf(t, rule+other); got != want {
		t.Errorf("rules do not add up:\n got %s\nwant %s", got, want)
	}
}

func TestAMistakeInAProfileGivesItsLineAndTheFix(t *testing.T) {
	for _, row := range []struct {
		lines string
		line  int
		fix   string
	}{
		{"profile a {\nprivacy loud\n}", 2, "strict"},
		{"profile a {\nalow write\n}", 2, "the options here are"},
		{"profile a {\ntimeout 1s\nallow write\n}", 3, "profile a: `allow` needs `trusted_ips`"},
		{"profile a {\nprivacy off\nprivacy mask\n}", 3, "given twice"},
		{"profile a {\nrequire_approval publish\n}\nauth app_password", 4, "profile a: `require_approval` does not go with"},
		{"profile a {\nprofile b {\n}\n}", 2, "cannot stand in a profile"},
		{"profile a {\nuse_profile a\n}", 2, "cannot stand in a profile"},
		{"profile a {\nunset approvl\n}", 2, "names of options"},
		{"profile a\nprofile A", 2, "given twice"},
		{"profile {plan}", 1, "a name is"},
		{"profile gold\nuse_profile glod", 2, "the profiles are gold"},
		{"use_profile {plan}", 1, "there are no profiles"},
	} {
		_, err := adapt(":80 {\nwordpress_mcp {\n" + row.lines + "\n}\n}")
		if text := fmt.Sprint(err); !strings.Contains(text, row.fix) || !strings.Contains(text, fmt.Sprint("Caddyfile:", row.line+2)) {
			t.Errorf("%q gave %v, want line %d and %q", row.lines, err, row.line+2, row.fix)
		}
	}
}

func TestProfilesMayComeFromSnippets(t *testing.T) {
	got, err := adapt("(strict) {\nprivacy strict\n}\n(plans) {\nprofile a {\nimport strict\ntimeout 1s\n}\n}\n" +
		":80 {\n@ours host a.example\nwordpress_mcp @ours {\ntimeout 2s\nimport plans\nconcurrency 3\nuse_profile a\n}\n}")
	if want := `"profiles":{"a":{"privacy":"strict","timeout":"1s"}}`; err != nil || !strings.Contains(strings.Join(strings.Fields(got), ""), want) {
		t.Errorf("got %s, %v", got, err)
	}
}
