// Package keyring seals and signs with random data keys. They live in the store, wrapped by the
// configured secrets, so a new secret only wraps them again: nobody is signed out, and old records
// still verify.
package keyring

import (
	"cmp"
	"context"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// IDLength is the length of every key id.
const IDLength = 8

const wrongSecret = "The gateway's secret does not fit its store. The operator must give this node the `secret` that the store was sealed with." //nolint:gosec // A message, not a secret.

var (
	// ErrWrongSecret means that keys in the store open with none of the configured secrets.
	ErrWrongSecret = fault.WrongSecret.Hide(errors.New("the secret does not fit the store: its keys were sealed with another one; "+
		"configure the secret that the store was made with, or name both as `secret <new> <old>`"), wrongSecret)
	// ErrInvalid means that a value is forged, damaged, or was made for another purpose.
	ErrInvalid = fault.WrongSecret.Hide(errors.New("the value is forged, damaged or meant for something else"), wrongSecret)
)

// Ring is safe for concurrent use. Once loaded, it takes no lock, and does no I/O but for a value that does not open.
type Ring struct {
	store   store.Store
	secrets atomic.Pointer[secrets]
	loaded  atomic.Pointer[keySet]
	former  sync.Map // by site, to its former names as they were last read

	mu         sync.Mutex
	next       *round // the round that has not started yet
	syncing    sync.Mutex
	lastSynced time.Time
	lastErr    error
}

// keySet is what one set of secrets opened. It is never changed.
type keySet struct {
	secrets *secrets
	current *dataKey
	// byID holds nil for a key that none of the secrets opens.
	byID map[string]*dataKey
}

type dataKey struct {
	stored   storedKey
	material []byte
	aead     cipher.AEAD
}

// New does no I/O. Call SetSecrets before anything else.
func New(s store.Store) *Ring { return &Ring{store: s} }

// SetSecrets does no I/O. If the secrets have changed, the next use reads the store again.
func (r *Ring) SetSecrets(current string, old ...string) {
	next := newSecrets(current, old)
	if held := r.secrets.Load(); held == nil || !slices.EqualFunc(*held, *next, func(a, b secret) bool { return a.id == b.id }) {
		r.secrets.Store(next)
	}
}

// Ready returns nil at once when the keys are loaded, and otherwise loads them.
func (r *Ring) Ready(ctx context.Context) error {
	_, err := r.keys(ctx)
	return err
}

func (r *Ring) keys(ctx context.Context) (*keySet, error) {
	if set := r.loaded.Load(); set != nil && set.secrets == r.secrets.Load() {
		return set, nil
	}
	return r.reload(ctx)
}

// key looks again when id is unknown, since another node or an import may just have added it.
func (r *Ring) key(ctx context.Context, id string) (*dataKey, error) {
	set, err := r.keys(ctx)
	if err != nil {
		return nil, err
	}
	key, known := set.byID[id]
	if !known && wellFormed(id) {
		if set, err = r.reload(ctx); err != nil {
			return nil, err
		}
		key, known = set.byID[id]
	}
	switch {
	case !known:
		return nil, ErrInvalid
	case key == nil:
		return nil, ErrWrongSecret
	}
	return key, nil
}

// Seal encrypts plain. Only Open with the same purpose gives it back.
func (r *Ring) Seal(ctx context.Context, purpose string, plain []byte) ([]byte, error) {
	set, err := r.keys(ctx)
	if err != nil {
		return nil, err
	}
	return seal(set.current.aead, []byte(set.current.stored.ID), plain, purpose), nil
}

// Open undoes Seal. Every large value in the store is sealed, so this is where a call pays for reading one.
func (r *Ring) Open(ctx context.Context, purpose string, sealed []byte) ([]byte, error) {
	if len(sealed) < IDLength+chacha20poly1305.NonceSizeX+chacha20poly1305.Overhead {
		return nil, ErrInvalid
	}
	const copies = 5 // as stored, as text, as bytes, opened and decoded
	if err := memory.NeedNow(ctx, memory.Answer, copies*len(sealed)); err != nil {
		return nil, err
	}
	key, err := r.key(ctx, string(sealed[:IDLength]))
	if err != nil {
		return nil, err
	}
	plain, err := open(key.aead, sealed[IDLength:], purpose)
	if err != nil {
		return r.openRenamed(ctx, key, sealed[IDLength:], purpose)
	}
	return plain, nil
}

// Key derives a 32-byte key for purpose from the current data key, whose id it also returns.
func (r *Ring) Key(ctx context.Context, purpose string) (id string, key []byte, err error) {
	set, err := r.keys(ctx)
	if err != nil {
		return "", nil, err
	}
	return set.current.stored.ID, derive(set.current.material, "key "+purpose), nil
}

// KeyByID returns what Key returned with that id.
func (r *Ring) KeyByID(ctx context.Context, id, purpose string) ([]byte, error) {
	key, err := r.key(ctx, id)
	if err != nil {
		return nil, err
	}
	return derive(key.material, "key "+purpose), nil
}

// SealText seals v as JSON, and returns it as base64url.
func SealText[T any](ctx context.Context, r *Ring, purpose string, v T) (string, error) {
	plain, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", fmt.Errorf("encoding a value to seal: %w", err)
	}
	sealed, err := r.Seal(ctx, purpose, plain)
	return base64.RawURLEncoding.EncodeToString(sealed), err
}

// OpenText undoes SealText. Each sealed value has one spelling, so its text can serve as its identity.
func OpenText[T any](ctx context.Context, r *Ring, purpose, text string) (v T, err error) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	// Even the strict decoder skips line ends.
	if err != nil || base64.RawURLEncoding.EncodedLen(len(sealed)) != len(text) {
		return v, ErrInvalid
	}
	plain, err := r.Open(ctx, purpose, sealed)
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(plain, &v); err != nil {
		return v, ErrInvalid
	}
	return v, nil
}

// Load is OpenText for the text that the store has at key. It returns absent if there is none.
func Load[T any](ctx context.Context, r *Ring, purpose string, key store.Key, absent error) (v T, err error) {
	sealed, err := store.Lookup(ctx, r.store, key)
	if sealed == nil {
		return v, cmp.Or(err, absent)
	}
	return OpenText[T](ctx, r, purpose, string(sealed))
}

func derive(key []byte, label string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(label))
	return mac.Sum(nil)
}

// newAEAD uses XChaCha20-Poly1305, whose random nonces do not collide however much callers make us seal.
func newAEAD(key []byte) cipher.AEAD {
	aead, _ := chacha20poly1305.NewX(derive(key, "seal")) // It fails only for a key of another length.
	return aead
}

func seal(aead cipher.AEAD, prefix, plain []byte, purpose string) []byte {
	nonce := random(aead.NonceSize())
	return aead.Seal(slices.Concat(prefix, nonce), nonce, plain, []byte(purpose))
}

func open(aead cipher.AEAD, sealed []byte, purpose string) ([]byte, error) {
	if len(sealed) < aead.NonceSize() {
		return nil, ErrInvalid
	}
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], []byte(purpose))
	if err != nil {
		return nil, ErrInvalid
	}
	return plain, nil
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}
