package tokens

import (
	"context"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// lastAnswer is what WordPress last said of itself to a visitor.
type lastAnswer struct {
	mu    sync.Mutex
	index *wordpress.Index
	err   error
	until time.Time
}

// A failure stands for less time than an answer, since somebody is probably mending it.
const failureStands = 5 * time.Second

// PublicIndex returns the REST index, or nil if the site keeps it from visitors. It fails while application passwords
// are off. Anybody can begin a sign-in, so WordPress is asked once a minute at most.
func (m *Manager) PublicIndex(ctx context.Context) (*wordpress.Index, error) {
	last := &m.Cache.authorize
	last.mu.Lock()
	defer last.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.index, last.err
	}
	index, err := m.WordPress.Index(context.WithoutCancel(ctx))
	if last.index, last.err = nil, nil; err == nil {
		last.index = &index
		_, last.err = index.AuthorizeURL()
	} else if !wordpress.Hidden(err) {
		last.err = err
	}
	if last.until = time.Now().Add(recheckEvery); last.err != nil {
		last.until = time.Now().Add(failureStands)
	}
	return last.index, last.err
}
