// Command bench measures the built binary beside its baselines. `make bench` starts it.
//
// Each row alternates rounds of a baseline and of the gateway, and prints the median of their ratios.
// Authentication, the quota, policy and the audit trail stay on, and every answer is checked.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var (
	rowPatterns = flag.String("rows", "*", "comma-separated `patterns` of the rows to run, such as get_post,wp_*")
	growth      = flag.Bool("growth", false, "in place of the ratios, show how time and memory grow with ten times the input")
	rounds      = flag.Int("rounds", 0, "rounds of each side of a row (default 11, or 1 with -jobs)")
	roundLength = flag.Duration("time", time.Second, "length of a round")
	profileDir  = flag.String("profile", "", "save profiles of the gateway's CPU and allocations for each row in this `folder`, from an extra round")
)

// row is one comparison. Its servers are started by prepare, and stopped after it has been measured.
type row struct {
	name, baseline string
	// target is the least ratio that is good enough, or 0.
	target  float64
	prepare func(*bench) pair
}

// namedRow is any row that -rows can choose.
type namedRow struct {
	name    string
	measure func(*bench)
}

type pair struct {
	baseline, subject workload
	// node is the gateway that serves the subject.
	node *rig.Node
	// worth is how many of the baseline's requests one of the subject's does the work of. 0 means 1.
	worth float64
	// note holds the figures that are no ratios.
	note string
}

func main() {
	flag.Parse()
	if *rounds == 0 {
		*rounds = map[bool]int{false: 11, true: 1}[*wholeJobs]
	}
	rig.Main(func(_ context.Context, t rig.T) {
		if *rounds < 1 || *roundLength <= 0 {
			t.Fatalf("-rounds and -time must be above zero, and are %d and %s", *rounds, *roundLength)
		}
		if *wholeJobs {
			runJobs(t, choose(t, jobs, func(j job) string { return j.name }))
			return
		}
		if *growth {
			chosen, b := choose(t, scenes, func(s scene) string { return s.name }), newBench(t)
			fmt.Println(machine(b.site))
			for _, s := range chosen {
				b.grow(s)
			}
			return
		}
		var all []namedRow
		for _, r := range slices.Concat(gatewayRows, peerRows(), wordPressRows, fleetRows, hubRows) {
			all = append(all, namedRow{r.name, func(b *bench) { b.measure(r) }})
		}
		for _, r := range setRows {
			all = append(all, namedRow{r.name, r.measure})
		}
		all = append(all, siteRows...)
		rows := choose(t, all, func(r namedRow) string { return r.name })
		b := newBench(t)
		fmt.Printf("%s; medians of %d rounds of %s, in requests a second\n\n", machine(b.site), *rounds, *roundLength)
		fmt.Printf("%-15s %8s  %-31s %8s  %-22s %s\n", "row", "rate", "baseline", "rate", "ratio (least–most)", "target")
		for _, r := range rows {
			r.measure(b)
		}
	})
}

func machine(site *rig.Site) string {
	return fmt.Sprintf("%s/%s, %d cores, WordPress %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), site.Release)
}

func choose[Row namedRow | scene | job](t rig.T, all []Row, nameOf func(Row) string) []Row {
	var names []string
	for _, r := range all {
		names = append(names, nameOf(r))
	}
	chosen := map[string]bool{}
	for pattern := range strings.SplitSeq(*rowPatterns, ",") {
		found := false
		for _, name := range names {
			if matches, _ := path.Match(strings.ToLower(strings.TrimSpace(pattern)), name); matches {
				chosen[name], found = true, true
			}
		}
		if !found {
			t.Fatalf("no row matches %q; the rows are %s", pattern, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(all, func(r Row) bool { return !chosen[nameOf(r)] })
}

func (b *bench) measure(r row) {
	defer b.endRow()
	p := r.prepare(b)
	run := func(w workload, length time.Duration) float64 {
		rate, err := w.rate(length)
		if err != nil {
			b.t.Fatalf("%s: %v", r.name, err)
		}
		return rate
	}
	run(p.baseline, *roundLength/2)
	run(p.subject, *roundLength/2)

	baseline, subject, ratios := make([]float64, *rounds), make([]float64, *rounds), make([]float64, *rounds)
	for i := range *rounds {
		// Each side goes first in turn, so that a drift of the machine favours neither.
		if i%2 == 0 {
			baseline[i], subject[i] = run(p.baseline, *roundLength), run(p.subject, *roundLength)
		} else {
			subject[i], baseline[i] = run(p.subject, *roundLength), run(p.baseline, *roundLength)
		}
		ratios[i] = max(1, p.worth) * subject[i] / baseline[i]
	}
	printRow(r, median(subject), median(baseline), ratios)
	if p.note != "" {
		fmt.Printf("%-15s %s\n", "", p.note)
	}

	if *profileDir != "" && p.node != nil {
		const seconds = 5
		profile := make(chan string)
		go func() {
			profile <- p.node.AdminAPI(http.MethodGet, fmt.Sprint("/debug/pprof/profile?seconds=", seconds), nil).Expect(http.StatusOK).Body
		}()
		run(p.subject, seconds*time.Second)
		must(b.t, os.MkdirAll(*profileDir, 0o750))
		must(b.t, os.WriteFile(filepath.Join(*profileDir, r.name+".pprof"), []byte(<-profile), 0o600))
		allocations := p.node.AdminAPI(http.MethodGet, "/debug/pprof/allocs", nil).Expect(http.StatusOK).Body
		must(b.t, os.WriteFile(filepath.Join(*profileDir, r.name+".allocs.pprof"), []byte(allocations), 0o600))
	}
}

func printRow(r row, rate, baselineRate float64, ratios []float64) {
	ratio := median(ratios)
	fmt.Printf("%-15s %8.0f  %-31s %8.0f  %-22s %s\n", r.name, rate, r.baseline, baselineRate,
		fmt.Sprintf("%.2f (%.2f–%.2f)", ratio, slices.Min(ratios), slices.Max(ratios)), verdict(r.target, ratio >= r.target))
}

func verdict(target float64, met bool) string {
	switch {
	case target == 0:
		return ""
	case met:
		return fmt.Sprintf("%g met", target)
	}
	return fmt.Sprintf("%g MISSED", target)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
