package integration

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestExplainNamesTheCheckThatDecides(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("allow write publish", "trusted_ips 192.0.2.0/24", "tools except list_themes")
	token := node.Token(site.Editor, "--tiers", "read,write")
	for _, row := range []struct {
		command string
		want    rig.Args
	}{
		{`get_post --args {"id":1}`, rig.Args{"allowed": true}},
		{`nonsense`, rig.Args{"allowed": false, "reason": "unknown_tool"}},
		{`list_themes`, rig.Args{"reason": "tool_not_offered"}},
		{`create_post --args {"title":"x"}`, rig.Args{"reason": "untrusted_address"}},
		{`create_post --ip 192.0.2.1 --tiers read`, rig.Args{"reason": "tier_not_granted"}},
		{`create_post --ip 192.0.2.1 --args {"titel":"x"}`, rig.Args{"reason": "bad_arguments"}},
		{`create_post --ip 192.0.2.1 --args {"title":"Rehearsed"} --connection ` + token.ID, rig.Args{"allowed": true}},
		{`trash_post --ip 192.0.2.1 --args {"id":1} --connection ` + token.ID, rig.Args{"reason": "tier_not_granted", "needs": []string{"write", "publish"}}},
	} {
		node.Wpmcp(append([]string{"explain", "--json"}, strings.Fields(row.command)...)...).JSON().Want(row.want)
	}
	rig.Equal(t, "posts", jobsTitled(site, "Rehearsed"), 0)
	rig.Contains(t, node.Wpmcp("explain", "list_users").Stdout, "refused", "does not allow the pii tier")
}

// Every tool is called with an argument that none has. One that is listed gets as far as its arguments; no other does.
func TestListingAndCallingAgree(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	all := node.Basic(site.Admin).Tools()
	random := rand.New(rand.NewPCG(3, 4))
	some := func(of ...string) string {
		return strings.Join(slices.DeleteFunc(of, func(string) bool { return random.IntN(3) == 0 }), ",")
	}
	for range 6 {
		node.Reload(rig.Config{Options: "rate_limit off\ntrusted_ips 127.0.0.1\nallow read," + some("pii", "write", "publish", "dangerous") +
			"\ntools except *_widget," + some("list_m*", "*_term", "search")})
		user := []rig.User{site.Admin, site.Editor, site.Contributor}[random.IntN(3)]
		token := node.Token(user, "--tiers", some("read", "pii", "write", "publish", "dangerous"), "--tools", some("*_post", "list_*", "*e*"))
		agent := node.Client().Bearer(token.Token).From([]string{"127.0.0.1", "127.0.0.1", "127.0.0.2"}[random.IntN(3)])
		listed := agent.Tools()
		for _, tool := range all {
			answer := agent.TryCall(tool, rig.Args{"no_such_argument": 1}).Expect(http.StatusOK)
			if reached := strings.Contains(answer.Body, "bad_arguments"); reached != slices.Contains(listed, tool) {
				t.Errorf("%s as %s: listed %v, but the call gave %s", tool, user.Role, !reached, answer.Body)
			}
		}
	}
}
