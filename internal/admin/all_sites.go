package admin

import (
	"context"
	"errors"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// These are the operations that differ when one command does them for every site.

// CheckForAllSites refuses a revocation that does not say what to revoke on every site.
func (r Revocation) CheckForAllSites() error {
	if r.ID != "" {
		return mistake("a connection's id names its site, so leave out --all-sites")
	}
	if r.check() != nil {
		return mistake("say what to revoke on every site: --client ID, --user LOGIN, or --all for every connection")
	}
	return nil
}

// RevokeIfAny ends a site's connections, and leaves no record where none is picked. TidyRevoked does what is left in WordPress.
func RevokeIfAny(ctx context.Context, req *gateway.Request, request Revocation) (Revoked, error) {
	all, err := request.candidates(ctx, req)
	if len(all) == 0 && !errors.Is(err, store.ErrUnavailable) {
		return Revoked{}, err
	}
	return endConnections(ctx, req, request)
}

// PauseFurther is Pause that never lifts a part of the operator's earlier pause, and that tells of one.
func PauseFurther(ctx context.Context, req *gateway.Request, request Pausing) (Pauses, error) {
	switches, err := req.Switches(ctx)
	if err != nil {
		switches.Operator, _ = req.LastPauses()
	}
	pauses, err := Pause(ctx, req, Pausing{Writes: request.Writes && switches.Operator != site.PauseAll})
	if switches.Operator != site.Running {
		pauses.Warnings = append(pauses.Warnings, req.URL+" had a pause already, which `resume --all-sites` will lift too.")
	}
	return pauses, err
}

// ResumeIfPaused is Resume that leaves no record on a site which the operator had not paused.
func ResumeIfPaused(ctx context.Context, req *gateway.Request, none struct{}) (Pauses, error) {
	if switches, err := req.Switches(ctx); err != nil || switches.Operator == site.Running {
		return Pauses{Site: req.URL, Owner: switches.Owner}, err
	}
	return Resume(ctx, req, none)
}

// Merge adds what was revoked on a site.
func (r *Revoked) Merge(where string, more Revoked) {
	r.IDs, r.Pending = append(r.IDs, more.IDs...), r.Pending || more.Pending
	for _, warning := range more.Warnings {
		r.Warnings = append(r.Warnings, where+": "+warning)
	}
}
