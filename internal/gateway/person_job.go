package gateway

import (
	"context"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
)

// JobOfPerson gives what CallAsPerson would have, for a call that went on as a job of the request's person, once that is done.
func JobOfPerson[T any](ctx context.Context, req *Request, id string) (value T, done bool, err error) {
	owner := jobs.Owner{Site: req.URL, Caller: req.Caller.ID}
	job, err := req.Jobs.Get(ctx, owner, id)
	if err != nil || !job.Done() {
		return value, false, err
	} else if job.Error != "" {
		return value, true, fault.JobStopped.Errorf("%s", job.Error)
	}
	kept, err := jobs.Result[jobResult](ctx, req.Jobs, owner, id)
	value, err = personsResult[T](kept.Result, err)
	return value, true, err
}
