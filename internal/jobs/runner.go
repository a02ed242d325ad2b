package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Runner runs one node's jobs.
type Runner struct {
	store store.Store
	keys  *keyring.Ring

	stopping context.Context //nolint:containedctx // It spans the runner's life, not a request's.
	stop     context.CancelCauseFunc
	working  sync.WaitGroup

	mu     sync.Mutex
	queues map[Owner]*queue
}

type queue struct {
	running chan struct{}
	jobs    int
}

// NewRunner makes a runner.
func NewRunner(s store.Store, keys *keyring.Ring) *Runner {
	r := &Runner{store: s, keys: keys, queues: map[Owner]*queue{}}
	r.stopping, r.stop = context.WithCancelCause(context.Background())
	return r
}

// Close cancels the jobs, and waits a little for them to say so. One that does not is later found to have lapsed.
func (r *Runner) Close() {
	r.stop(errors.New("the node shut down"))
	idle := make(chan struct{})
	safe.Go(func() {
		r.working.Wait()
		close(idle)
	})
	select {
	case <-idle:
	case <-time.After(5 * time.Second):
	}
}

// Work is what a job does. Its result is a T.
type Work[T any] struct {
	Tool string
	// Run makes the call. It calls wanted before it changes anything. An error means that there is no result.
	Run func(ctx context.Context, wanted func(context.Context) error) (result T, failed bool, err error)
	// Allowed is asked now and then while the job lives. An error stops it.
	Allowed func(ctx context.Context) error
	// Dropped is called in place of Run, for a job that was stopped before it began.
	Dropped func()
	// After is called last.
	After func()
}

var errCancelled = fmt.Errorf("the job was cancelled: %w", context.Canceled)

// Start stores a job and runs it. If it fails, nothing of work is called.
func Start[T any](ctx context.Context, r *Runner, o Owner, work Work[T]) (Job, error) {
	now := time.Now().UTC()
	job := Job{ID: strings.ToLower(rand.Text()), Tool: work.Tool, State: Queued, Created: now, Alive: now}
	if err := r.add(ctx, o, &job); err != nil {
		return Job{}, err
	}
	r.working.Add(1)
	safe.Go(func() {
		defer work.After()
		defer r.working.Done()
		run(store.WithOwner(r.stopping, store.Owner(ctx)), r, o, job.ID, work)
	})
	return job, nil
}

func run[T any](ctx context.Context, r *Runner, o Owner, id string, work Work[T]) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	over := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(safe.Func(func() {
		// With nothing to watch for a pause or a revocation, the job must not go on.
		if err := safe.Do(func() error { r.keepAlive(o, id, over, work.Allowed, cancel); return nil }); err != nil {
			cancel(err)
		}
	}))
	defer beating.Wait()
	defer close(over)

	wanted := func(ctx context.Context) error { return r.touch(ctx, o, id, true) }
	var result T
	var failed bool
	leave, err := r.takeTurn(ctx, o)
	if err == nil {
		err = wanted(ctx)
	}
	if err == nil {
		err = safe.Do(func() (err error) { result, failed, err = work.Run(ctx, wanted); return err })
	} else {
		work.Dropped()
	}
	leave()
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, context.Canceled) {
		err = cause
	}
	end(context.WithoutCancel(ctx), r, o, id, result, failed, err)
}

// takeTurn waits until fewer than runningAtOnce of the owner's jobs run here. leave must follow in any case.
func (r *Runner) takeTurn(ctx context.Context, o Owner) (leave func(), err error) {
	r.mu.Lock()
	q := r.queues[o]
	if q == nil {
		q = &queue{running: make(chan struct{}, runningAtOnce)}
		r.queues[o] = q
	}
	q.jobs++
	r.mu.Unlock()
	select {
	case q.running <- struct{}{}:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return func() {
		if err == nil {
			<-q.running
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if q.jobs--; q.jobs == 0 {
			delete(r.queues, o)
		}
	}, err
}

// touch marks the job as alive, and fails if it is no longer wanted.
func (r *Runner) touch(ctx context.Context, o Owner, id string, start bool) error {
	job, err := r.update(ctx, o, id, func(j *Job) {
		j.Alive = time.Now().UTC()
		if start && j.State == Queued {
			j.State = Running
		}
	})
	if errors.Is(err, ErrNoJob) || err == nil && (job.Cancel || job.Done()) {
		return errCancelled
	}
	return err
}

// keepAlive beats until the job is over, also after it was stopped: a change that was sent is still awaited.
func (r *Runner) keepAlive(o Owner, id string, over <-chan struct{}, allowed func(context.Context) error, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for stopped := false; ; {
		select {
		case <-over:
			return
		case <-ticker.C:
		}
		err := r.touch(r.stopping, o, id, false)
		// Asking on would count a revoked password as one wrong guess after another.
		if err == nil && !stopped {
			err = allowed(r.stopping)
		}
		if err != nil && !errors.Is(err, store.ErrUnavailable) {
			stop(err)
			stopped = true
		}
	}
}

// end stores the outcome. It outlasts a short outage of the store; after a long one the job has lapsed.
func end[T any](ctx context.Context, r *Runner, o Owner, id string, result T, failed bool, cause error) {
	state, message := Completed, ""
	switch {
	case errors.Is(cause, errCancelled):
		state, message = Cancelled, "The job was cancelled before it changed anything."
	case cause != nil:
		state, message = Failed, "The job was stopped: "+cause.Error()
	case failed:
		state = Failed
	}
	save := func() (err error) {
		size := 0
		if cause == nil {
			if size, message, err = keepResult(ctx, r, o, id, result); err != nil {
				return err
			}
		}
		_, err = r.update(ctx, o, id, func(j *Job) {
			if j.State != Cancelled {
				j.State, j.Error, j.Size, j.Finished = state, message, size, time.Now().UTC()
			}
		})
		return err
	}
	for began := time.Now(); errors.Is(save(), store.ErrUnavailable) && time.Since(began) < lapse && r.stopping.Err() == nil; {
		time.Sleep(beat)
	}
}

// keepResult returns the size of what it stored, or else words for why there is no result.
func keepResult[T any](ctx context.Context, r *Runner, o Owner, id string, result T) (size int, whyNot string, err error) {
	sealed, err := keyring.SealText(ctx, r.keys, o.purpose(id), result)
	switch {
	case err != nil:
		return 0, "", err
	case len(sealed) > MaxResult*4/3:
		return 0, fmt.Sprintf("The call was made, but its result is over %d MB and was not kept.", MaxResult>>20), nil
	case len(sealed) <= briefResult:
		ctx = store.Unlimited(ctx)
	}
	if err = r.store.Put(ctx, o.resultKey(id), []byte(sealed), Life); errors.Is(err, store.ErrFull) {
		return 0, "The call was made, but the site's storage has no room for its result.", nil
	}
	return len(sealed), "", err
}
