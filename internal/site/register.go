package site

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// A store that has lost a pause looks like one that never had it. So each link of this chain vouches for the next:
//
//	the node's file  names the store's identity
//	the identity     is written with entry 0 of the register, a log
//	the register     has an entry for each site whose switches are stored
//	the switches     are what every request is admitted under, at no further cost
//
// Redis evicts a log whole, so it cannot forget one site and keep entry 0.

var identityKey = store.Key{Kind: store.Register, ID: "identity"}

type identity struct {
	ID string `json:"id"`
	// Accepted means that the operator made it, so nodes take it in place of the one they knew.
	Accepted bool `json:"accepted,omitzero"`
	// Lost tells nodes that never knew the earlier one.
	Lost bool `json:"lost,omitzero"`
}

func entryOf(site string) store.Entry {
	digest := sha256.Sum256([]byte(site))
	return store.Entry{Log: store.Register, Seq: max(binary.BigEndian.Uint64(digest[:])&store.MaxSeq, 1), Value: []byte(site)}
}

// hasRegister looks for entry 0.
func (n *Node) hasRegister(ctx context.Context) (bool, error) {
	entries, err := n.Store.Read(ctx, "", store.Register, store.Span{Limit: 1})
	return len(entries) > 0, err
}

// entryFor says what the register has for a site: its name, or the serial that unregister left, or nothing.
func (n *Node) entryFor(ctx context.Context, site string) (registered bool, erased int64, err error) {
	seq := entryOf(site).Seq
	entries, err := n.Store.Read(ctx, "", store.Register, store.Span{From: seq, To: seq, Limit: 1})
	if len(entries) == 0 {
		return false, 0, err
	}
	erased = erasedAt(entries[0])
	return erased == 0, erased, nil
}

func erasedAt(entry store.Entry) int64 {
	serial, _ := strconv.ParseInt(string(entry.Value), 10, 64) // A site's name is no number.
	return serial
}

// register writes a site's entry, which follows the storing of its switches.
func (n *Node) register(ctx context.Context, entry store.Entry) error {
	return n.Store.Apply(store.Urgent(ctx), []store.Change{store.LogChange("", []store.Entry{entry})})[0]
}

// StoreUp reports whether the last Check passed.
func (n *Node) StoreUp() bool { return n.up.Load() }

// ready does no I/O once Check has passed, until it finds a loss or damage. A mere outage is left to each request
// to find, since it may be that of one master in a Cluster.
func (n *Node) ready(ctx context.Context) error {
	if n.trusted.Load() {
		return nil
	}
	return n.Check(ctx)
}

// Check makes sure that the store is the one this node knows, and that the secret opens it.
func (n *Node) Check(ctx context.Context) error {
	err := n.CheckIdentity(ctx)
	if err == nil {
		err = n.LoadKeys(ctx)
	}
	if ctx.Err() == nil {
		n.up.Store(err == nil)
	}
	if err == nil || errors.Is(err, store.ErrLost) || errors.Is(err, store.ErrDamaged) {
		n.trusted.Store(err == nil)
	}
	return err
}

// SetSecretLoader names what gives Keys their secrets. While the keys do not load, each Check calls it again.
func (n *Node) SetSecretLoader(load func() error) { n.secretLoader.Store(&load) }

// LoadKeys is the part of Check that a lost store can pass.
func (n *Node) LoadKeys(ctx context.Context) error {
	err := n.Keys.Ready(ctx)
	if load := n.secretLoader.Load(); err != nil && load != nil && !errors.Is(err, store.ErrUnavailable) {
		if err := (*load)(); err != nil {
			return fault.NoSecret.Hide(fmt.Errorf("%w: its secret file cannot be used: %w", store.ErrUnavailable, err),
				"The gateway cannot read or make its secret file. Its log tells the operator why. Keep your credential, and try again later.")
		}
		err = n.Keys.Ready(ctx)
	}
	return err
}

// CheckIdentity is the part of Check that needs no secret.
func (n *Node) CheckIdentity(ctx context.Context) error {
	for {
		// This is read first, so that it is never newer than what the store gives.
		known := n.local.load().Store
		raw, found, whole, err := n.readIdentity(ctx)
		switch {
		case err != nil:
			return err
		case found.Lost:
			return store.ErrLost
		case whole && found.ID != "" && (found.ID == known || known == "" || found.Accepted):
			n.adopt(known, found.ID)
			return nil
		case !whole && raw == nil && known == "":
			// The store is new, or of a release that kept no identity. If it is too full to take one, it still serves.
			// Requests share one try, since it walks the whole store.
			_, err, _ := n.founding.Do("", safe.Flight(func() (struct{}, error) {
				return struct{}{}, n.writeIdentity(context.WithoutCancel(ctx), store.Change{}, identity{ID: rand.Text()})
			}))
			if err != nil && !errors.Is(err, store.ErrConflict) {
				return ctx.Err()
			}
		default:
			if swapped, err := n.Store.Swap(store.Urgent(ctx), identityKey, raw, []byte(`{"lost":true}`), 0); swapped || err != nil {
				return store.ErrLost
			}
		}
	}
}

