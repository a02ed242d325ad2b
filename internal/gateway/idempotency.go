package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	retryKind = "idempotency"
	retryLife = 24 * time.Hour
	maxReplay = 256 << 10
)

// retry is what is kept under an idempotency key.
type retry struct {
	Digest []byte       `json:"digest"` // of the tool and its arguments
	Tiers  policy.Tiers `json:"tiers"`
	Result string       `json:"result,omitzero"` // sealed; empty while the outcome is unknown

	key     store.Key
	claimed bool
}

// takeIdempotencyKey takes the key out of the arguments. A plugin's own argument of that name stays.
func (r *run) takeIdempotencyKey() {
	name := tools.IdempotencyArg.Name
	if property, _ := r.call.Tool.Input.Property(name); property.Schema != tools.IdempotencyArg.Schema {
		return
	}
	key := r.call.Args.String(name)
	delete(r.call.Args, name)
	if key == "" || r.rehearsal {
		return
	}
	id := sha256.Sum256([]byte(r.call.Caller + " " + key))
	digest := sha256.New()
	digest.Write([]byte(r.name + " "))
	digest.Write(r.call.Args.Canonical())
	r.retry = &retry{Digest: digest.Sum(nil), key: r.call.Site.Key(retryKind, hex.EncodeToString(id[:]))}
}

// once runs the call, unless one with its idempotency key has run. Calls with one key take turns, on any node.
func (r *run) once(ctx context.Context) (tools.Result, error) {
	if r.retry == nil {
		return r.execute(ctx)
	}
	unlock, err := r.call.Lock(ctx, retryKind+" "+r.retry.key.ID)
	if err != nil {
		return tools.Result{}, err
	}
	defer unlock()
	earlier, err := store.Load[retry](ctx, r.site.Store, r.retry.key)
	if err == nil {
		return r.replay(ctx, &earlier)
	} else if !errors.Is(err, store.ErrNotFound) {
		return tools.Result{}, err
	}
	result, err := r.execute(ctx)
	if r.retry.claimed {
		r.settle(context.WithoutCancel(ctx), result, err)
	}
	return result, err
}

// claim takes the key just before the change, so that a refused call does not spend it.
func (r *run) claim(ctx context.Context) error {
	if r.retry == nil {
		return nil
	}
	r.retry.Tiers, r.retry.claimed = r.call.Tiers(), true
	return store.Save(ctx, r.site.Store, r.retry.key, r.retry, retryLife)
}

// settle keeps the result, or frees the key of a call that changed nothing. If the store fails, the claim stands,
// and a retry is told that the outcome is unknown.
func (r *run) settle(ctx context.Context, result tools.Result, err error) {
	if err != nil {
		if !r.changed {
			_ = r.site.Store.Delete(ctx, r.retry.key)
		}
		return
	}
	if len(result.JSON)+len(result.Content) > maxReplay {
		result = tools.Result{JSON: []byte(`{"note":"This call was made already. Its result was too large to keep."}`), IsError: result.IsError}
	}
	if r.retry.Result, err = keyring.SealText(ctx, r.site.Keys, r.retry.purpose(), result); err == nil {
		_ = store.Save(ctx, r.site.Store, r.retry.key, r.retry, retryLife)
	}
}

func (t *retry) purpose() string { return retryKind + " " + t.key.Site + " " + t.key.ID }

func (r *run) replay(ctx context.Context, earlier *retry) (tools.Result, error) {
	if !bytes.Equal(earlier.Digest, r.retry.Digest) {
		return tools.Result{}, tools.BadArgument(tools.IdempotencyArg.Name, "it was used for a call with another tool or other arguments. Use a new key for each change.")
	}
	if err := r.call.Need(earlier.Tiers, "The first call with this key needed more."); err != nil {
		return tools.Result{}, err
	}
	if err := r.applyRules(); err != nil {
		return tools.Result{}, err
	}
	if earlier.Result == "" {
		return tools.Result{}, tools.Fail("outcome_unknown",
			"The first call with this idempotency_key was sent, and its outcome is unknown, so it was not sent again. Check what WordPress holds; to try again, use a new key.")
	}
	r.notes = append(r.notes, "replayed")
	return keyring.OpenText[tools.Result](ctx, r.site.Keys, r.retry.purpose(), earlier.Result)
}
