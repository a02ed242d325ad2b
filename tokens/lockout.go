package tokens

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// lockouts names the counters of a guess. user is empty for a token.
func (knock *Knock) lockouts(user string) []ratelimit.Counter {
	var counters []ratelimit.Counter
	address := knock.Address.Bucket()
	if limit := knock.Doors.IPLockout; limit.Count > 0 {
		counters = append(counters, ratelimit.Counter{Name: "ip " + address, Limit: limit})
	}
	if limit := knock.Doors.UserLockout; limit.Count > 0 && user != "" {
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
func (k *Keeper) wrongGuess(ctx context.Context, knock *Knock, denial *Denial) error {
	wait, began, err := k.Limiter.Fail(ctx, k.Site, knock.lockouts(""))
	switch {
	case err != nil:
		return err
	case wait > 0:
		return lockedOut(denial.Door, wait)
	}
	denial.Began = began
	return denial
}

// holdPlace waits until each of the counters has room for one more guess.
func (k *Keeper) holdPlace(ctx context.Context, counters []ratelimit.Counter) (ratelimit.Attempt, error) {
	waiting, cancel := context.WithTimeout(ctx, k.WordPress.Timeout)
	defer cancel()
	attempt, wait, err := k.Limiter.Begin(waiting, k.Site, counters)
	switch {
	case waiting.Err() != nil && err != nil:
		return nil, &wordpress.Fault{Cause: wordpress.Busy, Message: "WordPress is still checking other sign-ins from this address. Try again in a moment."}
	case err == nil && wait > 0:
		return nil, lockedOut(DoorAppPassword, wait)
	}
	return attempt, err
}

// Queue waits for the turn of a request to WordPress that anybody can cause. All such requests share the slots of
// passwords that may be wrong, so connected agents keep theirs. An address holds one at a time and is never locked
// out, so a flood keeps nobody from signing in.
func (k *Keeper) Queue(ctx context.Context, address policy.Address) (leave func(), err error) {
	endTurn := func() {}
	turn, err := k.holdPlace(ctx, []ratelimit.Counter{{Name: "sign-in " + address.Bucket(), Limit: ratelimit.Limit{Count: 1, Window: time.Minute}}})
	if err == nil {
		endTurn = func() { turn.Release(ctx) }
	} else if !errors.Is(err, store.ErrUnavailable) { // A password from a browser must be deleted then too.
		return nil, err
	}
	if err := k.Cache.guesses.Acquire(ctx); err != nil {
		endTurn()
		return nil, err
	}
	return func() {
		k.Cache.guesses.Release()
		endTurn()
	}, nil
}

func lockedOut(door string, wait time.Duration) *Denial {
	return &Denial{
		Status: http.StatusTooManyRequests, Door: door, Reason: ReasonLockedOut, Wait: wait,
		Message: fmt.Sprintf("Too many failed sign-ins from this address. Mend the credential, and try again in %d seconds.", Seconds(wait)),
	}
}

// Seconds rounds a wait up, so that a client which obeys it is not early.
func Seconds(wait time.Duration) int { return int((wait + time.Second - 1) / time.Second) }
