package keyring

import (
	"cmp"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const kind = store.KeyKind

type secret struct {
	id   string
	aead cipher.AEAD
}

// secrets has the current one first.
type secrets []secret

func newSecrets(current string, old []string) *secrets {
	var all secrets
	for _, text := range append([]string{current}, old...) {
		// A secret from a file often ends in a line end that the same secret in a variable lacks.
		root := derive([]byte("caddy-wpmcp secret"), strings.TrimSpace(text))
		if id := hex.EncodeToString(derive(root, "id")[:8]); !all.has(id) {
			all = append(all, secret{id, newAEAD(root)})
		}
	}
	return &all
}

func (s secrets) has(id string) bool {
	return slices.ContainsFunc(s, func(one secret) bool { return one.id == id })
}

// storedKey is a data key as the store holds it.
type storedKey struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Origin is the secret that was current when the key was made. A node seals with a key of its
	// own current secret, so nodes in different steps of a rotation do not keep making new ones.
	Origin string `json:"origin"`
	Wraps  []wrap `json:"wraps"`
}

type wrap struct {
	Secret string `json:"secret"`
	// Old marks a secret on its way out. Only such a wrap is removed by a node that lacks its
	// secret: any other may belong to a node that is further along in a rotation.
	Old    bool   `json:"old,omitzero"`
	Sealed []byte `json:"sealed"`
}

func (k storedKey) purpose() string { return "data key " + k.ID + " " + k.Origin }

// wellFormed spares the store a look for an id that rand.Text cannot have made.
func wellFormed(id string) bool {
	return len(id) == IDLength && strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

func newDataKey(stored storedKey, material []byte) *dataKey {
	return &dataKey{stored, material, newAEAD(material)}
}

func (s secrets) generate() *dataKey {
	return newDataKey(storedKey{ID: rand.Text()[:IDLength], Created: time.Now().UTC(), Origin: s[0].id}, random(32))
}

// unwrap returns nil if none of the secrets opens stored.
func (s secrets) unwrap(stored storedKey) *dataKey {
	for _, one := range s {
		for _, w := range stored.Wraps {
			if material, err := open(one.aead, w.Sealed, stored.purpose()); err == nil {
				return newDataKey(stored, material)
			}
		}
	}
	return nil
}

// rewrap gives stored a wrap for each of the secrets, and reports whether that changed it.
func (s secrets) rewrap(stored *storedKey, material []byte) (changed bool) {
	wraps := slices.DeleteFunc(slices.Clone(stored.Wraps), func(w wrap) bool { return w.Old && !s.has(w.Secret) })
	changed = len(wraps) != len(stored.Wraps)
	for i, one := range s {
		at := slices.IndexFunc(wraps, func(w wrap) bool { return w.Secret == one.id })
		if at < 0 {
			wraps, changed = append(wraps, wrap{one.id, i > 0, seal(one.aead, nil, material, stored.purpose())}), true
		} else if wraps[at].Old != (i > 0) {
			wraps[at].Old, changed = i > 0, true
		}
	}
	stored.Wraps = wraps
	return changed
}

func (k *dataKey) newerThan(other *dataKey) bool {
	return other == nil || cmp.Or(k.stored.Created.Compare(other.stored.Created), cmp.Compare(k.stored.ID, other.stored.ID)) > 0
}
