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
	"context"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ServeHTTP answers a request to the site's endpoint.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.serve(w, r); err != nil {
		s.Refuse(w, r, err)
	}
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) error {
	if preflight, err := s.checkOrigin(w, r); preflight || err != nil {
		return err
	}
	ctx, authorization := r.Context(), r.Header.Get("Authorization")
	s.authenticate = func(ctx context.Context, knock *tokens.Knock) (*tokens.Caller, error) {
		knock.Authorization = authorization
		return s.Connections.Authenticate(ctx, knock)
	}
	if err := s.enter(ctx); err != nil {
		return s.answerUnchecked(w, r, err)
	}
	requests, batch, err := s.read(w, r)
	if err != nil {
		// A revocation on another node comes before a complaint about the request.
		if refused := s.admit(ctx, false); refused != nil {
			return refused
		}
		return err
	}
	reply := mcp.NewReply(r.Header, batch)
	for i := range requests {
		if err := s.answer(r, &requests[i], reply); err != nil {
			reply.Error(requests[i].ID, s.refusal(w, &requests[i], err))
		}
		memory.From(ctx).EndCall()
	}
	reply.Send(w)
	return nil
}

// enter checks that the site is not paused, and finds the caller.
func (s *Site) enter(ctx context.Context) (err error) {
	if s.seen, err = s.cachedSwitches(ctx); err != nil {
		return err
	}
	if err := s.seen.refuse(PauseAll); err != nil {
		return err
	}
	s.Caller, err = s.authenticate(ctx, &tokens.Knock{Doors: &s.Config.Doors, Address: s.Address, Endpoint: s.Endpoint(), Epoch: s.seen.Epoch})
	if err != nil {
		return err
	}
	return s.checkCaller(s.Caller)
}

// admit confirms that what enter relied on still holds on every node and, for a call, charges the quotas.
// With Redis that is one round trip.
func (s *Site) admit(ctx context.Context, call bool) error {
	if s.barred != nil {
		return s.barred
	}
	for range maxStale {
		verdict, err := ratelimit.Verdict{Stale: true}, error(nil)
		if s.seen == s.state.snapshot.Load() {
			verdict, err = s.Limiter.Admit(ctx, s.URL, s.seen.witness, s.quotas(call))
		}
		switch {
		case err != nil:
			return err
		case verdict.Wait > 0:
			return overQuota(verdict)
		case !verdict.Stale:
			return nil
		}
		if _, err := s.readSwitches(ctx); err != nil {
			return err
		}
		was := s.Caller
		if s.barred = s.enter(ctx); s.barred != nil {
			s.Caller = was // for the records
			return s.barred
		}
	}
	return errUnsettled
}

// answer judges one message, alone.
func (s *Site) answer(r *http.Request, request *mcp.Request, reply *mcp.Reply) error {
	ctx := r.Context()
	call := request.IsCall()
	if err := s.admit(ctx, call); err != nil {
		return err
	}
	var err *mcp.Error
	switch {
	case request.Err != nil:
		err = request.Err
	case request.ID == nil:
		// A notification. None matters to a server without sessions.
	case call:
		s.WordPress.Header = traceContext(request, r.Header)
		result, err := s.Call(ctx, request.Name, request.Arguments)
		if err != nil {
			return err
		}
		reply.ToolResult(request, result.JSON, result.Content, result.IsError)
		result.Recycle()
	case request.Method == "tools/list":
		access := s.Access(s.Caller)
		err = reply.Tools(request, s.Catalogue(ctx).Declarations(&access))
	default:
		err = reply.Answer(request, &s.Config.Server)
	}
	if err != nil {
		return err
	}
	return nil
}
