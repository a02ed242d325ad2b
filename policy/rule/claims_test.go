package rule

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestRulesReadClaimsAsTheyReadArguments(t *testing.T) {
	signedIn := call
	signedIn.Claims = map[string]jsontext.Value{
		"amr": []byte(`["pwd","mfa"]`), "title": []byte(`"Editor"`), "realm_access": []byte(`{"roles":["staff"]}`), "https://example.com/tier": []byte(`2`),
	}
	// Each holds with those claims, and is false for a caller who has none.
	for _, expression := range []string{
		`"mfa" in claims.amr`, `claims.title == "Editor" && args.title != "Editor"`, `claims.realm_access.roles.exists(r, r == "staff")`,
		`claims["https://example.com/tier"] > 1`, `has(claims.amr) && !has(claims.id)`, `claims.title.startsWith("Ed")`, `size(claims) == 4`,
	} {
		for want, facts := range map[bool]Facts{true: signedIn, false: call} {
			if got, err := mustCompile(t, expression).Matches(NewInput(facts)); got != want || err != nil {
				t.Errorf("%s: got %v, %v, want %v", expression, got, err, want)
			}
		}
	}
}
