package approvals

import (
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Config names the calls that wait for a person.
type Config struct {
	Tiers      policy.Tiers // a call that needs any of them
	Tools      policy.Patterns
	AdminsOnly bool // the connection's own user cannot approve without manage_options
	// Page is the path, under the endpoint, to which a request's id is added. It is empty without a console.
	Page string
}

// Describe lists the tiers and tool patterns.
func (c Config) Describe() []string { return append(c.Tiers.Names(), c.Tools...) }

// Covers reports whether a call of the tool with these tiers must wait.
func (c Config) Covers(tool string, tiers policy.Tiers) bool {
	return c.Tiers&tiers != 0 || c.Tools.Match(tool)
}

// Approves reports whether the user, in the console, may approve the requests that they see.
func (c Config) Approves(user *wordpress.User) bool {
	return !c.AdminsOnly || user.Can("manage_options")
}

// Refusal tells an agent what to do about a call that is not approved. url is where a person decides, if there is a console.
func (answer Answer) Refusal(url string) *fault.Error {
	fields := map[string]string{"approval_id": answer.ID}
	ask := "Ask the site's operator to run `caddy wpmcp approval approve " + answer.ID + "`."
	if url != "" {
		fields["approval_url"], ask = url, "Ask the person to open approval_url and decide."
		if answer.AdminsOnly {
			ask = "Ask an administrator of the site to open approval_url and decide."
		}
	}
	why := "This call needs a person's approval, so it has not been run."
	if answer.Replaces {
		why = "This call has not been run: its target or the tiers that it needs have changed since the earlier request, so it needs a new approval."
	}
	refusal := fault.ApprovalRequired.Errorf("%s %s Once it is approved, repeat the call with exactly the same arguments, before %s.",
		why, ask, answer.Expires.Format(time.RFC3339))
	if answer.State == Denied {
		refusal = fault.ApprovalDenied.Errorf("A person denied this call, so it has not been run. Do not repeat it or seek another way to the same end; ask what they want instead.")
	}
	refusal.Fields = fields
	return refusal
}
