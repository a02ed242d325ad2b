package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	idempotencyKind = "idempotency"
	idempotencyLife = 24 * time.Hour
	maxReplay       = 32 << 10
)

// idempotency is what is kept under an idempotency key.
type idempotency struct {
	Digest []byte       `json:"digest"` // of the tool and its arguments
	Tiers  policy.Tiers `json:"tiers"`
	Result string       `json:"result,omitzero"` // sealed; empty while the outcome is unknown

	key      store.Key
	reserved bool
}

func (i *idempotency) purpose() string { return idempotencyKind + " " + i.key.Site + " " + i.key.ID }

// takeIdempotencyKey takes the key out of the arguments. A plugin's own argument of that name stays.
func (c *call) takeIdempotencyKey() {
	name := tools.IdempotencyArg.Name
	if property, _ := c.Tool.Input.Property(name); property.Schema != tools.IdempotencyArg.Schema {
		return
	}
	key := c.Args.String(name)
	if delete(c.Args, name); key == "" {
		return
	}
	id, digest := sha256.Sum256([]byte(c.Caller+" "+key)), sha256.New()
	digest.Write([]byte(c.name + " "))
	digest.Write(c.Args.Canonical())
	c.idempotency = &idempotency{Digest: digest.Sum(nil), key: c.Site.Key(idempotencyKind, hex.EncodeToString(id[:]))}
}

// replay gives the result of an earlier call with the same key, or nil. Calls with one key take turns, on any node.
func (c *call) replay(ctx context.Context) (*tools.Result, error) {
	own := c.idempotency
	if own == nil {
		return nil, nil
	}
	if err := c.Locks.Take(ctx, idempotencyKind+" "+own.key.ID); err != nil {
		return nil, err
	}
	earlier, err := store.Load[idempotency](ctx, c.req.Store, own.key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case !bytes.Equal(earlier.Digest, own.Digest):
		return nil, fault.BadArgument(tools.IdempotencyArg.Name, "it was used for a call with another tool or other arguments. Use a new key for each change.")
	}
	c.Need(earlier.Tiers, "The first call with this key needed more.")
	if _, err := c.authorize(&tools.Plan{Needs: c.Needs}); err != nil {
		return nil, err
	}
	if earlier.Result == "" {
		return nil, fault.OutcomeUnknown.Errorf("The first call with this idempotency_key was sent, and its outcome is unknown, so it was not sent again. Check what WordPress holds; to try again, use a new key.")
	}
	c.note("replayed")
	result, err := keyring.OpenText[tools.Result](ctx, c.req.Keys, own.purpose(), earlier.Result)
	return &result, err
}

// reserveKey takes the key just before the change, so that a refused call does not spend it.
func (c *call) reserveKey(ctx context.Context) error {
	if c.idempotency == nil {
		return nil
	}
	c.idempotency.Tiers, c.idempotency.reserved = c.Tiers(), true
	return store.Save(ctx, c.req.Store, c.idempotency.key, c.idempotency, idempotencyLife)
}

// keepResult stores the result under the key, or frees the key of a call that changed nothing. If the store fails, the key
// stays reserved, and a retry is told that the outcome is unknown.
func (c *call) keepResult(ctx context.Context, result tools.Result, err error) {
	own := c.idempotency
	if own == nil || !own.reserved {
		return
	}
	if err != nil {
		if !c.outcomes.Changed() && !errors.Is(err, safe.ErrPanic) {
			_ = c.req.Store.Delete(ctx, own.key)
		}
		return
	}
	if len(result.JSON)+len(result.Content) > maxReplay {
		result = abridge(result)
	}
	own.Tiers = c.Tiers()
	if own.Result, err = keyring.SealText(ctx, c.req.Keys, own.purpose(), result); err == nil {
		_ = store.Save(store.Unlimited(ctx), c.req.Store, own.key, own, idempotencyLife)
	}
}

// abridge keeps a result's short fields, such as its id and change_id, and says that the rest is missing.
func abridge(result tools.Result) tools.Result {
	const shortField, mostFields = 1 << 10, maxReplay >> 11
	fields, kept := field.Parse(result.JSON), field.Map{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if len(name)+len(fields[name]) <= shortField && len(kept) < mostFields {
			kept[name] = fields[name]
		}
	}
	kept["note"] = schema.Quote("This call was made already. Its result was too large to keep, so only its short fields are here.")
	return tools.Result{JSON: kept.JSON(), IsError: result.IsError}
}
