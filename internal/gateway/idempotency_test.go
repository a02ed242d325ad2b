package gateway_test

import (
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var keyed = args{"title": "News", "idempotency_key": "k"}

func TestAKeyReplaysTheFirstResultForADay(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write")
		first := agent.Call("create_post", keyed).OK()
		agent.Call("create_post", args{"title": "Other news", "idempotency_key": "k"}).Fails("bad_arguments")
		agent.From(gatewaytest.Cafe).Call("create_post", keyed).Fails("untrusted_address")
		time.Sleep(24*time.Hour - time.Second)
		equal(t, "the replay", agent.Call("create_post", keyed).Body, first.Body)
		equal(t, "posts", len(g.WP.Posts()), 1)

		g.Token(g.WP.Editor, "write").Call("create_post", keyed).OK()
		time.Sleep(time.Second)
		agent.Call("create_post", keyed).OK()
		equal(t, "posts, with another credential's and the next day's", len(g.WP.Posts()), 3)
	})
}

func TestARetryWaitsForTheFirstCall(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, release := g.Token(g.WP.Editor, "write"), g.WP.Hold(createPost)
		defer release()
		leaving, hangUp := agent.Leaving()
		first := leaving.Start("create_post", keyed)
		hangUp()
		retry := agent.Start("create_post", keyed)
		release()
		equal(t, "the retry's post", retry().OK().Int("id"), first().Int("id"))
		equal(t, "posts", len(g.WP.Posts()), 1)
	})
}

func TestAChangeWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write")
		g.WP.LoseAnswer(createPost)
		agent.Call("create_post", keyed).Fails("wordpress_unreachable")
		agent.Call("create_post", keyed).Fails("outcome_unknown")
		equal(t, "posts", len(g.WP.Posts()), 1)
	})
}

func TestACallThatChangedNothingKeepsItsKey(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "write")
		g.WP.Refuse(createPost, 403, "rest_cannot_create")
		agent.Call("create_post", keyed).Fails("wordpress_refused")
		requireApproval(g, policy.Write)
		approve(t, g, agent.Call("create_post", keyed))
		made := agent.Call("create_post", keyed).OK().Int("id")
		equal(t, "the replay, which needs no approval", agent.Call("create_post", keyed).OK().Int("id"), made)
		equal(t, "posts", len(g.WP.Posts()), 1)
	})
}
