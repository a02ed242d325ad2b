package tokens

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Examine checks that a password from a browser was made for the sign-in. Anybody can send one, so it waits with the
// other passwords that may be wrong. It counts toward no lockout: a right guess must also be of a random app_id.
func (k *Keeper) Examine(ctx context.Context, proof Proof) (wordpress.Password, error) {
	if err := k.Cache.guesses.Acquire(ctx); err != nil {
		return wordpress.Password{}, err
	}
	defer k.Cache.guesses.Release()
	return k.introspect(ctx, proof)
}

func (k *Keeper) introspect(ctx context.Context, proof Proof) (wordpress.Password, error) {
	given, err := k.WordPress.As(proof.Authorization).Introspect(ctx)
	if err == nil && proof.AppID != "" && !strings.EqualFold(given.AppID, proof.AppID) {
		return given, fmt.Errorf("%w: it was made for another sign-in", wordpress.ErrPassword)
	}
	return given, err
}

// Discard deletes a password that Examine passed, and of which no connection is to come.
func (k *Keeper) Discard(ctx context.Context, proof Proof, given wordpress.Password) error {
	proven := k.WordPress.As(proof.Authorization)
	user, err := proven.Me(ctx)
	if err != nil {
		return err
	}
	unlock, err := k.lockAccount(ctx, &Connection{Account: accountOf(user)})
	if err != nil {
		return err
	}
	defer unlock()
	return deletePassword(ctx, proven, given.UUID)
}

func accountOf(user *wordpress.User) string {
	return fmt.Sprint(user.ID, " ", user.Login, " ", user.Registered)
}