// readIdentity also says whether the register is there.
func (n *Node) readIdentity(ctx context.Context) (raw []byte, found identity, whole bool, err error) {
	if whole, err = n.hasRegister(ctx); err != nil {
		return nil, found, false, err
	}
	if raw, err = store.Lookup(ctx, n.Store, identityKey); raw != nil && !whole {
		whole, err = n.hasRegister(ctx) // Another node may just have written both.
	}
	_ = json.Unmarshal(raw, &found) // One that is unreadable has no id.
	return raw, found, whole, err
}

func (n *Node) adopt(known, id string) {
	if id == known {
		return
	}
	if known != "" {
		n.Forget()
	}
	// If the file cannot be written, SaveLocal reports that and tries again.
	_ = n.local.update(func(l *localState) { l.Store = id })
}

// writeIdentity completes change, which says what it may replace, and registers every site that has switches.
func (n *Node) writeIdentity(ctx context.Context, change store.Change, id identity) error {
	sites, err := n.Store.Sites(ctx)
	if err != nil {
		return err
	}
	change.Key, change.Add = identityKey, []store.Entry{{Log: store.Register, Value: []byte{}}}
	err = n.eachSwitches(ctx, sites, func(site string, raw []byte) error {
		if raw != nil {
			change.Add = append(change.Add, entryOf(site))
		}
		return nil
	})
	if err != nil {
		return err
	}
	change.Next, _ = json.Marshal(id) // It has only text and flags.
	return n.Store.Apply(store.Urgent(ctx), []store.Change{change})[0]
}

// eachSwitches visits the stored switches of the sites. raw is nil where there are none.
func (n *Node) eachSwitches(ctx context.Context, sites []string, each func(site string, raw []byte) error) error {
	for part := range slices.Chunk(sites, 1000) {
		stored, err := store.LookupEach(ctx, n.Store, part, switchesKey)
		if err != nil {
			return err
		}
		for i, raw := range stored {
			if err := each(part[i], raw); err != nil {
				return err
			}
		}
	}
	return nil
}

// Loss is what a store was found to have lost.
type Loss struct {
	// Store means that it was emptied or replaced, or that it cannot be told what is missing.
	Store bool `json:"store"`
	// Sites have lost their pauses or their latest revocations.
	Sites []string `json:"sites"`
}

// AcceptLoss makes every node go on with the store as it now is.
func (n *Node) AcceptLoss(ctx context.Context) (loss Loss, err error) {
	err = n.CheckIdentity(ctx)
	if loss.Store = errors.Is(err, store.ErrLost); err != nil && !loss.Store {
		return loss, err
	}
	var sites []string
	err = store.Walk(ctx, n.Store, "", store.Register, store.Span{From: 1, To: store.MaxSeq, Limit: 1000}, func(entry store.Entry) (bool, error) {
		if erasedAt(entry) == 0 {
			sites = append(sites, string(entry.Value))
		}
		return true, nil
	})
	if err != nil {
		return loss, err
	}
	slices.Sort(sites)
	err = n.eachSwitches(ctx, sites, func(site string, raw []byte) error {
		if switches, err := decodeSwitches(site, raw); err == nil && raw != nil && !switches.Lost {
			return nil
		}
		loss.Sites = append(loss.Sites, site)
		return n.markSwitches(ctx, site, raw, false, 0)
	})
	if err == nil {
		err = n.writeIdentity(ctx, store.Change{Force: true}, identity{ID: rand.Text(), Accepted: true})
	}
	if err == nil {
		err = n.Check(ctx)
	}
	return loss, err
}

// missCheckEvery bounds what made-up credentials can add to the store's load.
const missCheckEvery = 100 * time.Millisecond

// explainMiss returns store.ErrLost if that is why a connection is not in the store. Its client would take a 401 as
// final, and throw away a credential that a restore brings back. expected means that the node has just seen it.
func (n *Node) explainMiss(ctx context.Context, expected bool) error {
	if !n.trusted.Load() || expected || n.missChecks.Allow() {
		if err := n.Check(ctx); errors.Is(err, store.ErrLost) {
			return err
		}
	}
	return nil
}
