package main

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const (
	// spareResident is how far resident memory may pass the budget.
	spareResident = 300_000_000
	// overtime is how long the last calls of a load may take.
	overtime = 90 * time.Second
)

// A load is clients that each repeat one request.
type load struct {
	name    string
	clients int
	// outcomes are those that the request may have: ok, or a reason.
	outcomes string
	// prepare returns the request. It is given a credential of its own.
	prepare func(s *scene, agent rig.Client) (request func() (outcome string))
}

// scene is one node that serves a site under load, and a neighbour that must not notice.
type scene struct {
	t               rig.T
	site, neighbour *rig.Site
	node            *rig.Node
	budget          int
	collector       string // the address of a log collector that never reads
}

// runLoads runs each of the chosen loads alone, and then all at once.
func runLoads(t rig.T, chosen string, length time.Duration, budget int) {
	pattern, err := regexp.Compile(chosen)
	if err != nil {
		t.Fatalf("-loads: %v", err)
	}
	s := &scene{t: t, budget: budget, collector: stalledCollector(t)}
	s.site = rig.NewSite(t, rig.Host("loaded.localhost"), rig.Plugin("forget-uploads", forgetUploads))
	s.neighbour = rig.NewSite(t, rig.Host("neighbour.localhost"), rig.Port(s.site.Port))
	fmt.Printf("memory %d MiB, so resident memory may reach %d MB\n", budget>>20, (budget+spareResident)/1e6)
	for _, l := range loads {
		if pattern.MatchString(l.name) {
			s.run(l.name, length, l)
		}
	}
	if pattern.MatchString("all") {
		s.run("all", length, loads...)
	}
}

// start gives each load a new process, whose peak is its own.
func (s *scene) start() {
	if s.node != nil {
		s.node.Restart()
		return
	}
	block := func(site *rig.Site) string {
		return fmt.Sprintf("%s {\nwordpress_mcp {\nallow write\ntrusted_ips 127.0.0.1\nrate_limit off\nfetch_allow 127.0.0.1\n}\n%s\n}\n", site.Address(), site.Block())
	}
	s.node = s.site.Serve(rig.Config{
		Global: fmt.Sprintf("log collector {\noutput net %s\ninclude wordpress_mcp.audit\n}", s.collector),
		App:    fmt.Sprint("memory ", s.budget), File: block(s.site) + block(s.neighbour),
	})
}

func (s *scene) run(name string, length time.Duration, mix ...load) {
	s.start()
	requests := make([]func() string, len(mix))
	for i, l := range mix {
		requests[i] = l.prepare(s, s.node.As(s.site.Editor, "read", "write"))
	}
	bystander := s.bystander()
	end := time.Now().Add(length)
	var clients sync.WaitGroup
	var mu sync.Mutex
	counts := map[string]int{}
	for i, l := range mix {
		for range l.clients {
			clients.Go(func() {
				for time.Now().Before(end) {
					outcome := requests[i]()
					if !slices.Contains(strings.Fields(l.outcomes), outcome) {
						s.t.Fatalf("%s: a request of %s ended as %s", name, l.name, outcome)
					}
					mu.Lock()
					counts[outcome]++
					mu.Unlock()
					if outcome != "ok" {
						time.Sleep(100 * time.Millisecond)
					}
				}
			})
		}
	}
	stop := s.watch(name, end.Add(overtime))
	over := make(chan struct{})
	go func() {
		clients.Wait()
		close(over)
	}()
	slowest := repeatUntil(over, bystander)
	stop()
	if len(mix) == 1 && strings.HasPrefix(mix[0].outcomes, "ok") && counts["ok"] == 0 {
		s.t.Fatalf("%s: no request succeeded: %v", name, counts)
	}
	fmt.Printf("%-16s peak %4d MB, slowest bystander %4.1f s;", name, s.node.PeakBytes()/1e6, slowest.Seconds())
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf(" %d %s", counts[outcome], outcome)
	}
	fmt.Println()
}

// bystander returns what must work under any load: the site's own page, and the neighbour's calls, a large one too.
func (s *scene) bystander() func() {
	agent := s.node.Client().On(s.neighbour.URL).Bearer(s.node.Token(s.neighbour.Editor, "--site", s.neighbour.URL).Token)
	large := rig.Args{"id": addDraft(s.neighbour, paragraph, s.budget/512)}
	return func() {
		s.node.Client().Get("/").Expect(http.StatusOK)
		agent.Call("get_post", post).Want(post)
		agent.Call("get_post", large).Want(large)
	}
}

// repeatUntil returns the longest time that act took.
func repeatUntil(over <-chan struct{}, act func()) (slowest time.Duration) {
	for {
		began := time.Now()
		act()
		slowest = max(slowest, time.Since(began))
		select {
		case <-over:
			return slowest
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// watch ends the soak, and so the node, as soon as it passes its cap on memory or time.
func (s *scene) watch(name string, deadline time.Time) (stop func()) {
	over := make(chan struct{})
	check := func() {
		if peak := s.node.PeakBytes(); peak > s.budget+spareResident {
			s.t.Fatalf("%s: resident memory reached %d MB", name, peak/1e6)
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s: calls still ran %s after the load's end", name, overtime)
		}
	}
	var watching sync.WaitGroup
	watching.Go(func() { repeatUntil(over, check) })
	return func() {
		close(over)
		watching.Wait()
		check()
	}
}
