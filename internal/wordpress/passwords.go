package wordpress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// ErrUserPasswordsOff means that WordPress keeps a user's application passwords, and takes none of them at present.
var ErrUserPasswordsOff = errors.New("application passwords are off for the user in WordPress")

func passwordsOf(userID int) string {
	return fmt.Sprintf("/wp/v2/users/%d/application-passwords", userID)
}

// WhyRefused looks into an ErrPassword of the user's. It returns ErrUserPasswordsOff, an outage that left the question open,
// or ErrPassword again. Only a route with the user's id tells these apart, and it does so before it asks who is signed in.
func (c Client) WhyRefused(ctx context.Context, userID int) error {
	_, err := Get[Password](ctx, c.As(""), passwordsOf(userID)+"/introspect", nil)
	switch {
	case Refused(err, "application_passwords_disabled_for_user"):
		return ErrUserPasswordsOff
	case ctx.Err() != nil, fault.Is(err, fault.Unreachable, fault.WordPressTimeout, fault.WordPressBusy):
		return cmp.Or(err, ctx.Err())
	}
	return ErrPassword
}

// Passwords lists a user's application passwords, with their uuids alone. Another user's take the capability edit_user.
func (c Client) Passwords(ctx context.Context, userID int) ([]Password, error) {
	return Get[[]Password](ctx, c, passwordsOf(userID), url.Values{"_fields": {"uuid"}})
}
