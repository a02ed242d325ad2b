package signin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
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
	ErrDeclined = fault.Declined.Page("You did not approve the sign-in",
		"WordPress was told not to connect, so nothing has changed.",
		"You can close this page.")
	// ErrLate means that a step took longer than Lifetime.
	ErrLate = fault.SignInExpired.Page("This sign-in took too long",
		fmt.Sprintf("A sign-in must be finished within %.0f minutes. Nothing was connected.", Lifetime.Minutes()),
		startAgain)
	// ErrOtherBrowser means that the browser lacks the cookie of the one that began.
	ErrOtherBrowser = fault.OtherBrowser.Page("This sign-in began in another browser",
		"A sign-in must end in the browser in which it began, with cookies allowed for this site. Nothing was connected.",
		"If you began it, start again and stay in one browser. If somebody sent you the link, do not follow it again: they may be after your account.")
	errDamaged = fault.BadState.Page("This link is not valid",
		"The address is incomplete, or belongs to no sign-in of this site.",
		startAgain+" "+checkProfile)
	// ErrUsed means that a connection has come of the sign-in already.
	ErrUsed = fault.SignInUsed.Page("This sign-in is already finished",
		"Each sign-in works once, and this one has been used.",
		"If you are not connected, go back to where you began and start again.")
	// ErrDisabled means that WordPress's page would not make a password for the person.
	ErrDisabled = fault.PasswordsOff.Page("WordPress will not connect this account",
		"Application passwords are off for your account or for the whole site, or the site's admin pages are behind HTTP Basic authentication.",
		"Ask whoever runs this site to allow application passwords for you.").WithStatus(http.StatusForbidden)
	errPassword = fault.BadPassword.Page("This sign-in is used up or not valid",
		"WordPress does not accept the password in this link. A link works once, so this is what reloading or going back does.",
		"Start again. If it happens every time, tell whoever runs this site: a server in front of PHP may be "+
			"dropping the Authorization header. "+checkProfile).WithStatus(http.StatusBadRequest)
	errNotMember = fault.NotAMember.Page("Your account is not a member of this site",
		"You are signed in to the network, but have no role on this site.",
		"Ask an administrator to add you, and start again. "+checkProfile)
)

// explain turns the errors of minting into problems.
func explain(err error, user string, capabilities []string) error {
	if err == nil {
		return nil
	}
	switch shown := fault.From(err); {
	case shown.Title != "":
		return err
	case shown.Reason == fault.LockedOut:
		return fault.LockedOut.Page("Too many sign-ins have failed", "Many links that were not valid have come from your network address.",
			fmt.Sprintf("Reload this page in %d seconds. If that fails, start again. %s", shown.RetryAfter(), checkProfile))
	case errors.Is(err, wordpress.ErrPassword):
		return errPassword
	case errors.Is(err, wordpress.ErrNotMember):
		return errNotMember
	case errors.Is(err, tokens.ErrCapability):
		return fault.MissingCapability.Page("Your account may not connect",
			fmt.Sprintf("You are logged in to WordPress as %s, and this site asks for %s. Nothing was connected.", user, roleWith(capabilities)),
			"Use another account, or ask an administrator to change your role.").WithStatus(http.StatusForbidden)
	}
	problem := page.Explain(err)
	problem.Remedy = "Reload this page in a minute. If that fails, start again. " + checkProfile
	return problem
}

// leftBehind adds to a refusal that its password could not be deleted.
func leftBehind(refusal error, name string) error {
	problem := page.Explain(refusal)
	problem.Remedy += fmt.Sprintf(" The application password “%s” could not be deleted: revoke it in your WordPress profile.", name)
	return problem
}
