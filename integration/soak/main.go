// Command soak runs hostile loads, and then mixed traffic with reloads, against the built binary. It fails if an answer
// is wrong, if memory passes its bound, or if goroutines, descriptors or memory pile up. `make soak` starts it.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

const (
	// The first phase fills caches and pools. Each later one must end no larger than that did.
	phases  = 5
	workers = 4

	// The pool of connections to Redis may still grow. A leak grows by far more: a phase has dozens of reloads.
	spareGoroutines  = 10
	spareDescriptors = 20
	spareBytes       = 4 << 20
)

func main() {
	length := flag.Duration("time", 10*time.Minute, "how long the mixed traffic runs in all; 0 leaves it out")
	chosen := flag.String("loads", ".", "a regular expression for the names of the hostile loads to run")
	loadLength := flag.Duration("load-time", 20*time.Second, "how long each hostile load runs; 0 leaves them out")
	budget := flag.Int("memory", 512, "the gateway's `memory` under those loads, in MiB")
	flag.Parse()
	rig.Main(func(_ context.Context, t rig.T) {
		if *loadLength > 0 {
			runLoads(t, *chosen, *loadLength, *budget<<20)
		}
		if *length == 0 {
			return
		}
		stores := map[string]string{"embedded": "", "redis": "secret a-secret-for-the-soak-alone\nstore redis " + redistest.Start(t).URL}
		var runs sync.WaitGroup
		for name, app := range stores {
			s := newSoak(t, name, app)
			runs.Go(func() { s.run(*length) })
		}
		runs.Wait()
		fmt.Println("Nothing leaked.")
	})
}

// soak is one node under traffic.
type soak struct {
	t      rig.T
	name   string
	site   *rig.Site
	node   *rig.Node
	config rig.Config
	agent  rig.Client

	steps, reloads atomic.Int64
}

func newSoak(t rig.T, name, app string) *soak {
	s := &soak{t: t, name: name, site: rig.NewSite(t, rig.Benchmark)}
	s.config = rig.Config{App: app, Options: "allow write\ntrusted_ips 127.0.0.1\nrate_limit 100000000 1m"}
	s.node = s.site.Serve(s.config)
	s.agent = s.node.As(s.site.Editor, "read", "write").AcrossReloads()
	return s
}

type usage struct{ goroutines, descriptors, bytes int }

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %.1f MB live", u.goroutines, u.descriptors, float64(u.bytes)/1e6)
}

func (s *soak) run(length time.Duration) {
	var first usage
	for phase := 1; phase <= phases; phase++ {
		s.load(time.Now().Add(length / phases))
		now := s.atRest()
		fmt.Printf("%-8s phase %d: %d steps and %d reloads so far; at rest %s\n", s.name, phase, s.steps.Load(), s.reloads.Load(), now)
		if phase == 1 {
			first = now
		} else if now.goroutines > first.goroutines+spareGoroutines || now.descriptors > first.descriptors+spareDescriptors || now.bytes > first.bytes+spareBytes {
			s.t.Fatalf("with the %s store, the node grew from %s to %s", s.name, first, now)
		}
	}
}

// atRest measures once the gateway's idle workers, which linger for ten seconds, have left.
func (s *soak) atRest() usage {
	time.Sleep(12 * time.Second)
	return usage{s.node.Goroutines(), s.node.Descriptors(), s.node.LiveBytes()}
}

func (s *soak) load(end time.Time) {
	var busy sync.WaitGroup
	for range workers {
		busy.Go(func() {
			for time.Now().Before(end) {
				step := s.steps.Add(1)
				mix[step%int64(len(mix))](s, step)
			}
		})
	}
	for time.Now().Before(end) {
		config := s.config
		config.Options += fmt.Sprint("\ninstructions reload ", s.reloads.Add(1))
		s.node.Reload(config)

		token := s.node.Token(s.site.Author)
		s.agent.Bearer(token.Token).Tools()
		s.node.Wpmcp("connection", "revoke", token.ID).OK()
		s.agent.Bearer(token.Token).RPC("ping", nil).Expect(http.StatusUnauthorized)
		time.Sleep(time.Second)
	}
	busy.Wait()
}

var post = rig.Args{"id": 1}

// mix is the traffic. Each step checks its answers.
var mix = []func(s *soak, step int64){
	func(s *soak, _ int64) { s.agent.Call("get_post", post).Want(post) },
	func(s *soak, _ int64) { s.agent.Speaking(rig.Modern).Call("list_posts", nil) },
	func(s *soak, _ int64) { s.agent.Speaking(rig.Modern).Tools() },
	func(s *soak, _ int64) {
		s.agent.Basic(s.site.Admin.Login, s.site.Admin.AppPassword).Call("site_info", nil)
	},
	func(s *soak, step int64) {
		id := s.agent.Call("create_post", rig.Args{"title": fmt.Sprint("Draft ", step), "idempotency_key": fmt.Sprint("key-", step)}).Int("id")
		s.agent.Call("update_post", rig.Args{"id": id, "title": "Renamed"})
	},
	func(s *soak, _ int64) {
		s.agent.CallError("create_post", rig.Args{"title": "x", "status": "publish"}, "publish")
	},
	func(s *soak, _ int64) { s.agent.CallError("get_post", rig.Args{"id": "first"}, "id") },
	func(s *soak, _ int64) { s.agent.Post("{").Expect(http.StatusBadRequest) },
	func(s *soak, _ int64) { s.agent.Header("Authorization").Get("/mcp").Expect(http.StatusUnauthorized) },
	func(s *soak, _ int64) { s.agent.Header("Authorization").Get("/robots.txt").Expect(http.StatusOK) },
	func(s *soak, step int64) {
		stranger := s.agent.From(fmt.Sprint("127.0.0.", 2+step%200))
		rig.Contains(s.t, stranger.Bearer(fmt.Sprint("wpmcp_", step)).RPC("ping", nil).Body, `"error"`)
		rig.Contains(s.t, stranger.Basic("erika", "wrong").RPC("ping", nil).Body, `"error"`)
	},
	func(s *soak, _ int64) {
		// A client that hangs up while WordPress works. Whether its answer came in time does not matter.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Millisecond)
		defer cancel()
		_, _ = s.agent.Try(s.agent.CallRequest("get_post", post).WithContext(ctx))
	},
}
