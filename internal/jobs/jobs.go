// Package jobs runs calls in the background. A job runs on the node that took it, and any node can read or cancel it.
package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Limits for each caller.
const (
	MaxUnfinished = 10
	MaxKept       = 100
	MaxResult     = 4 << 20
	Life          = 7 * 24 * time.Hour
	runningAtOnce = 2 // on one node
	// MaxResults is what kept results may take before a new job pushes the oldest out. It holds MaxUnfinished of the
	// largest, and keeps a credential that only reads from using up its user's share of the site's storage.
	MaxResults = 64 << 20
	// briefResult is kept on a full site too, since it may be all that says what a change did.
	briefResult = 4 << 10
)

// A node marks its jobs as alive at every beat. One that has missed them for lapse is taken for dead.
const (
	beat  = 2 * time.Second
	lapse = time.Minute
)

// The states of a job.
const (
	Queued    = "queued"
	Running   = "running"
	Completed = "completed"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Owner is the caller that a job belongs to. Nobody else can find it.
type Owner struct{ Site, Caller string }

// Job is a call in the background. Its arguments are never stored, so it cannot be run twice.
type Job struct {
	ID       string    `json:"id"`
	Tool     string    `json:"tool"`
	State    string    `json:"state"`
	Created  time.Time `json:"created"`
	Finished time.Time `json:"finished,omitzero"`
	Error    string    `json:"error,omitzero"` // why there is no result
	Cancel   bool      `json:"cancel,omitzero"`
	Alive    time.Time `json:"alive"`
	Size     int       `json:"size,omitzero"` // of the stored result
}

// Done reports whether the job has ended.
func (j *Job) Done() bool { return j.State != Queued && j.State != Running }

// Errors that a caller can cause.
var (
	ErrNoJob   = fault.NoJob.Errorf("id: this credential has no such job. The newest %d jobs are kept, for %.0f days.", MaxKept, Life.Hours()/24)
	ErrTooMany = fault.TooManyJobs.Errorf("No job was started: this connection has %d unfinished jobs. Wait for one, or cancel one.", MaxUnfinished)
)

const outcomeUnknown = "Outcome unknown: the node that ran this job stopped. The job is not run again; check what WordPress holds."

func (o Owner) key(id string) store.Key {
	return store.Key{Site: o.Site, Kind: "job " + o.Caller, ID: id}
}

func (o Owner) resultKey(id string) store.Key {
	return store.Key{Site: o.Site, Kind: "job_result", ID: id}
}

func (o Owner) purpose(id string) string { return "job " + o.Site + " " + o.Caller + " " + id }

// settle fails a job whose node has died.
func (j *Job) settle(now time.Time) {
	if !j.Done() && now.Sub(j.Alive) > lapse {
		j.State, j.Error, j.Finished = Failed, outcomeUnknown, now
	}
}

func (r *Runner) update(ctx context.Context, o Owner, id string, change func(*Job)) (Job, error) {
	return store.Update(store.Unlimited(ctx), r.store, o.key(id), func(j *Job, found bool) (time.Duration, error) {
		if !found {
			return 0, ErrNoJob
		}
		change(j)
		return max(time.Until(j.Created.Add(Life)), time.Second), nil
	})
}

// Get returns a job.
func (r *Runner) Get(ctx context.Context, o Owner, id string) (Job, error) {
	job, err := store.LoadOr[Job](ctx, r.store, o.key(id), ErrNoJob)
	if err == nil && !job.Done() && time.Since(job.Alive) > lapse {
		// Stored, so that a node which was only frozen does not start the job after all.
		return r.update(ctx, o, id, func(j *Job) { j.settle(time.Now()) })
	}
	return job, err
}

// Result returns the result of a job that has one.
func Result[T any](ctx context.Context, r *Runner, o Owner, id string) (T, error) {
	return keyring.Load[T](ctx, r.keys, o.purpose(id), o.resultKey(id), ErrNoJob)
}

// Cancel stops a job. One that is waiting never starts. A change that has been sent to WordPress runs to its end.
func (r *Runner) Cancel(ctx context.Context, o Owner, id string) (Job, error) {
	return r.update(ctx, o, id, func(j *Job) {
		j.settle(time.Now())
		j.Cancel = !j.Done()
		if j.State == Queued {
			j.State, j.Error, j.Finished = Cancelled, "The job was cancelled before it began.", time.Now().UTC()
		}
	})
}

// add stores a new job within the owner's limits, and drops the oldest that are done to make room.
func (r *Runner) add(ctx context.Context, o Owner, job *Job) error {
	waiting, cancel := context.WithTimeout(ctx, lapse)
	defer cancel()
	unlock, err := r.store.Lock(waiting, o.key(""))
	if err != nil {
		return err
	}
	defer unlock()
	all, err := store.List[Job](ctx, r.store, o.Site, o.key("").Kind)
	if err != nil {
		return err
	}
	done := slices.DeleteFunc(slices.Clone(all), func(j Job) bool {
		j.settle(job.Created)
		return !j.Done()
	})
	if len(all)-len(done) >= MaxUnfinished {
		return ErrTooMany
	}
	slices.SortFunc(done, func(a, b Job) int { return a.Created.Compare(b.Created) })
	size := 0
	for _, j := range done {
		size += j.Size
	}
	for i, old := range done {
		if len(all)-i < MaxKept && size <= MaxResults {
			break
		}
		size -= old.Size
		if err := errors.Join(r.store.Delete(ctx, o.resultKey(old.ID)), r.store.Delete(ctx, o.key(old.ID))); err != nil {
			return err
		}
	}
	return store.Save(ctx, r.store, o.key(job.ID), job, Life)
}
