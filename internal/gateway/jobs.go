package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func (c *call) owner() jobs.Owner { return jobs.Owner{Site: c.req.URL, Caller: c.Caller} }

// jobResult is a result with the tiers that it took, which reading it takes too.
type jobResult struct {
	Result tools.Result `json:"result"`
	Tiers  policy.Tiers `json:"tiers"`
}

// CheckJob implements tools.Jobs. The job is authorized again when it runs.
func (c *call) CheckJob(ctx context.Context, name string, arguments jsontext.Value) (*tools.Tool, error) {
	inner := c.req.newCall(ctx, name, arguments)
	if inner.Tool != nil {
		c.Target = "tool:" + name
	}
	_, err := inner.authorize(nil)
	if err != nil {
		c.notes = append(c.notes, inner.notes...)
	}
	if fault.Is(err, fault.UnknownTool, fault.ToolNotOffered) {
		err = fault.UnknownTool.Errorf("tool: %v", err)
	}
	return inner.Tool, err
}

// StartJob implements tools.Jobs.
func (c *call) StartJob(ctx context.Context, name string, arguments jsontext.Value) (tools.Result, error) {
	req := new(*c.req) // The request may go on with its own, in a batch.
	req.Retain()       // The request holds the node, so this cannot fail.
	// The arguments are a part of the request's body, which is not kept.
	arguments, account := arguments.Clone(), memory.From(ctx).Split(mcp.Cost(arguments))
	release := func() { account.Close(); req.Release() }
	job, err := jobs.Start(ctx, req.Jobs, c.owner(), jobs.Work[jobResult]{
		Tool: name, After: release, Allowed: req.stillAllowed,
		Dropped: func() { req.failCall(name, fault.JobStopped.Errorf("The job was stopped before it began."), "job") },
		Run: func(ctx context.Context, wanted func(context.Context) error) (jobResult, bool, error) {
			return req.runJob(memory.With(ctx, account), name, arguments, wanted)
		},
	})
	if err != nil {
		release()
	}
	return c.report(ctx, job, err)
}

// reopen lets the site's caller in again, under the configuration that is running now.
func (req *Request) reopen(ctx context.Context) (*Request, error) {
	now, err := req.Directive.Reopen(ctx, req)
	if err != nil {
		return nil, err
	}
	now.RequestID, now.Address, now.WordPress.Header = req.RequestID, req.Address, req.WordPress.Header
	now.Actor, now.WordPress.Timeout, now.hubState = req.Actor, now.Endpoint.JobTimeout, req.hubState
	return now, now.Resume(ctx, req.Caller)
}

// stillAllowed fails once the site is paused or the credential is refused. A WordPress that is busy with the job is no reason.
func (req *Request) stillAllowed(ctx context.Context) error {
	_, err := req.reopen(ctx)
	if fault.ReasonOf(err).Kind() == fault.Upstream {
		return nil
	}
	return err
}

// failCall records a call that was never made, and gives its result.
func (req *Request) failCall(name string, why error, notes ...string) tools.Result {
	c := &call{req: req, name: name, began: time.Now(), notes: notes}
	result, _ := c.finish(tools.Result{}, why)
	return result
}

func (req *Request) runJob(ctx context.Context, name string, arguments jsontext.Value, wanted func(context.Context) error) (jobResult, bool, error) {
	now, err := req.reopen(ctx)
	if err != nil {
		return jobResult{Result: req.failCall(name, err, "job")}, true, nil
	}
	c := now.newCall(ctx, name, arguments)
	c.notes, c.wanted = []string{"job"}, func(step context.Context) error { return cmp.Or(ctx.Err(), wanted(step)) }
	result, err := c.run(ctx)
	stopped := errors.Is(err, context.Canceled) && !c.outcomes.Changed()
	if result, _ = c.finish(result, err); stopped {
		return jobResult{}, true, err
	}
	kept := jobResult{Result: result}
	if c.Tool != nil {
		// An error may quote the target too. The tiers for lack of which the call was refused do not count.
		kept.Tiers = c.Tiers() & c.access.Held()
	}
	return kept, result.IsError, nil
}

// JobStatus implements tools.Jobs. It waits by asking the store, since another node may run the job.
func (c *call) JobStatus(ctx context.Context, id string, wait bool) (tools.Result, error) {
	const interval = 100 * time.Millisecond
	for {
		job, err := c.req.Jobs.Get(ctx, c.owner(), id)
		if err != nil || !wait || job.Done() || time.Since(c.began) > clientPatience {
			return c.report(ctx, job, err)
		}
		time.Sleep(interval)
		// A pause or a revocation holds for a result that comes after it.
		if err := cmp.Or(ctx.Err(), c.req.admit(ctx, false)); err != nil {
			return tools.Result{}, err
		}
	}
}

// CancelJob implements tools.Jobs.
func (c *call) CancelJob(ctx context.Context, id string) (tools.Result, error) {
	job, err := c.req.Jobs.Cancel(ctx, c.owner(), id)
	return c.report(ctx, job, err)
}

func (c *call) report(ctx context.Context, job jobs.Job, err error) (tools.Result, error) {
	var kept jobResult
	if err == nil && job.Done() && job.Error == "" {
		kept, err = jobs.Result[jobResult](ctx, c.req.Jobs, c.owner(), job.ID)
	}
	if err != nil {
		return tools.Result{}, err
	}
	c.Target = "job:" + job.ID
	if err := c.checkJobResult(kept.Tiers); err != nil {
		return tools.Result{}, err
	}
	reply, err := tools.Reply(struct {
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
	return reply.Result, err
}
