// Package costtest fuzzes a parser for time and memory out of proportion to its input.
package costtest

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// An input of small bytes is past the size at which regexp changes to a slower engine.
	small, large = 32 << 10, 256 << 10
	// From small to large, a linear cost grows 8 times and a quadratic one 64 times.
	maxGrowth = 32
	// Costs under these say nothing.
	spareTime, spareBytes = 25 * time.Millisecond, 2 << 20
)

// raceDetector makes sync.Pool drop items at random, so that allocation says nothing. `make unit` runs the targets without it too.
var raceDetector bool

// Fuzz fails if work's processor time grows faster than its input, or if it allocates more than perByte
// bytes for each byte of input. The fuzzer varies shapes: in a shape, each part between « and » is
// repeated, or else the whole, and № in such a part counts the repeats.
func Fuzz(f *testing.F, perByte uint64, work func(input string), shapes ...string) {
	for _, shape := range shapes {
		f.Add(shape)
	}
	f.Fuzz(func(t *testing.T, shape string) {
		if raceDetector {
			work(expand(shape, small/32))
		} else if err := check(shape, perByte, work, threadTime); err != nil {
			t.Fatalf("%q: %v", shape, err)
		}
	})
}

// check measures again before it fails, since the collector or another goroutine can add to one measure.
func check(shape string, perByte uint64, work func(string), clock func() time.Duration) (err error) {
	less, more := expand(shape, small), expand(shape, large)
	for range 3 {
		base, _ := measure(less, work, clock)
		switch took, allocated := measure(more, work, clock); {
		case allocated > perByte*uint64(len(more))+spareBytes:
			err = fmt.Errorf("%d bytes allocated %d bytes, over %d for each", len(more), allocated, perByte)
		case took > maxGrowth*base+spareTime:
			err = fmt.Errorf("%d bytes took %v, but %d bytes took %v", len(less), base, len(more), took)
		default:
			return nil
		}
	}
	return err
}

// expand repeats a shape's parts until it has about size bytes.
func expand(shape string, size int) string {
	if !strings.Contains(shape, "«") {
		shape = "«" + shape
	}
	parts := strings.Split(shape, "«")
	var out strings.Builder
	out.WriteString(parts[0])
	for _, part := range parts[1:] {
		unit, fixed, _ := strings.Cut(part, "»")
		for n, end := 0, out.Len()+size/(len(parts)-1); unit != "" && out.Len() < end; n++ {
			out.WriteString(strings.ReplaceAll(unit, "№", strconv.Itoa(n)))
		}
		out.WriteString(fixed)
	}
	return out.String()
}

func measure(input string, work func(string), clock func() time.Duration) (took time.Duration, allocated uint64) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := clock()
	work(input)
	took = clock() - start
	runtime.ReadMemStats(&after)
	return took, after.TotalAlloc - before.TotalAlloc
}

// threadTime is the thread's processor time, which does not run while a loaded machine does other things.
func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}
