package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// scene times what users do with an input of a tenth of its size, and then of the whole.
type scene struct {
	name, unit string
	size       int
	// stage starts a node with an input of the size.
	stage func(b *bench, size int) (*rig.Node, []step)
}

// step is one act of a user's. It checks its answer, and can be repeated.
type step struct {
	name string
	run  func()
}

// cost is the median time of a step, and the mean of what the gateway spent on it.
type cost struct{ milliseconds, processor, megabytes float64 }

func (b *bench) grow(s scene) {
	fmt.Printf("\n%-46s %-21s %-21s %s\n", fmt.Sprintf("%s: %d → %d %s", s.name, s.size/10, s.size, s.unit),
		"ms in all", "ms of gateway CPU", "MB allocated")
	var small []cost
	for _, size := range []int{s.size / 10, s.size} {
		node, steps := s.stage(b, size)
		for i, st := range steps {
			c := costOf(node, st)
			if size < s.size {
				small = append(small, c)
				continue
			}
			fmt.Printf("  %-44s %-21s %-21s %s\n", st.name,
				change(small[i].milliseconds, c.milliseconds), change(small[i].processor, c.processor), change(small[i].megabytes, c.megabytes))
		}
		b.endRow()
	}
}

// costOf repeats a step once to warm up, and then for a round's length, but at most 50 times: OAuth limits refreshes.
func costOf(node *rig.Node, st step) cost {
	st.run()
	allocated, processor := node.AllocatedBytes(), node.ProcessorTime()
	var times []float64
	for end := time.Now().Add(*roundLength); len(times) < 50 && time.Now().Before(end); {
		start := time.Now()
		st.run()
		times = append(times, time.Since(start).Seconds()*1000)
	}
	runs := float64(len(times))
	return cost{median(times), (node.ProcessorTime() - processor).Seconds() * 1000 / runs, float64(node.AllocatedBytes()-allocated) / 1e6 / runs}
}

func change(small, large float64) string { return figure(small) + " → " + figure(large) }

func figure(value float64) string {
	decimals := 0
	if value < 10 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
