package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	errRehearsed   = errors.New("the rehearsal reached the change")
	errNoWordPress = errors.New("the rehearsal has no password for WordPress")
)

type noWordPress struct{}

func (noWordPress) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNoWordPress }

// Rehearsal is how a call would end.
type Rehearsal struct {
	Passes  bool
	Reason  string // names the check that would stop it
	Message string
	Tiers   policy.Tiers // that it needs, as far as it got
	Notes   []string     // such as report-only rules that match
	Preview tools.Preview
}

// Rehearse takes a call through the very checks that Call does, and stops before anything changes. It charges no quota
// and writes no record. For a caller with no password it asks WordPress nothing, so the target adds no tiers.
func (s *Site) Rehearse(ctx context.Context, name string, arguments jsontext.Value) Rehearsal {
	r := s.newRun(name)
	r.rehearsal = true
	if s.Caller.Authorization == "" {
		r.call.WP.Transport, r.call.Site.Memo = noWordPress{}, new(tools.Memo)
	}
	err := s.seen.refuse(PauseAll)
	if err == nil {
		err = r.check(ctx, arguments)
	}
	if err == nil {
		_, err = r.execute(ctx)
	}
	if errors.Is(err, errNoWordPress) {
		r.notes = append(r.notes, "WordPress was not asked, so the target may need more tiers")
		if err = r.approve(ctx); err == nil && !r.call.Tool.Hints.ReadOnly {
			err = r.Commit(ctx)
		}
	}
	rehearsal := Rehearsal{Passes: err == nil || errors.Is(err, errRehearsed), Notes: r.notes}
	if r.call.Tool != nil {
		rehearsal.Tiers = r.call.Tiers()
	}
	if r.call.Preview != nil {
		rehearsal.Preview = r.call.Preview()
	}
	if !rehearsal.Passes {
		failure, _ := s.describe(err, false)
		rehearsal.Reason, rehearsal.Message = failure.Reason, failure.Message
		if failure.Reason == string(policy.NotOffered) {
			rehearsal.Message = r.access.Explain(policy.NotOffered, r.call.Tool.Need())
		}
	}
	return rehearsal
}
