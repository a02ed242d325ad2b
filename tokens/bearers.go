package tokens

import (
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// maxBearers is far above the JWTs that one site sees in a minute. Past it, the others are verified each time.
const maxBearers = 16384

// bearer is what a JWT was found to say.
type bearer struct {
	connection string
	tiers      policy.Tiers // the most that its scopes allow
	until      time.Time

	// What it was verified against, which a reload may change.
	endpoint string
	provider *JWTDoor // nil for the gateway's own access tokens
}

// bearers remembers JWTs that were verified, by their digests, so that one costs no more than a static token.
type bearers struct {
	mu    sync.RWMutex
	known map[[sha256.Size]byte]*bearer
}

func (b *bearers) find(digest [sha256.Size]byte, knock *AuthRequest) *bearer {
	b.mu.RLock()
	found := b.known[digest]
	b.mu.RUnlock()
	if found == nil || found.endpoint != knock.Endpoint || found.provider != nil && found.provider != knock.Doors.JWT || !time.Now().Before(found.until) {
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
	if len(b.known) < maxBearers {
		b.known[digest] = found
	}
}

func (b *bearers) sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.known, func(_ [sha256.Size]byte, found *bearer) bool { return !now.Before(found.until) })
}
