package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Jobs gives the job tools their work.
func (r *run) Jobs() tools.Jobs { return jobGate{r} }

type jobGate struct{ *run }

func (g jobGate) owner() jobs.Owner { return jobs.Owner{Site: g.site.URL, Caller: g.call.Caller} }

// jobResult is a result with the tiers that it took, which reading it takes too.
type jobResult struct {
	Result tools.Result `json:"result"`
	Tiers  policy.Tiers `json:"tiers"`
}

// Start refuses at once what would be refused anyway, and leaves the rest to the job's own pass through the gate.
func (g jobGate) Start(ctx context.Context, name string, arguments jsontext.Value) (tools.Result, error) {
	s := new(*g.site) // The request may go on with its own, in a batch.
	inner := s.newRun(name)
	err := inner.check(ctx, arguments)
	if inner.call.Tool != nil {
		g.call.Target = "tool:" + name
	}
	if err != nil {
		g.notes = append(g.notes, inner.notes...)
		if unknown, ok := errors.AsType[*unknownToolError](err); ok {
			err = tools.Refuse("unknown_tool", "tool: %v", unknown)
		}
		return tools.Result{}, err
	}
	commit := g.Commit
	if inner.call.Tool.Hints.ReadOnly {
		commit = g.begin
	}
	if err := commit(ctx); err != nil {
		return tools.Result{}, err
	}
	s.Retain() // The request holds the node, so this cannot fail.
	job, err := jobs.Start(ctx, s.jobs, g.owner(), jobs.Work[jobResult]{
		Tool: name, After: s.Release, Allowed: s.stillAllowed,
		Dropped: func() { s.failJob(name, tools.Refuse("job_stopped", "The job was stopped before it began.")) },
		Run: func(ctx context.Context, wanted func(context.Context) error) (jobResult, bool, error) {
			return s.runJob(ctx, name, arguments, wanted)
		},
	})
	if err != nil {
		s.Release()
	}
	return g.report(ctx, job, err)
}

// reopen lets the site's caller in again, under the configuration that is running now.
func (s *Site) reopen(ctx context.Context) (*Site, error) {
	now, err := s.Locate(ctx, s.URL)
	if err != nil {
		return nil, err
	}
	now.RequestID, now.Address, now.WordPress.Header = s.RequestID, s.Address, s.WordPress.Header
	now.WordPress.Timeout = now.Config.JobTimeout
	return now, now.Resume(ctx, s.Caller)
}

// stillAllowed fails once the site is paused or the credential is refused. A WordPress that is busy with the job is no reason.
func (s *Site) stillAllowed(ctx context.Context) error {
	_, err := s.reopen(ctx)
	if _, fault := errors.AsType[*wordpress.Fault](err); fault {
		return nil
	}
	return err
}

// failJob records a job whose call was never made.
func (s *Site) failJob(name string, why error) tools.Result {
	r := s.newRun(name)
	r.note("job")
	result, _ := r.finish(tools.Result{}, why)
	return result
}

func (s *Site) runJob(ctx context.Context, name string, arguments jsontext.Value, wanted func(context.Context) error) (jobResult, bool, error) {
	now, err := s.reopen(ctx)
	if err != nil {
		return jobResult{Result: s.failJob(name, err)}, true, nil
	}
	r := now.newRun(name)
	r.note("job")
	r.recheck = func(ctx context.Context) error {
		if err := wanted(ctx); err != nil {
			return err
		}
		return now.admit(ctx, false)
	}
	var result tools.Result
	if err = r.check(ctx, arguments); err == nil {
		result, err = r.once(ctx)
	}
	stopped := errors.Is(err, context.Canceled) && !r.changed
	if result, _ = r.finish(result, err); stopped {
		return jobResult{}, true, err
	}
	kept := jobResult{Result: result}
	if r.call.Tool != nil {
		// An error may quote the target too. The tiers for lack of which the call was refused do not count.
		kept.Tiers = r.call.Tiers() & r.access.Held()
	}
	return kept, result.IsError, nil
}

// Status reports a job, with its result once it has one.
func (g jobGate) Status(ctx context.Context, id string) (tools.Result, error) {
	job, err := g.site.jobs.Get(ctx, g.owner(), id)
	return g.report(ctx, job, err)
}

// Cancel stops a job. It needs no Commit, since it changes nothing in WordPress and must work while writes are paused.
func (g jobGate) Cancel(ctx context.Context, id string) (tools.Result, error) {
	if g.rehearsal {
		return tools.Result{}, errRehearsed
	}
	job, err := g.site.jobs.Cancel(ctx, g.owner(), id)
	return g.report(ctx, job, err)
}

func (g jobGate) report(ctx context.Context, job jobs.Job, err error) (tools.Result, error) {
	var kept jobResult
	if err == nil && job.Done() && job.Error == "" {
		kept, err = jobs.Result[jobResult](ctx, g.site.jobs, g.owner(), job.ID)
	}
	switch {
	case errors.Is(err, jobs.ErrNoJob):
		return tools.Result{}, tools.Fail("no_job", "id: this credential has no such job. The newest %d jobs are kept, for %.0f days.", jobs.MaxKept, jobs.Life.Hours()/24)
	case errors.Is(err, jobs.ErrTooMany):
		return tools.Result{}, tools.Refuse("too_many_jobs", "No job was started: %v. Wait for one, or cancel one.", err)
	case err != nil:
		return tools.Result{}, err
	}
	g.call.Target = "job:" + job.ID
	if reason := g.access.Lacks(kept.Tiers); reason != "" {
		return tools.Result{}, tools.Refuse(string(reason), "The job's result needs the tiers that the job did. %s", g.access.Explain(reason, policy.Need{Base: kept.Tiers}))
	}
	return tools.Reply(struct {
		ID         string         `json:"id"`
		Tool       string         `json:"tool"`
		Status     string         `json:"status"`
		Created    time.Time      `json:"created"`
		Finished   time.Time      `json:"finished,omitzero"`
		Cancelling bool           `json:"cancelling,omitzero"`
		Error      string         `json:"error,omitzero"`
		Result     jsontext.Value `json:"result,omitzero"`
		Content    jsontext.Value `json:"content,omitzero"`
	}{job.ID, job.Tool, job.State, job.Created, job.Finished, job.Cancel && !job.Done(), job.Error, kept.Result.JSON, kept.Result.Content})
}
