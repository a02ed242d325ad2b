package jobs

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// runFor runs a job of user 7 whose result has size bytes, and calls meanwhile from inside it.
func runFor(t *testing.T, r *Runner, size int, meanwhile func()) (Job, error) {
	t.Helper()
	done := make(chan struct{})
	job, err := Start(store.WithOwner(t.Context(), "7"), r, owner, Work[string]{
		Run: func(context.Context, func(context.Context) error) (string, bool, error) {
			meanwhile()
			return strings.Repeat("x", size), false, nil
		},
		Allowed: func(context.Context) error { return nil },
		After:   func() { close(done) },
	})
	if err != nil {
		return job, err
	}
	<-done
	return r.Get(t.Context(), owner, job.ID)
}

func TestAJobEndsOnASiteThatHasFilledUp(t *testing.T) {
	r := newRunner(t)
	for size, kept := range map[int]bool{100: true, 100_000: false} {
		r.store.SetBudget(store.Budget{Bytes: store.DefaultBudget})
		job, err := runFor(t, r, size, func() { r.store.SetBudget(store.Budget{Bytes: 1}) })
		_, missing := Result[string](t.Context(), r, owner, job.ID)
		if err != nil || job.State != Completed || (missing == nil) != kept || strings.Contains(job.Error, "no room") == kept {
			t.Errorf("%d bytes: %+v, %v, %v", size, job, err, missing)
		}
	}
	if _, err := runFor(t, r, 1, func() { t.Error("a job ran with no room for it") }); !errors.Is(err, store.ErrFull) {
		t.Errorf("a new job: %v", err)
	}
}

func TestACredentialsResultsAreBounded(t *testing.T) {
	r := newRunner(t)
	var last Job
	for range 16 {
		var err error
		if last, err = runFor(t, r, MaxResult-1000, func() {}); err != nil {
			t.Fatal(err)
		}
	}
	usage, err := r.store.Usage(t.Context(), owner.Site)
	if err != nil || usage.Owner != "7" || usage.Largest != usage.Total || usage.Total < MaxResults || usage.Total > MaxResults+int64(last.Size)+1<<20 {
		t.Errorf("%+v, %v", usage, err)
	}
}
