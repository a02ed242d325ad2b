package gateway_test

import "testing"

func TestAPingWithNoCacheAsksWordPressNow(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor)
		tester := agent
		tester.Header = map[string][]string{"Cache-Control": {"no-cache"}}
		tester.Ping().OK()
		g.WP.RevokePasswords(g.WP.Editor)
		asked := g.WP.Count(whoAmI)
		agent.Ping().OK()
		tester.RPC("tools/list", nil).OK()
		equal(t, "checks", g.WP.Count(whoAmI), asked)
		tester.Ping().Refused(401, "suspended")
	})
}
