package tokens

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func parseClaims(t *testing.T, members string) (claims map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+members+"}"), &claims); err != nil {
		t.Fatal(err)
	}
	return claims
}

func TestEveryClaimThatNamesScopesIsACeiling(t *testing.T) {
	for members, want := range map[string]policy.Tiers{
		`"scope":"openid","groups":["staff","urn:wp:editors"],"name":"wp:read"`: policy.All,
		`"scope":"openid api/wp:read api/wp:write"`:                             policy.Read | policy.Write,
		`"scp":["api://2f0c/WP:Read"]`:                                          policy.Read,
		`"scope":"https://example.com/mcp/wp:misspelt"`:                         0,
		`"scopes":["mcp.wp:read"]`:                                              policy.Read,
		`"scope":"openid","roles":["wp:read"]`:                                  policy.Read,
		`"permissions":["wp:read","orders:write"]`:                              policy.Read,
		`"scope":"wp:read wp:write","permissions":["wp:read","wp:publish"]`:     policy.Read,
		`"https://example.com/roles":"wp:read,wp:pii"`:                          policy.Read | policy.PII,
		`"cognito:groups":["wp:read"]`:                                          policy.Read,
		`"resource_access":{"wordpress":{"roles":["wp:read"]}}`:                 policy.Read,
	} {
		if got := scopesOf(parseClaims(t, members)); got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestOnlyAccessTokensAreTaken(t *testing.T) {
	for _, c := range []struct {
		header, claims string
		want           bool
	}{
		{`"typ":"JWT"`, `"auth_time":1`, true},
		{`"typ":"at+jwt"`, `"scope":"openid"`, true},
		{``, `"token_use":"access"`, true},
		{``, `"typ":"Bearer","nonce":"n"`, true},
		{``, `"nonce":"n"`, false},
		{``, `"at_hash":"h","scope":"openid"`, false},
		{``, `"c_hash":"h"`, false},
		{``, `"token_use":"id"`, false},
		{``, `"typ":"ID"`, false},
		{``, `"typ":"Refresh","scope":"openid"`, false},
		{`"typ":"logout+jwt"`, ``, false},
		{``, `"events":{}`, false},
	} {
		if got := isAccessToken(parseClaims(t, c.header), parseClaims(t, c.claims)); got != c.want {
			t.Errorf("{%s} {%s}: got %v", c.header, c.claims, got)
		}
	}
}
