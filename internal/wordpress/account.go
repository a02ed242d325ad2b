package wordpress

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// ErrPassword means that WordPress does not take the credential as an application password.
var ErrPassword = errors.New("WordPress does not accept this application password")

// ErrNotMember means that the password is good on the multisite network, but its user is not one of this site's.
var ErrNotMember = errors.New("the WordPress user is not a member of this site")

// User is the signed-in user.
type User struct {
	ID           int          `json:"id"`
	Login        string       `json:"username"`
	Name         string       `json:"name"`
	Registered   string       `json:"registered_date"`
	Roles        []string     `json:"roles"`
	Capabilities Capabilities `json:"capabilities"`
	// Tenure is when the id has been this user's, as the gateway knows it. Nil means always.
	Tenure []Period `json:"-"`
	// ACF is set on a site that has Advanced Custom Fields, which nothing in the REST index shows.
	ACF Presence `json:"acf"`
}

// Presence notes that WordPress gave a field, and drops its value.
type Presence bool

// UnmarshalJSON takes any value but false and null.
func (p *Presence) UnmarshalJSON(data []byte) error {
	*p = string(data) != "false" && string(data) != "null"
	return nil
}

// Capabilities holds those that a user has.
type Capabilities map[string]bool

// UnmarshalJSON reads PHP's idea of a set: [] when it is empty, and any truthy value for a member.
func (c *Capabilities) UnmarshalJSON(data []byte) error {
	var values map[string]jsontext.Value
	if jsontext.Value(data).Kind() == '{' {
		if err := json.Unmarshal(data, &values); err != nil {
			return err
		}
	}
	*c = make(Capabilities, len(values))
	for name, value := range values {
		switch string(value) {
		case "false", "null", "0", `""`, `"0"`:
		default:
			(*c)[name] = true
		}
	}
	return nil
}

// Can reports whether the user has the capability.
func (u *User) Can(capability string) bool {
	return policy.Capabilities(u.Capabilities).Any(capability)
}

// Password is an application password.
type Password struct {
	UUID    string `json:"uuid"`
	AppID   string `json:"app_id"`
	Name    string `json:"name"`
	Created string `json:"created"`
	Secret  string `json:"password"` // only when it was just made
}

//nolint:gosec // A route and an error's code.
const (
	passwordsRoute   = "/wp/v2/users/me/application-passwords"
	passwordNotFound = "rest_application_password_not_found"
)

var errMethodDropped = fault.Crashed.Errorf("WordPress took a read for a write, so the gateway sends it nothing more. " +
	"Something in front of it drops the query parameter _method, and the operator must let that through.")

// Me returns the user whom the client signs in as, or ErrPassword.
func (c Client) Me(ctx context.Context) (*User, error) {
	user, err := Get[User](ctx, c, "/wp/v2/users/me", url.Values{
		"context": {"edit"}, "_fields": {"id,username,name,registered_date,roles,capabilities,acf"},
		// A read ignores this, and a write is refused for it. Every credential is checked here before it is used, so
		// where reads would arrive as writes, none is sent.
		"email": {"none"},
	})
	if Refused(err, "rest_invalid_param") {
		return nil, errMethodDropped
	}
	if err != nil {
		return nil, c.signInError(ctx, err)
	}
	if user.ID == 0 || user.Login == "" {
		return nil, fault.NotJSON.Errorf("WordPress did not say who the user is. A plugin may be changing the users/me route.")
	}
	if len(user.Roles) == 0 {
		return &user, c.recogniseSuperAdmin(ctx, &user)
	}
	return &user, nil
}

// recogniseSuperAdmin makes a user without a role an administrator, if WordPress treats them as one. A network's super admin
// may do everything on every site, and WordPress lists no capability for that.
func (c Client) recogniseSuperAdmin(ctx context.Context, user *User) error {
	if user.Can("activate_plugins") {
		return nil // Then the route proves nothing more.
	}
	_, err := Get[[]struct{}](ctx, c, "/wp/v2/plugins", url.Values{"_fields": {"plugin"}, "status": {"active"}})
	if err == nil {
		user.Roles, user.Capabilities = []string{"administrator"}, Capabilities{policy.EveryCapability: true}
	} else if !Hidden(err) {
		return err
	}
	return nil
}

// Introspect proves that the client signs in with an application password, and describes it.
// Most routes take a wrong password for an anonymous visitor, and with some plugins an account's password passes them.
func (c Client) Introspect(ctx context.Context) (Password, error) {
	password, err := Get[Password](ctx, c, passwordsRoute+"/introspect", url.Values{"_fields": {"uuid,app_id,name,created"}})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == passwordNotFound && refusal.Status == http.StatusNotFound {
		return password, errMethodDropped // It looked for a password named "introspect" to update.
	}
	if err == nil && password.UUID == "" {
		err = fault.NotJSON.Errorf("WordPress did not describe the application password. A plugin may be changing its REST API.")
	}
	return password, c.signInError(ctx, err)
}

func (c Client) signInError(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	switch {
	case !ok, fault.Is(err, fault.Maintenance):
		return err
	case refusal.Code == "application_passwords_disabled":
		return errPasswordsOff()
	case refusal.Code == "rest_user_invalid_id":
		return ErrNotMember
	// WordPress forbids caching for a user who is signed in, to whom only a plugin says that they are not.
	case refusal.Code == "rest_not_logged_in" && !refusal.uncached,
		Refused(err, "rest_no_authenticated_app_password", "application_passwords_disabled_for_user", "incorrect_password", "invalid_username", "invalid_email"):
		return ErrPassword
	case refusal.Status == http.StatusUnauthorized:
		if closed, err := c.refusesEverybody(ctx, refusal); !closed {
			return cmp.Or(err, ErrPassword)
		}
		return inMaintenance(refusal)
	case SaysMaintenance(err):
		return inMaintenance(refusal)
	}
	return fault.Crashed.Errorf("WordPress refused to check the credential (%s, HTTP %d). A security or maintenance plugin may be blocking its users routes.", refusal.Code, refusal.Status).Because(err)
}

// CreatePassword makes an application password for the client's user. appID may be empty.
func (c Client) CreatePassword(ctx context.Context, name, appID string) (Password, error) {
	return Send[Password](ctx, c, http.MethodPost, passwordsRoute, nil, struct {
		Name  string `json:"name"`
		AppID string `json:"app_id,omitempty"`
	}{name, appID})
}

// DeletePassword deletes one of the user's application passwords, which may be the client's own.
func (c Client) DeletePassword(ctx context.Context, uuid string) error {
	_, err := c.Do(ctx, Request{Method: http.MethodDelete, Route: passwordsRoute + "/" + url.PathEscape(uuid)})
	if err == nil || Refused(err, passwordNotFound) {
		return nil
	}
	return c.signInError(ctx, err)
}
