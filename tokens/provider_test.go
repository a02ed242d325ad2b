package tokens

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func TestGroupsAreReadAsProvidersWriteThem(t *testing.T) {
	for _, row := range []struct{ claim, members, want string }{
		{"groups", `"groups":["Domain Users","/editors",7,null]`, "Domain Users|/editors"},
		{"groups", `"groups":"Site editors, London"`, "Site editors, London"},
		{"groups", `"_claim_names":{"groups":"src1"}`, ""},
		{"groups", `"groups":{"editors":true}`, ""},
		{"realm_access.roles", `"realm_access":{"roles":["editor"]}`, "editor"},
		{"realm_access.roles", `"realm_access":null`, ""},
		{"resource_access.blog.example.roles", `"resource_access":{"blog.example":{"roles":["editor"]}}`, "editor"},
		{"https://example.com/groups", `"https://example.com/groups":["a"]`, "a"},
	} {
		var claims map[string]jsontext.Value
		if err := json.Unmarshal([]byte("{"+row.members+"}"), &claims); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join((&JWTDoor{GroupsClaim: row.claim}).Assert(claims).Groups, "|"); got != row.want {
			t.Errorf("%s of {%s}: got %q, want %q", row.claim, row.members, got, row.want)
		}
	}
}

func TestTheOperatorSetsTheAdvertisedScopes(t *testing.T) {
	for want, door := range map[string]*JWTDoor{
		"wp:read wp:write":                 nil,
		"api://a/wp:read api://a/wp:write": {ScopePrefix: "api://a/"},
		"openid groups":                    {Scopes: []string{"openid", "groups"}, ScopePrefix: "api/"},
		"offline_access api/wp:write":      {Scopes: []string{"offline_access", "wp:write", "wp:publish"}, ScopePrefix: "api/"},
	} {
		for range 2 { // The door is shared, and must stay as it is.
			if got := strings.Join((&Doors{JWT: door}).AdvertisedScopes(policy.Read|policy.Write), " "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestAProxysHeaderYieldsOnlyToAnotherOpenDoor(t *testing.T) {
	own := []string{"Bearer wpmcp_0123", "bearer  eyJhbGciOiJIUzI1NiIsImtpZCI6IjEifQ.e30.x", "BASIC YTpi"}
	door := &JWTDoor{Header: "cf-access-jwt-assertion"}
	for _, sent := range append([]string{"", "Bearer oauth:the-proxys-own", "Bearer eyJhbGciOiJSUzI1NiJ9.e30.x"}, own...) {
		header, want := http.Header{"Authorization": {sent}, "Cf-Access-Jwt-Assertion": {" Bearer a.b.c"}}, "Bearer a.b.c"
		if got := (&Doors{JWT: door}).Authorization(header); got != want {
			t.Errorf("%q at closed doors: got %q", sent, got)
		}
		if slices.Contains(own, sent) {
			want = sent
		}
		if got := (&Doors{JWT: door, Token: true, OAuth: true, AppPassword: true}).Authorization(header); got != want {
			t.Errorf("%q at open doors: got %q", sent, got)
		}
		if got := (&Doors{JWT: &JWTDoor{}}).Authorization(header); got != sent {
			t.Errorf("%q with no header named: got %q", sent, got)
		}
	}
}

func TestTheClaimsThatASiteKeepsAreBounded(t *testing.T) {
	var b bearers
	for i := range 3000 {
		b.add(sha256.Sum256([]byte{byte(i), byte(i >> 8)}), &bearer{size: MaxJWT})
		b.add(sha256.Sum256([]byte{0, 0}), &bearer{size: MaxJWT})
	}
	if len(b.known) != maxBearerBytes/MaxJWT {
		t.Errorf("it keeps %d", len(b.known))
	}
	if b.sweep(time.Now()); b.size != 0 {
		t.Errorf("%d bytes are counted for nothing", b.size)
	}
}
