// Package gateway is the pipeline through which every request to the endpoint passes, once.
//
// Two files hold every check, in the order in which refusals win. pipeline.go has those of a request: origin, pause,
// credential, banned client, the credential's addresses, the user's capability, size, hub and quota. authorize.go has those of
// a call: switches, tiers, address, capabilities, arguments, guards, rules, paused writes and approval.
//
// call.go is the one driver: it has a tool make a plan, authorizes that, stores the record, and hands the steps to the
// change engine. A job (jobs.go), a hub's call (hub.go) and a person's (person.go) enter there too. The calls of a change set
// (set_plan.go) are each planned and authorized in the same way, and `explain` (explain.go) stops before the record.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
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
	if origins := r.Header["Origin"]; origins != nil {
		w.Header().Add("Vary", "Origin")
		if err := req.checkOrigin(origins); err != nil || req.answerCORS(w, r) {
			return err
		}
	}
	ctx, authorization := r.Context(), req.Endpoint.Doors.Authorization(r.Header)
	req.authenticate = func(ctx context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		auth.Authorization = authorization
		return req.Connections.Authenticate(ctx, auth)
	}
	err := req.enter(ctx)
	if req.watchAddress(); err != nil {
		return req.answerUnchecked(w, r, err)
	}
	messages, batch, err := req.read(w, r) // up to bodyLimit
	if err != nil {
		// A revocation on another node comes before a complaint about the request.
		return cmp.Or(req.admit(ctx, false), err)
	}
	reply := mcp.NewReply(r.Header, batch)
	for i := range messages {
		message := &messages[i]
		if err := req.admitMessage(ctx, message, r.Header.Get("Cache-Control") == "no-cache"); err != nil {
			reply.Error(message.ID, req.refusal(w, message, err))
		} else if err := req.dispatch(w, r, message, reply); err != nil {
			reply.Error(message.ID, req.refusal(w, message, err))
		}
		memory.From(ctx).EndCall()
	}
	reply.Send(w)
	return nil
}

// checkOrigin refuses pages that the operator has not named. It compares with the site's own origin and never with Host,
// which DNS rebinding would match.
func (req *Request) checkOrigin(sent []string) error {
	origin, _ := site.CanonicalURL(sent[0])
	if len(sent) > 1 || origin != req.Origin() && !slices.Contains(req.Endpoint.Origins, origin) && !slices.Contains(req.Endpoint.Origins, "any") {
		return fault.BadOrigin.Errorf("Pages from %.100q may not use this endpoint. The operator can add it to `origins`.", sent[0])
	}
	return nil
}

// enter checks that the site is not paused, finds the caller, and checks that they may connect. A pause stops agents, and no person.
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
	return cmp.Or(req.checkBans(ctx, caller), req.checkRanges(caller.Connection), req.checkCapability(caller.User))
}

// checkBans refuses a good credential of a banned client. Signing in again would not help, so that is no 401.
func (req *Request) checkBans(ctx context.Context, caller *tokens.Caller) error {
	if !req.isBanned(caller) {
		return nil
	}
	// No later step would learn that the ban is lifted.
	if _, err := req.ReadSwitches(ctx); err != nil || !req.isBanned(caller) {
		return err
	}
	return req.forbidden(fault.ClientBanned, "The operator has banned this application. Use another, or ask them why.")
}

func (req *Request) isBanned(caller *tokens.Caller) bool {
	c := caller.Connection
	return caller.Door == tokens.DoorOAuth && req.Banned(c.ClientID, c.Grant.RedirectURI) || caller.Door == tokens.DoorJWT && req.Banned(caller.JWT.ClientID)
}

// checkRanges holds a connection to the addresses that it was made for. A caller may have no connection.
func (req *Request) checkRanges(c *tokens.Connection) error {
	switch {
	case c == nil || len(c.IPs) == 0 || req.Address.In(c.IPs):
		return nil
	case req.Address.Unreliable != "":
		return req.forbidden(fault.WrongAddress, "This credential works only from certain addresses, and %s.", req.Address.Unreliable)
	}
	return req.forbidden(fault.WrongAddress, "This credential works only from certain addresses, and %s is not one of them.", req.Address)
}

func (req *Request) checkCapability(user *wordpress.User) error {
	if policy.Capabilities(user.Capabilities).Any(req.Endpoint.Capabilities...) || req.Actor == Person && user.Can("manage_options") {
		return nil
	}
	return req.forbidden(fault.MissingCapability, "The WordPress user lacks the capability %s, which this site asks of all who connect. Connect as a user whose role has it.",
		strings.Join(req.Endpoint.Capabilities, " or "))
}

// smallBody is all that a caller needs who can store nothing.
const smallBody = 1 << 20

func (req *Request) bodyLimit() int64 {
	if access := req.Access(req.Caller); access.Held()&(policy.Write|policy.Publish|policy.Dangerous) == 0 {
		return min(smallBody, req.Endpoint.MaxBody)
	}
	return req.Endpoint.MaxBody
}

// admitMessage judges one message alone, also one that a hub passes on. Two kinds take no cached word on their caller from
// WordPress. One is a ping with noCache, which tests a connection; it starts PHP, so it counts as a call. The other uses the
// history of a network's site: a password holds on the whole network, also after the site was deleted and made again.
func (req *Request) admitMessage(ctx context.Context, message *mcp.Request, noCache bool) error {
	tests := noCache && message.Method == "ping"
	if err := req.admit(ctx, message.IsCall() || tests); err != nil {
		return err
	}
	if req.through != nil && int64(len(message.Arguments)) > req.bodyLimit() {
		return fault.TooLarge.Errorf("The request is larger than this site's limit of %d bytes for this caller. Send less.", req.bodyLimit())
	}
	if tests || message.IsCall() && slices.Contains(historyTools, message.Name) && req.OfNetwork() {
		req.Caller.Invalidate()
		req.barred = req.enter(ctx)
	}
	return req.barred
}

var historyTools = []string{"list_changes", tools.UndoChange, tools.ApplyChanges}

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

// maxStale bounds how often one request starts over because the switches changed under it.
const maxStale = 10

var errUnsettled = fault.Busy.Errorf("The site's connections are being changed at this moment. Try again.").WithStatus(http.StatusServiceUnavailable)

// checkHub fails once the hub that the request came through no longer stands for its connection. So a change or a job
// under way stops when the hub's token is revoked or rotated, as it does for a site's.
func (req *Request) checkHub(ctx context.Context) error {
	if req.hub == nil {
		return nil
	}
	hub, was := *req.hub, req.hub.Caller // A job and its watcher share it.
	hub.authenticate = func(ctx context.Context, auth *tokens.AuthRequest) (*tokens.Caller, error) {
		return hub.Connections.Resume(ctx, auth, was) // A token that was rotated is no guess.
	}
	err := hub.admit(ctx, false)
	if err == nil && hub.Caller.Connection.Ended(time.Now()) {
		err = hub.enter(ctx)
	}
	if err != nil {
		return err
	}
	if member, _, _ := hub.Caller.Connection.Hub.Find(req.URL); member.Connection != req.Caller.ID {
		return fault.Revoked.Errorf("The connection was taken out of the hub.").Of(req.Caller.Connection.Credential())
	}
	return nil
}
