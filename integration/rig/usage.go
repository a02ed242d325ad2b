package rig

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

// LiveBytes is the node's heap after a garbage collection, with its goroutines' stacks.
func (n *Node) LiveBytes() int {
	n.t.Helper()
	// The first collection only marks pooled buffers as unused.
	n.profile("heap?gc=1&debug=1")
	heap := n.profile("heap?gc=1&debug=1")
	return n.figure(heap, "# HeapAlloc = ") + n.figure(heap, "# Stack = ")
}

// PeakBytes is the most resident memory that the node has had since it started. It needs Linux.
func (n *Node) PeakBytes() int {
	n.t.Helper()
	return n.figure(readFile(fmt.Sprintf("/proc/%d/status", n.PID())), "VmHWM:") << 10
}

// AllocatedBytes is all that the node has allocated since it started.
func (n *Node) AllocatedBytes() int {
	n.t.Helper()
	return n.AdminAPI(http.MethodGet, "/debug/vars", nil).Expect(http.StatusOK).JSON().Int("memstats.TotalAlloc")
}

// ProcessorTime is all that the node has used, to a hundredth of a second. It needs Linux.
func (n *Node) ProcessorTime() time.Duration {
	n.t.Helper()
	var user, system int64 // in ticks
	_, stat, _ := strings.Cut(readFile(fmt.Sprintf("/proc/%d/stat", n.PID())), ") ")
	_, err := fmt.Sscan(strings.Join(strings.Fields(stat)[11:], " "), &user, &system)
	check(n.t, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}

// Goroutines counts the node's.
func (n *Node) Goroutines() int {
	n.t.Helper()
	return n.figure(n.profile("goroutine?debug=1"), "goroutine profile: total ")
}

// Descriptors counts the node's open files and sockets. It needs Linux.
func (n *Node) Descriptors() int {
	n.t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID()))
	check(n.t, err)
	return len(open)
}

func (n *Node) profile(name string) string {
	n.t.Helper()
	return n.AdminAPI(http.MethodGet, "/debug/pprof/"+name, nil).Expect(http.StatusOK).Body
}

func (n *Node) figure(profile, label string) (value int) {
	n.t.Helper()
	_, rest, _ := strings.Cut(profile, label)
	if _, err := fmt.Sscan(rest, &value); err != nil {
		n.t.Fatalf("the profile has no %q: %v", label, err)
	}
	return value
}
