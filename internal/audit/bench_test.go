package audit

import (
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap/zapcore"
)

// BenchmarkWrite writes 8,000 records a second, and reports the processor time that each takes in all:
// its log line, storing and indexing. Redis's own time is not in it.
func BenchmarkWrite(b *testing.B) {
	const perTick, tick = 80, 10 * time.Millisecond
	for name, open := range stores {
		for _, count := range []int{1, 5000} {
			b.Run(fmt.Sprint(name, "/sites=", count), func(b *testing.B) {
				trail, r, sites := newTrail(b, open(b)), call(1), make([]string, count)
				trail.Configure(logTo(zapcore.AddSync(io.Discard)), 0, 0)
				for i := range sites {
					sites[i] = fmt.Sprintf("https://site%d.example", i)
				}
				pace, before := time.Tick(tick), processorTime()
				for i := range b.N {
					r.Site = sites[i%count]
					if trail.Write(r); i%perTick == perTick-1 {
						<-pace
					}
				}
				trail.Close()
				b.ReportMetric(float64(processorTime()-before)/float64(b.N), "ns/op")
			})
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkMillionRecords(b *testing.B) {
	const million = 1_000_000
	for name, open := range stores {
		b.Run(name, func(b *testing.B) {
			random, trail, start := rand.New(rand.NewPCG(1, 2)), newTrail(b, open(b)), time.Now().Add(-24*time.Hour)
			for id := range million {
				r := randomRecord(random, id, start.Add(time.Duration(id)*24*time.Hour/million))
				if r.Event = EventCall; id%20_000 == 0 {
					r.User = "rare"
				}
				if trail.Write(r); id%10_000 == 0 {
					trail.stash()
				}
			}
			trail.maintained()
			page := func(f Filter, want int) func() {
				return func() { equal(b, len(must(trail.List(ctx, Query{Site: site, Filter: f})).Records), want) }
			}
			for query, run := range map[string]func(){
				"newest":         page(Filter{}, 50),
				"oldest":         page(Filter{Until: start.Add(time.Minute)}, 50),
				"rare":           page(Filter{User: "rare"}, 50),
				"absent":         page(Filter{IP: "198.51.100.1"}, 0),
				"never together": page(Filter{User: "user0", Event: EventAdmin}, 0),
				"site's chart":   func() { equal(b, must(trail.Activity(ctx, site, "", 24)).LastCall.IsZero(), false) },
				"user's chart":   func() { equal(b, must(trail.Activity(ctx, site, "user9", 24)).LastCall.IsZero(), false) },
				"verify":         func() { equal(b, must(trail.Verify(ctx, site)).Records, million) },
			} {
				b.Run(query, func(b *testing.B) {
					for b.Loop() {
						run()
					}
				})
			}
		})
	}
}
