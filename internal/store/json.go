package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Load reads the JSON value at key.
func Load[T any](ctx context.Context, s Store, key Key) (T, error) {
	return LoadOr[T](ctx, s, key, ErrNotFound)
}

// LoadOr is Load with another error for an absent key. If that is nil, such a key gives the zero T.
func LoadOr[T any](ctx context.Context, s Store, key Key, absent error) (value T, err error) {
	data, err := Lookup(ctx, s, key)
	if data == nil {
		return value, cmp.Or(err, absent)
	}
	return decode[T](key, data)
}

// Save stores value as JSON.
func Save[T any](ctx context.Context, s Store, key Key, value T, ttl time.Duration) error {
	data, err := encode(key, value)
	if err != nil {
		return err
	}
	return s.Put(ctx, key, data, ttl)
}

// Update changes the JSON value at key atomically. change runs again whenever another writer came
// first, and an error from it leaves the value as it was.
func Update[T any](ctx context.Context, s Store, key Key, change func(value *T, found bool) (time.Duration, error)) (value T, err error) {
	err = Retry(ctx, func() (bool, error) {
		old, err := Lookup(ctx, s, key)
		if err == nil {
			value, err = decode[T](key, old)
		}
		if err != nil {
			return false, err
		}
		ttl, err := change(&value, old != nil)
		if err != nil {
			return false, err
		}
		next, err := encode(key, value)
		if err != nil {
			return false, err
		}
		return s.Swap(ctx, key, old, next, ttl)
	})
	return value, err
}

// List reads all JSON values of one kind, in order of id.
func List[T any](ctx context.Context, s Store, site, kind string) ([]T, error) {
	var values []T
	err := s.Scan(ctx, site, kind, func(id string, data []byte) error {
		value, err := decode[T](Key{site, kind, id}, data)
		values = append(values, value)
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// Retry calls try until it is done or fails, with a Backoff in between.
func Retry(ctx context.Context, try func() (done bool, err error)) error {
	for attempt := 0; ; attempt++ {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := Backoff(ctx, attempt); err != nil {
			return err
		}
	}
}

// Backoff waits before another try at something contended: at random, longer with each attempt, and
// for 64 ms at most. It returns ctx's error if that ends first.
func Backoff(ctx context.Context, attempt int) error {
	select {
	case <-time.After(rand.N(time.Millisecond << min(attempt, 6))): //nolint:gosec // Jitter is no secret.
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func encode[T any](key Key, value T) ([]byte, error) {
	// Text from a header need not be UTF-8, and must not make a write fail.
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encoding %s %q: %w", key.Kind, key.ID, err)
	}
	return data, nil
}

// decode gives the zero T for nil.
func decode[T any](key Key, data []byte) (value T, err error) {
	if data == nil {
		return value, nil
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%w: %s %q of site %q is damaged: %w", ErrUnavailable, key.Kind, key.ID, key.Site, err)
	}
	return value, nil
}
