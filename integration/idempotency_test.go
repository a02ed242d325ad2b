package integration

import (
	"sync"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestAnIdempotencyKeyMakesARetrySafe(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")
	args := rig.Args{"title": "Once", "idempotency_key": "k1"}

	var racers sync.WaitGroup
	for range 5 {
		racers.Go(func() {
			if _, err := agent.Try(agent.CallRequest("create_post", args)); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	first := agent.Call("create_post", args)
	node.Restart()
	rig.Equal(t, "the result", agent.Call("create_post", args).String(), first.String())
	rig.Equal(t, "posts", jobsTitled(site, "Once"), 1)

	agent.CallError("create_post", rig.Args{"title": "Other", "idempotency_key": "k1"}, "idempotency_key", "other arguments")
	node.Basic(site.Editor).Call("create_post", args)
	rig.Equal(t, "posts", jobsTitled(site, "Once"), 2)

	// A refused call does not spend its key.
	agent.CallError("create_post", rig.Args{"title": "Later", "status": "publish", "idempotency_key": "k2"}, "publish")
	agent.Call("create_post", rig.Args{"title": "Later", "idempotency_key": "k2"})

	// Nor is a change with an unknown outcome sent again.
	site.SetPlugin("crash", `add_action('rest_after_insert_post', function () { echo '<html>'; exit; });`)
	lost := rig.Args{"title": "Lost", "idempotency_key": "k3"}
	agent.CallError("create_post", lost, "outcome is unknown")
	agent.CallError("create_post", lost, "not sent again")
	rig.Equal(t, "posts", jobsTitled(site, "Lost"), 1)
}
