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

// PauseAllSites sets the pause of all sites. req is that of no site. Other nodes go by it within their next round of
// maintenance, and at once for each site that is passed to FollowPause.
func PauseAllSites(ctx context.Context, req *gateway.Request, request Pausing) error {
	paused, err := Pause(ctx, req, request)
	if err == nil && !paused.Pending {
		_, err = req.ReadBans(ctx)
	}
	return err
}

// ResumeAllSites lifts the pause of all sites, and no site's own. FollowResume does for it what FollowPause does.
func ResumeAllSites(ctx context.Context, req *gateway.Request, none struct{}) error {
	_, err := Resume(ctx, req, none)
	if err == nil {
		_, err = req.ReadBans(ctx)
	}
	return err
}

// FollowPause tells a site of PauseAllSites, and puts that on its trail.
func FollowPause(ctx context.Context, req *gateway.Request, request Pausing) (Pauses, error) {
	action := "pause"
	if request.Writes {
		action = "pause_writes"
	}
	pauses, err := changeSwitches(ctx, req, action, "site", &site.Hold{Rejoin: true}, req.FollowPauseOfAll)
	pauses.Operator, _ = req.LastPauses()
	return pauses, err
}

// FollowResume tells a site of ResumeAllSites, and puts that on its trail unless the site stays paused.
func FollowResume(ctx context.Context, req *gateway.Request, _ struct{}) (Pauses, error) {
	switches, err := req.Switch(ctx, req.FollowPauseOfAll)
	pauses := Pauses{Site: req.URL, Operator: switches.Operator, Owner: switches.Owner}
	if switches.Operator != site.Running {
		pauses.Warnings = []string{req.URL + " has a pause of its own, which `caddy wpmcp resume --site " + req.URL + "` lifts."}
	} else {
		req.Trail.Write(finished(newRecord(req, "resume", "site"), err))
	}
	return pauses, err
}

// Merge adds what was revoked on a site.
func (r *Revoked) Merge(where string, more Revoked) {
	r.IDs, r.Pending = append(r.IDs, more.IDs...), r.Pending || more.Pending
	for _, warning := range more.Warnings {
		r.Warnings = append(r.Warnings, where+": "+warning)
	}
}
