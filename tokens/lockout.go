package tokens

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// lockouts names the counters of a guess. user is empty for a token.
func (auth *AuthRequest) lockouts(user string) []ratelimit.Counter {
	var counters []ratelimit.Counter
	address := auth.Address.Bucket()
	if limit := auth.Doors.IPLockout; limit.Count > 0 {
		counters = append(counters, ratelimit.Counter{Name: "ip " + address, Limit: limit})
	}
	if limit := auth.Doors.UserLockout; limit.Count > 0 && user != "" {
		counters = append(counters, ratelimit.Counter{Name: "user " + FoldUser(user) + " " + address, Limit: limit})
	}
	return counters
}

// Lockout tells whom a lockout's name holds out. user is empty when it is the whole address.
func Lockout(name string) (user, address string) {
	kind, rest, _ := strings.Cut(name, " ")
	if kind != "user" {
		return "", rest
	}
	user, address, _ = strings.Cut(rest, " ")
	return user, address
}

// FoldUser gives one name to the spellings that WordPress takes for one user: it ignores case, accents and spacing.
func FoldUser(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Mn, unicode.C) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
}

// wrongGuess counts a credential that was never issued against its address.
// The credential has been looked at first, so a valid one works from a locked-out address.
func (m *Manager) wrongGuess(ctx context.Context, auth *AuthRequest, denial *fault.Error) error {
	wait, began, err := m.Limiter.Fail(ctx, m.Site, auth.lockouts(""))
	switch {
	case err != nil:
		return err
	case wait > 0:
		return lockedOut(denial.Credential.Door, wait)
	}
	return denial.Of(fault.Credential{Door: denial.Credential.Door, Lockouts: names(began)})
}

// holdPlace waits until each of the counters has room for one more guess.
func (m *Manager) holdPlace(ctx context.Context, counters []ratelimit.Counter) (*ratelimit.Attempt, error) {
	waiting, cancel := context.WithTimeout(ctx, m.WordPress.Timeout)
	defer cancel()
	attempt, wait, err := m.Limiter.Begin(waiting, m.Site, counters)
	switch {
	case waiting.Err() != nil && err != nil:
		return nil, fault.WordPressBusy.Errorf("WordPress is still checking other sign-ins from this address. Try again in a moment.")
	case err == nil && wait > 0:
		return nil, lockedOut(DoorAppPassword, wait)
	}
	return attempt, err
}

// returnLockout bounds the PHP that one address starts with made-up returns from WordPress's login. It is short and
// apart from the doors' lockouts, so that a program with a wrong password keeps nobody in its office from signing in.
var returnLockout = ratelimit.Limit{Count: 10, Window: time.Minute}

// ExamineReturn is Examine for a password that a browser brings from WordPress's login, which anybody can imitate.
// An address has one such check in PHP at a time. fault.LockedOut means that it has sent too many wrong ones.
func (m *Manager) ExamineReturn(ctx context.Context, from policy.Address, proof Proof) (_ wordpress.Password, err error) {
	address := from.Bucket()
	failures := []ratelimit.Counter{{Name: "return " + address, Limit: returnLockout}}
	turn, err := m.holdPlace(ctx, []ratelimit.Counter{{Name: "sign-in " + address, Limit: ratelimit.Limit{Count: 1, Window: time.Minute}}})
	if err == nil {
		defer turn.Release(ctx)
		if wait, _ := m.Limiter.Locked(ctx, m.Site, failures); wait > 0 {
			return wordpress.Password{}, lockedOut("", wait)
		}
	} else if !errors.Is(err, store.ErrUnavailable) { // A password from a browser must be deleted then too.
		return wordpress.Password{}, err
	}
	if err := m.Cache.checks.acquire(ctx, address, true); err != nil {
		return wordpress.Password{}, err
	}
	defer func() {
		wrong := errors.Is(err, wordpress.ErrPassword)
		if m.Cache.checks.release(address, wrong); wrong {
			_, _, _ = m.Limiter.Fail(ctx, m.Site, failures) // The return is refused either way.
		}
	}()
	return m.Examine(ctx, proof)
}

func lockedOut(door string, wait time.Duration) *fault.Error {
	return deny(door, fault.LockedOut, "Too many failed sign-ins from this address. Mend the credential, and try again in %d seconds.", fault.Seconds(wait)).After(wait)
}

func names(counters []ratelimit.Counter) (all []string) {
	for _, counter := range counters {
		all = append(all, counter.Name)
	}
	return all
}
