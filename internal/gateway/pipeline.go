// Package gateway is the pipeline through which every request to the endpoint passes, once.
//
// Two files hold every check, in the order in which refusals win. pipeline.go has those of a request: origin, pause,
// credential, and quota. authorize.go has those of a call: switches, tiers, address, capabilities, arguments, guards, rules,
// paused writes and approval.
//
// call.go is the one driver: it has a tool make a plan, authorizes that, stores the record, and hands the steps to the
// change engine. A job (jobs.go) enters there too, and `explain` (explain.go) stops before the record.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ServeHTTP answers a request to the site's endpoint.
func (req *Request) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := safe.Do(func() error { return req.serve(w, r) })
	if errors.Is(err, safe.ErrPanic) {
		err = fault.From(err).WithStatus(http.StatusServiceUnavailable)
	}
	if err != nil {
		req.Refuse(w, r, err)
	}
}

func (req *Request) serve(w http.ResponseWriter, r *http.Request) error {
	if preflight, err := req.checkOrigin(w, r); preflight || err != nil {
		return err
	}
	ctx, authorization := r.Context(), req.Endpoint.Doors.Authorization(r.Header)
	req.authenticate = func(ctx context.Context, knock *tokens.AuthRequest) (*tokens.Caller, error) {
		knock.Authorization = authorization
		return req.Connections.Authenticate(ctx, knock)
	}
	err := req.enter(ctx)
	if req.watchAddress(); err != nil {
		return req.answerUnchecked(w, r, err)
	}
	requests, batch, err := req.read(w, r)
	if err != nil {
		// A revocation on another node comes before a complaint about the request.
		if refused := req.admit(ctx, false); refused != nil {
			return refused
		}
		return err
	}
	reply := mcp.NewReply(r.Header, batch)
	for i := range requests {
		if err := req.answer(w, r, &requests[i], reply); err != nil {
			reply.Error(requests[i].ID, req.refusal(w, &requests[i], err))
		}
		memory.From(ctx).EndCall()
	}
	reply.Send(w)
	return nil
}

// enter checks that the site is not paused, and finds the caller. A pause stops agents, and no person.
func (req *Request) enter(ctx context.Context) (err error) {
	if req.seen, err = req.CachedSwitches(ctx); err != nil {
		return err
	}
	if err := req.seen.Refusal(site.PauseAll); err != nil && req.Actor != Person {
		return err
	}
	caller, err := req.authenticate(ctx, &tokens.AuthRequest{Doors: &req.Endpoint.Doors, Address: req.Address, Endpoint: req.EndpointURL(), Epoch: req.seen.Epoch})
	if err != nil {
		return err
	}
	req.SetCaller(caller)
	return cmp.Or(req.checkBans(ctx, caller), req.checkCaller(caller))
}

// admit confirms that what enter relied on still holds on every node and, for a call, charges the quotas.
// With Redis that is one round trip.
func (req *Request) admit(ctx context.Context, call bool) error {
	if req.barred != nil {
		return req.barred
	}
	if err := req.checkHub(ctx); err != nil {
		return err
	}
	for range maxStale {
		verdict, err := req.Admit(ctx, req.seen, req.quotas(call))
		switch {
		case err != nil:
			return err
		case verdict.Wait > 0:
			return overQuota(verdict)
		case !verdict.Stale:
			return nil
		}
		if _, err := req.ReadSwitches(ctx); err != nil {
			return err
		}
		if req.barred = req.enter(ctx); req.barred != nil {
			return req.barred
		}
	}
	return errUnsettled
}

// answer judges one message, alone.
func (req *Request) answer(w http.ResponseWriter, r *http.Request, request *mcp.Request, reply *mcp.Reply) error {
	ctx := r.Context()
	call := request.IsCall()
	if err := req.admit(ctx, call); err != nil {
		return err
	}
	if asksAfresh(r, request) {
		if err := req.recheck(ctx); err != nil {
			return err
		}
	} else if call {
		if err := req.confirmPast(ctx, request.Name); err != nil {
			return err
		}
	}
	var err *fault.Error
	switch {
	case request.Err != nil:
		err = request.Err
	case request.ID == nil:
		// A notification. None matters to a server without sessions.
	case req.OpenMember != nil && request.Method == "tools/list":
		err = reply.Tools(request, req.hubDeclarations(ctx))
	case call:
		req.WordPress.Header = traceContext(request, r.Header)
		run := req.Call
		if req.OpenMember != nil {
			run = req.callHub
		}
		result, err := run(ctx, request.Name, request.Arguments)
		if err != nil { // It has its record.
			reply.Error(request.ID, req.tell(w, request, fault.From(err)))
			return nil
		}
		reply.ToolResult(request, result.JSON, result.Content, result.IsError)
		result.Recycle()
	case request.Method == "tools/list":
		access := req.Access(req.Caller)
		err = reply.Tools(request, req.Catalogue(ctx).Declarations(&access))
	default:
		err = reply.Answer(request, &req.Endpoint.Server)
	}
	if err != nil {
		return err
	}
	return nil
}

// maxStale bounds how often one request starts over because the switches changed under it.
const maxStale = 10

var errUnsettled = fault.Busy.Errorf("The site's connections are being changed at this moment. Try again.").WithStatus(http.StatusServiceUnavailable)
