package caddymcp

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

func describedAs(t *testing.T, options string) site.Policy {
	t.Helper()
	var h Handler
	if err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser("wordpress_mcp {\n" + options + "\n}")); err != nil {
		t.Fatal(err)
	}
	described, err := h.describe(caddy.NewReplacer())
	if err != nil {
		t.Fatal(err)
	}
	return described
}

func shownOf(described site.Policy) (lines []string) {
	for _, option := range slices.Sorted(maps.Keys(described)) {
		for _, value := range described[option] {
			lines = append(lines, option+": "+site.Shown(value))
		}
	}
	return lines
}

func TestPolicyIsDescribedValueByValue(t *testing.T) {
	t.Setenv("OFFICE", "192.0.2.0/24")
	got := shownOf(describedAs(t, "allow write,publish\ntrusted_ips {env.OFFICE}\ntrusted_ips static 198.51.100.0/24\nrate_limit site 5 1m\nlockdown {\nexcept 10.0.0.0/8\n}\nupstream http://10.0.0.1"))
	want := []string{
		"allow: write", "allow: publish", "lockdown: except 10.0.0.0/8", "lockdown: on", "rate_limits: count 5, per site, window 1m",
		"trusted_ip_sources: ranges 198.51.100.0/24, source static", "trusted_ips: 192.0.2.0/24",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if got := describedAs(t, ""); len(got) != 0 {
		t.Errorf("the defaults are described as %q", got)
	}
}

func TestPolicyShowsNoSecretAndNoticesEach(t *testing.T) {
	for _, options := range []string{
		"oauth {\nclient app {\nredirect_uris https://app.example/back\nsecret %s\n}\n}",
		"oauth {\nclient app {\nredirect_uris https://app.example/back\nsecret {env.SECRET} # %s\n}\n}",
		"server /wp-json/x/mcp {\nread *\nheader Authorization \"Bearer {env.SECRET} %s\"\n}",
		"route shop read GET /wc/v3/x {\nfixed consumer %s\n}",
		"jwt {\nissuer https://id.example\njwks https://id.example/keys?key=%s\n}",
		"jwt {\nissuer https://id.example\naudience {env.SECRET} # %s\n}",
	} {
		var described [2]site.Policy
		for i := range described {
			secret := fmt.Sprint("hush-hush-hush-hush-", i)
			t.Setenv("SECRET", secret)
			if described[i] = describedAs(t, fmt.Sprintf(options, secret)); strings.Contains(fmt.Sprint(shownOf(described[i])), "hush") {
				t.Errorf("%s\nshows %q", options, shownOf(described[i]))
			}
		}
		if maps.EqualFunc(described[0], described[1], slices.Equal) {
			t.Errorf("%s\nis the same with another secret", options)
		}
	}
	source := map[string]any{"source": "http", "url": "https://ranges.example/hush"}
	if got := site.Shown(valuesOf([]any{source}, "", true)[0]); got != "source http, url (hidden)" {
		t.Errorf("another module's options are shown as %q", got)
	}
}
