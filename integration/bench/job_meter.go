package main

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var (
	wholeJobs = flag.Bool("jobs", false, "in place of the ratios, run whole jobs through MCP, beside plain REST one item at a time")
	startUps  = flag.String("start-up", "0,80ms", "with -jobs: comma-separated `delays` of each PHP request, which stand for plugins")
	showPHP   = flag.Bool("requests", false, "with -jobs: list the PHP requests of each job")
)

// job is a task that a person gives an agent. Both ways of doing it start from what reset leaves, and must pass check.
type job struct {
	name          string
	reset         func(*jobSite)
	byMCP, byREST func(*jobSite)
	check         func(*jobSite)
	// The targets: the most that the job may cost, and how many times faster than REST it must be. 0 is none.
	most  expense
	ratio float64
}

// expense is what one way of doing a job took. Its bytes are those of the bodies of requests and answers.
type expense struct {
	calls, sent, received, requests int
	seconds                         float64
}

// jobSite is a site of 2,000 posts with a gateway, and counts what passes its clients.
type jobSite struct {
	*rig.Site

	t            rig.T
	node         *rig.Node
	agent, plain rig.Client
	posts        []int
	spent        expense
	// What a job leaves for its check, and what a reset leaves for its job.
	found      []string
	connection string
}

func runJobs(t rig.T, jobs []job) {
	var delays []time.Duration
	for text := range strings.SplitSeq(*startUps, ",") {
		delay, err := time.ParseDuration(strings.TrimSpace(text))
		must(t, err)
		delays = append(delays, delay)
	}
	s := newJobSite(t)
	fmt.Printf("%s; %d posts; medians of %d rounds\n", machine(s.Site), len(s.posts), *rounds)
	for _, delay := range delays {
		fmt.Printf("\nEach PHP request starts with a delay of %s\n", delay)
		fmt.Printf("%-20s %6s %8s %8s %6s %8s  %-18s %s\n", "job", "calls", "KB sent", "KB back", "PHP", "seconds", "ratio", "targets")
		for _, j := range jobs {
			var byMCP, byREST []expense
			var ratios []float64
			for range *rounds {
				subject, baseline := s.run(j, j.byMCP, delay, *showPHP), s.run(j, j.byREST, delay, false)
				byMCP, byREST, ratios = append(byMCP, subject), append(byREST, baseline), append(ratios, baseline.seconds/subject.seconds)
			}
			spent, ratio := typical(byMCP), median(ratios)
			fmt.Printf("%s  %-18s %s\n", spent.row(j.name), fmt.Sprintf("%.1f (%.1f–%.1f)", ratio, slices.Min(ratios), slices.Max(ratios)), j.verdicts(spent, ratio))
			fmt.Println(typical(byREST).row("  plain REST"))
		}
	}
}

// run leaves out of its count what a gateway in use has long learnt, such as who the caller is and the site's types.
func (s *jobSite) run(j job, way func(*jobSite), delay time.Duration, show bool) expense {
	s.SetPlugin("start-up", "")
	s.found = nil
	j.reset(s)
	s.agent.Call("site_info", nil)
	s.SetPlugin("start-up", fmt.Sprintf("usleep(%d);", delay.Microseconds()))
	s.spent = expense{}
	requests := s.During(func() {
		began := time.Now()
		way(s)
		s.spent.seconds = time.Since(began).Seconds()
	})
	spent := s.spent
	if spent.requests = len(requests); show {
		for _, request := range requests {
			fmt.Printf("    %6.3f s  %s %.100s\n", request.Began-requests[0].Began, request.Method, request.URI)
		}
	}
	j.check(s)
	return spent
}

// typical is the cost of the round whose time is the median.
func typical(rounds []expense) expense {
	slices.SortFunc(rounds, func(a, b expense) int { return int((a.seconds - b.seconds) * 1e6) })
	return rounds[len(rounds)/2]
}

func (c expense) row(name string) string {
	return fmt.Sprintf("%-20s %6d %8.1f %8.1f %6d %8.2f", name, c.calls, float64(c.sent)/1000, float64(c.received)/1000, c.requests, c.seconds)
}

func (j job) verdicts(spent expense, ratio float64) string {
	var all []string
	judge := func(what string, target float64, met bool) {
		if target != 0 {
			all = append(all, what+" "+verdict(target, met))
		}
	}
	judge("calls", float64(j.most.calls), spent.calls <= j.most.calls)
	judge("KB", float64(j.most.received)/1000, spent.sent+spent.received <= j.most.received)
	judge("PHP", float64(j.most.requests), spent.requests <= j.most.requests)
	judge("ratio", j.ratio, ratio >= j.ratio)
	return strings.Join(all, ", ")
}

func (s *jobSite) count(client rig.Client, request *http.Request) rig.Response {
	response := client.Do(request)
	s.spent.calls, s.spent.sent, s.spent.received = s.spent.calls+1, s.spent.sent+int(request.ContentLength), s.spent.received+len(response.Body)
	return response
}

// call makes a call that must succeed, and follows the job that it may leave the rest to.
func (s *jobSite) call(tool string, arguments rig.Args) rig.JSON {
	return rig.Follow(s.t, tool, arguments, func(tool string, arguments rig.Args) rig.JSON {
		text, isError := s.count(s.agent, s.agent.CallRequest(tool, arguments)).ToolResult()
		if isError {
			s.t.Fatalf("%s failed: %s", tool, text)
		}
		return rig.ParseJSON(s.t, text)
	})
}

// applySet stages a set and applies it.
func (s *jobSite) applySet(staging rig.Args) {
	staging["title"] = "A job"
	s.call("apply_changes", rig.Args{"set_id": s.call("stage_changes", staging).Str("set_id")})
}

// rest asks a route of core's, with its default fields. A body makes it a POST.
func (s *jobSite) rest(body any, route string, args ...any) rig.JSON {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	response := s.count(s.plain, rig.NewRequest(s.t, method, s.URL+"/wp-json/wp/v2"+fmt.Sprintf(route, args...), body))
	if response.Status/100 != 2 {
		s.t.Fatalf("%s %s answered %d: %.300s", method, route, response.Status, response.Body)
	}
	return response.JSON()
}
