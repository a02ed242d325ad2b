// Package signin sends a browser through WordPress's authorize-application.php and back, so that the site's own
// login and second factor apply. Nothing is stored until WordPress has vouched for the person.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	// CallbackSuffix ends the path of every Flow's Callback. Such requests carry a password, and are kept out of Caddy's logs.
	CallbackSuffix = "/signed-in"
	// AuthorizePath is WordPress's page, under its address.
	AuthorizePath = "/wp-admin/authorize-application.php"
)

// Flow is one kind of sign-in to one site. A T is carried through it, sealed in the URL, so keep that small.
type Flow[T any] struct {
	Connections  *tokens.Manager
	Callback     string         // the absolute URL that calls Finish
	Capabilities []string       // the user needs one of them
	Roles        policy.Ceiling // narrows the connection's tiers
	Address      policy.Address // the browser's
	Login        LoginPage
	// Once is the id of the connection to come, if sign-ins that share it may make only one. Default: a new id.
	Once string
}

func (f Flow[T]) purpose() string { return "sign-in " + f.Connections.Site + " " + f.Callback }

// Start redirects the browser to WordPress, which asks whether to authorize the named application.
// After an error nothing has been sent.
func (f Flow[T]) Start(w http.ResponseWriter, r *http.Request, application string, carried T) error {
	entrance, err := f.entrance(r.Context())
	if err != nil {
		return err
	}
	s := state[T]{
		Browser: Mark(w, r, f.Callback), AppID: uuid.NewString(), Connection: cmp.Or(f.Once, tokens.NewID()),
		Expires: time.Now().Add(Lifetime).Unix(), Carried: carried,
	}
	sealed, err := keyring.SealText(r.Context(), f.Connections.Keys, f.purpose(), s)
	if err != nil {
		return err
	}
	// WordPress 6.1 refuses a name that the user already has.
	name := fmt.Sprintf("%.60s (MCP %.4s)", unslashable.Replace(wordpress.PlainText(application)), s.AppID)
	target := entrance.Page(name, s.AppID, f.successURL(hyphenate(sealed)))
	if !loggedIn(r) {
		if target, err = entrance.ForVisitor(target); err != nil {
			return err
		}
	}
	page.Redirect(w, target.String())
	return nil
}

// unslashable replaces what WordPress's page would show with a backslash before it.
var unslashable = strings.NewReplacer(`'`, "’", ` "`, " “", `"`, "”", `\`, "/")

func (f Flow[T]) entrance(ctx context.Context) (Entrance, error) {
	index, err := f.Connections.PublicIndex(ctx)
	if err != nil {
		return Entrance{}, err
	}
	return FindEntrance(f.Connections.Site, index, f.Login)
}

func (f Flow[T]) successURL(state string) string { return f.Callback + "?state=" + state }

// Finish takes the browser's return. Once WordPress has vouched for it, Finish calls describe, and makes that
// connection under an ID of its own. The password that came in the URL is deleted, also when the sign-in is refused.
// page.Explain puts any error in words, and the T is valid whenever the state was. The caller answers, and after
// success must redirect, to get the URL out of sight.
func (f Flow[T]) Finish(w http.ResponseWriter, r *http.Request, describe func(T) (tokens.Connection, error)) (carried T, c tokens.Connection, err error) {
	w.Header().Set("Referrer-Policy", "no-referrer")
	ctx, query := context.WithoutCancel(r.Context()), r.URL.Query()
	s, err := keyring.OpenText[state[T]](ctx, f.Connections.Keys, f.purpose(), unhyphenate(query.Get("state")))
	if errors.Is(err, keyring.ErrInvalid) {
		return carried, c, errDamaged
	} else if err != nil {
		return carried, c, err
	}
	refusal := s.check(r, f.Callback)
	switch {
	case query.Get("password") != "":
	case refusal != nil && !Marked(r, f.Callback, s.Browser): // A no holds however late it comes.
		return s.Carried, c, refusal
	case query.Get("error") == "disabled":
		return s.Carried, c, ErrDisabled
	default:
		return s.Carried, c, ErrDeclined
	}
	proof := tokens.Proof{Authorization: wordpress.Basic(query.Get("user_login"), query.Get("password")), AppID: s.AppID, Capabilities: f.Capabilities, Roles: f.Roles}
	given, err := f.Connections.ExamineReturn(ctx, f.Address, proof)
	if err != nil {
		// After a reload the password is gone, and the person must not be sent to revoke its successor.
		if _, missing := f.Connections.Get(ctx, s.Connection); missing == nil && errors.Is(err, wordpress.ErrPassword) {
			err = ErrUsed
		}
		return s.Carried, c, explain(cmp.Or(refusal, err), "", nil)
	}
	if refusal == nil {
		var unlock func()
		if unlock, refusal = f.lock(ctx, s.Connection); refusal == nil {
			defer unlock()
			c, refusal = describe(s.Carried)
		}
	}
	if refusal != nil {
		if err := f.Connections.Discard(ctx, proof, given); err != nil && !errors.Is(err, wordpress.ErrPassword) {
			refusal = leftBehind(refusal, given.Name)
		}
		return s.Carried, c, refusal
	}
	c.ID = s.Connection
	c, err = f.Connections.Mint(ctx, proof, c)
	if err = explain(err, c.User, f.Capabilities); fault.Is(err, fault.MissingCapability, fault.NotAMember) {
		err = f.offerOtherAccount(ctx, err, given, query.Get("state"))
	}
	return s.Carried, c, err
}

// lock makes sure that no connection has come of the sign-in, and that none does until unlock.
func (f Flow[T]) lock(ctx context.Context, id string) (unlock func(), err error) {
	k := f.Connections
	waiting, cancel := context.WithTimeout(ctx, 2*k.WordPress.Timeout)
	defer cancel()
	if unlock, err = k.Store.Lock(waiting, store.Key{Site: k.Site, Kind: "sign-in", ID: id}); err != nil {
		return nil, err
	}
	if _, err = k.Get(ctx, id); errors.Is(err, tokens.ErrNoConnection) {
		return unlock, nil
	}
	unlock()
	if err == nil {
		err = ErrUsed
	}
	return nil, err
}
