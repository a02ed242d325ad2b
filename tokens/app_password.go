package tokens

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// maxBasic is far above a name or email address of 100 bytes with a password of 29.
const maxBasic = 512

// appPassword is the one door whose credential only WordPress can check, so every guess holds a place first.
func (m *Manager) appPassword(ctx context.Context, auth *AuthRequest, credential string) (*Caller, error) {
	if !auth.Doors.AppPassword {
		return nil, closedDoor(DoorAppPassword)
	}
	decoded, err := base64.StdEncoding.DecodeString(credential)
	user, password, _ := strings.Cut(string(decoded), ":")
	user, password = strings.TrimSpace(user), strings.TrimSpace(password)
	if err != nil || user == "" || password == "" || len(decoded) > maxBasic || strings.Contains(user, "<") {
		// WordPress strips tags from a name, which would give one user endless names to count under.
		return nil, m.wrongGuess(ctx, auth, deny(DoorAppPassword, fault.BadPassword, `After "Basic" comes the base64 of user:application-password.`))
	}
	if wait, err := m.Limiter.Locked(ctx, m.Site, auth.lockouts(user)); err != nil {
		return nil, err
	} else if wait > 0 {
		return nil, lockedOut(DoorAppPassword, wait)
	}
	digest := sha256.Sum256(decoded)
	key := string(digest[:])
	e := m.Cache.find(key)
	if e == nil {
		e = m.Cache.add(key)
	}
	v := e.current(func() verdict {
		known := e.verdict.Load()
		return m.guess(context.WithoutCancel(ctx), auth, user, password, known != nil && known.err == nil)
	})
	if v.err != nil {
		m.Cache.remove(key)
		return nil, v.err
	}
	return &Caller{
		Door: DoorAppPassword, ID: "app:" + v.password.UUID, Client: v.password.Name,
		Tiers: policy.All, User: v.user, Authorization: v.authorization, entry: e,
	}, nil
}

// guess asks WordPress about a password. Only its refusal counts as a failure: a fault does not.
func (m *Manager) guess(ctx context.Context, auth *AuthRequest, user, password string, wasGood bool) verdict {
	attempt, err := m.holdPlace(ctx, auth.lockouts(user))
	if err != nil {
		return verdict{err: err}
	}
	defer attempt.Release(ctx)
	if !wasGood {
		if err := m.Cache.checks.acquire(ctx, auth.Address.Bucket(), false); err != nil {
			return verdict{err: err}
		}
		defer func() { m.Cache.checks.release(auth.Address.Bucket(), errors.Is(err, wordpress.ErrPassword)) }()
	}
	self := m.WordPress.As(wordpress.Basic(user, password))
	v := verdict{authorization: self.Authorization}
	if v.password, err = self.Introspect(ctx); err == nil {
		v.user, err = m.identify(ctx, self, nil)
	}
	switch v.err = err; {
	case errors.Is(v.err, wordpress.ErrNotMember):
		v.err = fault.NotAMember.Errorf("This WordPress user is not a member of this site.").Of(fault.Credential{Door: DoorAppPassword, User: user})
	case errors.Is(v.err, wordpress.ErrPassword):
		v.err = wrongPassword(ctx, attempt, user)
	}
	return v
}

// secretShape matches a token or an application password that was typed in place of the user name.
var secretShape = regexp.MustCompile(`^(wpmcp_.*|([[:alnum:]]{4} ?){6})$`)

func wrongPassword(ctx context.Context, attempt *ratelimit.Attempt, user string) (err error) {
	denial := deny(DoorAppPassword, fault.BadPassword, "WordPress does not accept this user name and application password. An account's own password never works. "+
		"If they are right, a server in front of PHP may be dropping the Authorization header.")
	if !secretShape.MatchString(user) {
		denial.Credential.User = user
	}
	began, err := attempt.Fail(ctx)
	if err != nil {
		return err
	}
	denial.Credential.Lockouts = names(began)
	return denial
}
