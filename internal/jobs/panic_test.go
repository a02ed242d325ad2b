package jobs

import (
	"context"
	"strings"
	"testing"
)

func TestAPanicFailsItsJobAlone(t *testing.T) {
	r := newRunner(t)
	// More than run at once, so that a place that a panic did not free would show.
	for range runningAtOnce + 1 {
		done := make(chan struct{})
		job, err := Start(t.Context(), r, owner, Work[string]{
			Run:     func(context.Context, func(context.Context) error) (string, bool, error) { panic("the cause") },
			Allowed: func(context.Context) error { return nil },
			After:   func() { close(done) },
		})
		if err != nil {
			t.Fatal(err)
		}
		<-done
		if got, err := r.Get(t.Context(), owner, job.ID); err != nil || got.State != Failed || !strings.Contains(got.Error, "the cause") {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
}
