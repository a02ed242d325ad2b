package safe

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
)

func TestPanicsBecomeErrors(t *testing.T) {
	var group errgroup.Group
	group.Go(Task(func() error { panic("the cause") }))
	flight := <-new(singleflight.Group).DoChan("", Flight(func() (int, error) { panic("the cause") }))
	for _, err := range []error{group.Wait(), flight.Err} {
		if !errors.Is(err, ErrPanic) || !strings.Contains(err.Error(), "the cause") {
			t.Errorf("got %v, want a panic with its cause", err)
		}
	}
	// Unrecovered, these would end the test binary.
	var all sync.WaitGroup
	all.Add(1)
	Go(func() { defer all.Done(); panic("the cause") })
	all.Go(Func(func() { panic("the cause") }))
	runs := 0
	all.Go(Loop(func() {
		if runs++; runs == 1 {
			panic("the cause")
		}
	}))
	if all.Wait(); runs != 2 {
		t.Errorf("the worker ran %d times, want 2", runs)
	}
}
