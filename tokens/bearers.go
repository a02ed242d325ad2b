package tokens

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxBearers is far above the JWTs that one site sees in a minute. Past it, the others are verified each time.
const maxBearers = 16384

// maxBearerBytes bounds the length of all the JWTs whose claims one site keeps, in the same way.
const maxBearerBytes = 8 << 20

// bearer is what a JWT was found to say.
type bearer struct {
	connection string
	tiers      policy.Tiers // the most that its scopes allow
	until      time.Time
	assertion  Assertion
	size       int // of the JWT that the assertion is from

	// What it was verified against, which a reload may change.
	endpoint string
	provider *JWTDoor // nil for the gateway's own access tokens
}

// bearers remembers JWTs that were verified, by their digests, so that one costs no more than a static token.
type bearers struct {
	mu    sync.RWMutex
	known map[[sha256.Size]byte]*bearer
	size  int
}

func (b *bearers) find(digest [sha256.Size]byte, auth *AuthRequest) *bearer {
	b.mu.RLock()
	found := b.known[digest]
	b.mu.RUnlock()
	if found == nil || found.endpoint != auth.Endpoint || found.provider != nil && found.provider != auth.Doors.JWT || !time.Now().Before(found.until) {
		return nil
	}
	return found
}

func (b *bearers) add(digest [sha256.Size]byte, found *bearer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known == nil {
		b.known = map[[sha256.Size]byte]*bearer{}
	}
	if old := b.known[digest]; old != nil {
		b.known[digest], b.size = found, b.size+found.size-old.size
	} else if len(b.known) < maxBearers && b.size+found.size <= maxBearerBytes {
		b.known[digest], b.size = found, b.size+found.size
	}
}

func (b *bearers) sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for digest, found := range b.known {
		if !now.Before(found.until) {
			delete(b.known, digest)
			b.size -= found.size
		}
	}
}
