package approvals

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/diff"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Details are what a person judges a request by.
type Details struct {
	Arguments []Argument `json:"arguments"`
	Effect
	// Summary, if set, replaces the request's.
	Summary string `json:"-"`
	// Call is never shown. It is nil if the call has no target that could change, or is too large to keep.
	Call *Call `json:"rehearsal,omitzero"`
}

// Effect is what a call would do to its target.
type Effect struct {
	Diff diff.Diff `json:"diff"`
	// Whole is the target afterwards, with what stays the same: the text that would go live when a draft is published.
	Whole    string `json:"whole,omitzero"`
	WholeCut bool   `json:"whole_cut,omitzero"`
}

// EffectOf makes a preview fit to be kept and shown.
func EffectOf(preview change.Preview) Effect {
	effect := Effect{Diff: diff.Compare(preview.Before, preview.After)}
	if preview.Whole != preview.After {
		effect.Whole, effect.WholeCut = blocks.Clip(preview.Whole, maxShown), len(preview.Whole) > maxShown
	}
	return effect
}

// Call is what it takes to plan the call again.
type Call struct {
	Arguments string       `json:"arguments"` // as JSON
	Held      policy.Tiers `json:"held"`      // a tool may choose its way by them
}

// Argument is one of a call's, as text. The page must say so when it is not the whole truth.
type Argument struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Masked bool   `json:"masked,omitzero"` // something that looks like a secret is left out
	Cut    bool   `json:"cut,omitzero"`
}

const (
	// MaxArguments caps the arguments that are kept whole.
	MaxArguments = 2 << 20

	maxShown  = 512 << 10 // all values together, beyond which each has minShown
	minShown  = 1 << 10
	maxListed = 200
	maxName   = 200
)

// Show spells arguments out for a person, without secrets.
func Show(args schema.Args, exposure policy.Exposure) []Argument {
	shown, room := []Argument{}, maxShown
	for i, name := range slices.Sorted(maps.Keys(args)) {
		if i == maxListed {
			return append(shown, Argument{Name: "…", Cut: true})
		}
		argument := show(name, args[name], exposure, max(room, minShown))
		shown, room = append(shown, argument), room-len(argument.Value)
	}
	return shown
}

func show(name string, value jsontext.Value, exposure policy.Exposure, limit int) Argument {
	argument, one := Argument{Name: blocks.Clip(name, maxName)}, schema.Args{name: value}
	if text := one.String(name); len(text) > limit {
		argument.Cut, one[name] = true, schema.Quote(blocks.Clip(text, limit))
	}
	object, _ := exposure.JSON(one.JSON()) // On an error nothing is shown.
	masked := schema.Args{"": object}.Object("")
	argument.Masked, argument.Value = !bytes.Equal(masked.Canonical(), one.Canonical()), masked.String(name)
	return argument
}

const detailsKind = "approval_details"

// storedDetails also lead from a request's id to its ledger.
type storedDetails struct {
	Details
	Caller string `json:"connection"`
}

func (b Book) saveDetails(ctx context.Context, r *Request, details Details) error {
	sealed, err := keyring.SealText(ctx, b.Keys, b.purpose(detailsKind, r.ID), storedDetails{details, r.Caller})
	if err != nil {
		return err
	}
	return b.Store.Put(ctx, b.key(detailsKind, r.ID), []byte(sealed), Life)
}

// Revise keeps the effect that a person approved, in place of the one that the call first had.
func (b Book) Revise(ctx context.Context, r *Request, effect Effect) error {
	stored, err := b.loadDetails(ctx, r.ID)
	if err != nil {
		return err
	}
	stored.Effect = effect
	return b.saveDetails(store.Unlimited(ctx), r, stored.Details)
}

func (b Book) loadDetails(ctx context.Context, id string) (storedDetails, error) {
	return keyring.Load[storedDetails](ctx, b.Keys, b.purpose(detailsKind, id), b.key(detailsKind, id), ErrNotFound)
}

func (b Book) dropDetails(ctx context.Context, ids ...string) {
	for _, id := range ids {
		_ = b.Store.Delete(ctx, b.key(detailsKind, id)) // They expire anyway.
	}
}
