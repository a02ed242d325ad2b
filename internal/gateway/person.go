package gateway

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// SignIn makes an operator's request that of a person, by one of their application passwords. The endpoint's doors are for
// agents, and do not matter.
func (req *Request) SignIn(ctx context.Context, authorization string) error {
	req.Actor = Person
	req.authenticate = func(ctx context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		auth.Doors, auth.Authorization = &tokens.Doors{AppPassword: true}, authorization
		return req.Connections.Authenticate(ctx, auth)
	}
	return req.enter(ctx)
}

// enterAsPerson prepares a person's request for calls. One in the console has only shown their session so far.
func (req *Request) enterAsPerson(ctx context.Context) error {
	switch {
	case req.Actor != Person:
		return fault.BadRequest.Errorf("this takes a WordPress user: name one with --user")
	case req.authenticate != nil:
		return nil
	}
	return req.Resume(ctx, req.Caller)
}

// CallAsPerson makes a call for the request's person, and reads its result. With an error, the value holds what else the
// result said.
func CallAsPerson[T any](ctx context.Context, req *Request, tool string, arguments field.Map) (value T, err error) {
	if err := req.enterAsPerson(ctx); err != nil {
		return value, err
	}
	return personsResult[T](req.Call(ctx, tool, arguments.JSON()))
}

func personsResult[T any](result tools.Result, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal(result.JSON, &value, field.JSONOptions)
	}
	if err != nil || !result.IsError {
		return value, err
	}
	fields := field.Parse(result.JSON)
	failure := fault.Reason(fields.String("reason")).Errorf("%s", fields.String("error"))
	failure.Fields = map[string]string{"approval_url": fields.String("approval_url")}
	return value, failure
}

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
