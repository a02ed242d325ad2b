package keyring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// roundGap limits how often made-up key ids can make the ring read the store.
	roundGap = 50 * time.Millisecond
	// roundTimeout outlasts the lock of a node that died while making a key.
	roundTimeout = 2 * store.Lease
)

// round is one reading of the store, shared by all who asked before it started.
type round struct {
	done chan struct{}
	set  *keySet
	err  error
}

// Sync reads the keys again, wraps them with the configured secrets, and puts back any that the
// store has lost. If only some keys open, it returns ErrWrongSecret and the others still work.
func (r *Ring) Sync(ctx context.Context) error {
	set, err := r.reload(ctx)
	if err != nil {
		return err
	}
	for id, key := range set.byID {
		if key == nil {
			return fmt.Errorf("key %s: %w", id, ErrWrongSecret)
		}
	}
	return nil
}

// Fits returns ErrWrongSecret if value, about to be imported under key, is a data key that the
// secrets do not open.
func (r *Ring) Fits(key store.Key, value []byte) error {
	if key.Site != "" || key.Kind != kind {
		return nil
	}
	var stored storedKey
	if json.Unmarshal(value, &stored) != nil {
		return ErrWrongSecret
	}
	// An import replaces nothing, so a backup from before a rotation needs no old secret where the key is still there.
	if set := r.loaded.Load(); (set == nil || set.secrets != r.secrets.Load() || set.byID[stored.ID] == nil) && r.secrets.Load().unwrap(stored) == nil {
		return ErrWrongSecret
	}
	return nil
}

// reload waits for a round that starts after the call, so an id that it lacks did not exist before.
func (r *Ring) reload(ctx context.Context) (*keySet, error) {
	r.mu.Lock()
	if r.next == nil {
		next := &round{done: make(chan struct{})}
		r.next = next
		safe.Go(func() { r.run(context.WithoutCancel(ctx), next) })
	}
	next := r.next
	r.mu.Unlock()
	select {
	case <-next.done:
		return next.set, next.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: reading its keys: %w", store.ErrUnavailable, ctx.Err())
	}
}

func (r *Ring) run(ctx context.Context, this *round) {
	defer close(this.done)
	asked := time.Now()
	r.syncing.Lock()
	defer r.syncing.Unlock()
	// Callers who waited while a frozen store failed the round before do not wait as long again.
	inherit := r.lastSynced.Sub(asked) > roundGap && errors.Is(r.lastErr, store.ErrUnavailable)
	time.Sleep(roundGap - time.Since(r.lastSynced))
	r.mu.Lock()
	r.next = nil
	r.mu.Unlock()
	if inherit {
		this.err = r.lastErr
		return
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if this.err = safe.Do(func() (err error) { this.set, err = r.load(ctx); return err }); this.err == nil {
		r.loaded.Store(this.set)
	}
	r.lastSynced, r.lastErr = time.Now(), this.err
}

func (r *Ring) load(ctx context.Context) (*keySet, error) {
	configured := r.secrets.Load()
	if configured == nil {
		return nil, errors.New("no secret is configured")
	}
	set, err := r.read(ctx, configured)
	if err != nil || set.current != nil {
		return set, err
	}
	// Without the lock, nodes with different secrets could each take an empty store for their own.
	unlock, err := r.store.Lock(ctx, store.Key{Kind: kind})
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	defer unlock()
	if set, err = r.read(ctx, configured); err != nil || set.current != nil {
		return set, err
	}
	return set, r.add(ctx, set, configured.generate())
}

func (r *Ring) read(ctx context.Context, configured *secrets) (*keySet, error) {
	stored, err := store.List[storedKey](ctx, r.store, "", kind)
	if err != nil {
		return nil, err
	}
	set := &keySet{secrets: configured, byID: map[string]*dataKey{}}
	var opened []*dataKey
	for _, one := range stored {
		if set.byID[one.ID] = configured.unwrap(one); set.byID[one.ID] != nil {
			opened = append(opened, set.byID[one.ID])
		}
	}
	if len(opened) == 0 && len(stored) > 0 {
		return nil, ErrWrongSecret
	}
	if before := r.loaded.Load(); before != nil {
		for id, key := range before.byID {
			if _, kept := set.byID[id]; !kept && key != nil {
				lost := *key
				lost.stored.Wraps = nil
				opened = append(opened, &lost)
			}
		}
	}
	for _, key := range opened {
		if err := r.add(ctx, set, key); err != nil {
			return nil, err
		}
	}
	return set, nil
}

// add puts key into set, and into the store unless it is there with the right wraps.
func (r *Ring) add(ctx context.Context, set *keySet, key *dataKey) error {
	if set.secrets.rewrap(&key.stored, key.material) {
		_, err := store.Update(ctx, r.store, store.Key{Kind: kind, ID: key.stored.ID}, func(stored *storedKey, found bool) (time.Duration, error) {
			if !found {
				*stored = key.stored
			}
			set.secrets.rewrap(stored, key.material)
			return 0, nil
		})
		if err != nil {
			return err
		}
	}
	set.byID[key.stored.ID] = key
	if key.stored.Origin == (*set.secrets)[0].id && key.newerThan(set.current) {
		set.current = key
	}
	return nil
}

// Accepts returns ErrWrongSecret if the secrets would not open every key that the ring has open. Before it has opened any,
// and while the store is down, it does no more than return nil.
func (r *Ring) Accepts(ctx context.Context, current string, old ...string) error {
	set, next := r.loaded.Load(), newSecrets(current, old)
	if set == nil || !slices.ContainsFunc(slices.Collect(maps.Values(set.byID)), func(key *dataKey) bool { return key != nil && next.unwrap(key.stored) == nil }) {
		return nil
	}
	// Another node may have wrapped them since.
	stored, _ := store.List[storedKey](ctx, r.store, "", kind)
	if slices.ContainsFunc(stored, func(key storedKey) bool { return set.byID[key.ID] != nil && next.unwrap(key) == nil }) {
		return ErrWrongSecret
	}
	return nil
}
