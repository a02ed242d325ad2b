package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

var owner = Owner{Site: "https://example.com", Caller: "a"}

func newRunner(t *testing.T) *Runner {
	t.Helper()
	s := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	keys := keyring.New(s)
	keys.SetSecrets("a secret for the tests of jobs")
	r := NewRunner(s, keys)
	t.Cleanup(func() {
		r.Close()
		_ = s.Close()
	})
	return r
}

func TestAJobWhoseNodeDiedFailsAndNeverRuns(t *testing.T) {
	r, ctx := newRunner(t), t.Context()
	long := time.Now().Add(-2 * lapse)
	if err := r.add(ctx, owner, &Job{ID: "orphan", State: Queued, Created: long, Alive: long}); err != nil {
		t.Fatal(err)
	}
	job, err := r.Get(ctx, owner, "orphan")
	if err != nil || job.State != Failed || !strings.Contains(job.Error, "Outcome unknown") {
		t.Fatalf("got %+v, %v", job, err)
	}
	// Its node was only frozen, and now gets to the job.
	if err := r.touch(ctx, owner, "orphan", true); !errors.Is(err, errCancelled) {
		t.Fatalf("the job may start after all: %v", err)
	}
}

func TestOnlyTheNewestJobsAreKept(t *testing.T) {
	r, ctx := newRunner(t), t.Context()
	var ids []string
	for range MaxKept + 1 {
		done := make(chan struct{})
		job, err := Start(ctx, r, owner, Work[int]{
			Run:     func(context.Context, func(context.Context) error) (int, bool, error) { return 7, false, nil },
			Allowed: func(context.Context) error { return nil },
			After:   func() { close(done) },
		})
		if err != nil {
			t.Fatal(err)
		}
		<-done
		ids = append(ids, job.ID)
	}
	if _, err := Result[int](ctx, r, owner, ids[0]); !errors.Is(err, ErrNoJob) {
		t.Errorf("the oldest job's result gave %v", err)
	}
	if result, err := Result[int](ctx, r, owner, ids[1]); result != 7 || err != nil {
		t.Errorf("the next gave %d, %v", result, err)
	}
}

func TestARefusedCredentialIsNotTriedAgain(t *testing.T) {
	r, done, tries := newRunner(t), make(chan struct{}), 0
	_, err := Start(t.Context(), r, owner, Work[int]{
		Run: func(ctx context.Context, _ func(context.Context) error) (int, bool, error) {
			<-ctx.Done()
			time.Sleep(beat + beat/2) // A change that was sent is awaited.
			return 7, false, nil
		},
		Allowed: func(context.Context) error {
			tries++
			return errors.New("the password was revoked")
		},
		After: func() { close(done) },
	})
	if err != nil {
		t.Fatal(err)
	}
	if <-done; tries != 1 {
		t.Errorf("it was tried %d times", tries)
	}
}
