package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestStrangersStartNoPHP(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	app, stranger := oauthRegistered(t, node), node.Client()
	var callbacks []string
	const rounds = 20
	reached := site.During(func() {
		for range rounds {
			callbacks = []string{
				oauthQuery(t, stranger.Get("/mcp/console/sign-in")).Get("success_url"),
				oauthQuery(t, app.answer(app.ask(nil), "approve", "read")).Get("success_url"),
			}
			for _, path := range append([]string{
				"/mcp", "/mcp/console", "/mcp/console/activity", "/mcp/console/signed-in?password=p", "/mcp/oauth/signed-in?password=p", "/mcp/oauth/authorize",
				"/mcp/oauth/token", "/mcp/oauth/register", "/mcp/oauth/revoke", "/.well-known/mcp.json", "/.well-known/oauth-protected-resource",
				"/.well-known/oauth-authorization-server", "/.well-known/openid-configuration",
			}, callbacks...) {
				stranger.Get(path)
				stranger.Send("POST", path, "")
			}
		}
	})
	if len(reached) > 2 { // A slow machine may see the minute pass.
		t.Errorf("%d requests reached PHP: %v", len(reached), reached)
	}

	statuses := map[int]int{}
	reached = site.During(func() {
		for i := range rounds {
			statuses[app.visit(callbacks[1]+"&"+url.Values{"user_login": {"alice"}, "password": {fmt.Sprint(i)}}.Encode()).Status]++
		}
	})
	rig.Equal(t, "answers to made-up returns", statuses, map[int]int{http.StatusBadRequest: 10, http.StatusTooManyRequests: 10})
	rig.Equal(t, "those that reached PHP", len(reached), 10)
	node.Basic(site.Editor).Call("get_post", rig.Args{"id": 1})
	node.Wpmcp("unlock", "--ip", "127.0.0.1").OK()
	app.works(app.connect(site.Editor))
}

func TestPeopleSignInDuringAFlood(t *testing.T) {
	t.Parallel()
	// In turn, the flood's 280 checks would take far longer than anybody may wait.
	site := rig.NewSite(t, rig.Plugin("slow", `<?php if (str_starts_with($_SERVER['REMOTE_ADDR'] ?? '', '127.0.1.')) usleep(300000);`))
	node := site.Gateway()
	app := oauthRegistered(t, node)
	var (
		flood    sync.WaitGroup
		over     atomic.Bool
		answered atomic.Int32
	)
	for i := range 14 * 20 {
		flooder := node.Client().From(fmt.Sprint("127.0.1.", 1+i%14))
		flood.Go(func() {
			for try := 0; try < 20 && !over.Load(); try++ {
				guess := flooder.Basic(fmt.Sprint("user", i, "-", try), "wrong")
				_, _ = guess.Try(guess.Request("ping", nil))
				answered.Add(1)
			}
		})
	}
	defer flood.Wait()
	defer node.Kill()
	defer over.Store(true)
	rig.Eventually(t, "the flood", func() bool { return answered.Load() >= 4 })

	node.Basic(site.Author).Call("get_post", rig.Args{"id": 1})
	consoleSignIn(t, node, site.Admin)
	app.works(app.connect(site.Editor))
}
