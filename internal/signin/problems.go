package signin

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	startAgain = "Go back to where you began, and start again."
	// The gateway cannot delete a password that it could not use.
	checkProfile = "If your WordPress profile lists a new application password with “MCP” in its name, revoke it there."
)

var (
	// ErrDeclined means that the person said no on WordPress's page.
	ErrDeclined = &page.Problem{
		Status: http.StatusForbidden, Reason: "declined", Title: "You did not approve the sign-in",
		Message: "WordPress was told not to connect, so nothing has changed.", Remedy: "You can close this page.",
	}
	// ErrLate means that a step took longer than Lifetime.
	ErrLate = &page.Problem{
		Status: http.StatusBadRequest, Reason: "sign_in_expired", Title: "This sign-in took too long",
		Message: fmt.Sprintf("A sign-in must be finished within %.0f minutes. Nothing was connected.", Lifetime.Minutes()), Remedy: startAgain,
	}
	// ErrOtherBrowser means that the browser lacks the cookie of the one that began.
	ErrOtherBrowser = &page.Problem{
		Status: http.StatusForbidden, Reason: "other_browser", Title: "This sign-in began in another browser",
		Message: "A sign-in must end in the browser in which it began, with cookies allowed for this site. Nothing was connected.",
		Remedy:  "If you began it, start again and stay in one browser. If somebody sent you the link, do not follow it again: they may be after your account.",
	}
	errDamaged = &page.Problem{
		Status: http.StatusBadRequest, Reason: "bad_state", Title: "This link is not valid",
		Message: "The address is incomplete, or belongs to no sign-in of this site.", Remedy: startAgain + " " + checkProfile,
	}
	errUsed = &page.Problem{
		Status: http.StatusBadRequest, Reason: "sign_in_used", Title: "This sign-in is already finished",
		Message: "Each sign-in works once, and this one has been used.", Remedy: "If you are not connected, go back to where you began and start again.",
	}
	// ErrDisabled means that WordPress's page would not make a password for the person.
	ErrDisabled = &page.Problem{
		Status: http.StatusForbidden, Reason: string(wordpress.PasswordsOff), Title: "WordPress will not connect this account",
		Message: "Application passwords are off for your account or for the whole site, or the site's admin pages are behind HTTP Basic authentication.",
		Remedy:  "Ask whoever runs this site to allow application passwords for you.",
	}
	errPassword = &page.Problem{
		Status: http.StatusBadRequest, Reason: "bad_password", Title: "This sign-in is used up or not valid",
		Message: "WordPress does not accept the password in this link. A link works once, so this is what reloading or going back does.",
		Remedy: "Start again. If it happens every time, tell whoever runs this site: a server in front of PHP may be " +
			"dropping the Authorization header. " + checkProfile,
	}
	errNotMember = &page.Problem{
		Status: http.StatusForbidden, Reason: "not_a_member", Title: "Your account is not a member of this site",
		Message: "You are signed in to the network, but have no role on this site.", Remedy: "Ask an administrator to add you, and start again. " + checkProfile,
	}
)

// explain turns the errors of minting into problems.
func explain(err error, user string, capabilities []string) error {
	_, known := errors.AsType[*page.Problem](err)
	denial, _ := errors.AsType[*tokens.Denial](err)
	switch {
	case err == nil || known:
		return err
	case denial != nil:
		return &page.Problem{
			Status: denial.Status, Reason: denial.Reason, Title: "Too many sign-ins have failed", Message: "Many links that were not valid have come from your network address.",
			Remedy: fmt.Sprintf("Reload this page in %d seconds. If that fails, start again. %s", tokens.Seconds(denial.Wait), checkProfile),
		}
	case errors.Is(err, wordpress.ErrPassword):
		return errPassword
	case errors.Is(err, wordpress.ErrNotMember):
		return errNotMember
	case errors.Is(err, tokens.ErrCapability):
		return &page.Problem{
			Status: http.StatusForbidden, Reason: "missing_capability", Title: "Your account may not connect",
			Message: fmt.Sprintf("This site asks for the capability %s, which the WordPress user %s lacks. Nothing was connected.", strings.Join(capabilities, " or "), user),
			Remedy:  "Log out of WordPress and start again as another user, or ask an administrator for a role that has it.",
		}
	}
	problem := page.Explain(err)
	problem.Remedy = "Reload this page in a minute. If that fails, start again. " + checkProfile
	return &problem
}

// leftBehind adds to a refusal that its password could not be deleted.
func leftBehind(refusal error, name string) error {
	problem := page.Explain(refusal)
	problem.Remedy += fmt.Sprintf(" The application password “%s” could not be deleted: revoke it in your WordPress profile.", name)
	return &problem
}
