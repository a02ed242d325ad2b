package tokens

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// lastAnswer is what WordPress last said of its page for authorizing applications.
type lastAnswer struct {
	mu    sync.Mutex
	url   string
	err   error
	until time.Time
}

// A failure stands for less time than an answer, since somebody is probably mending it.
const failureStands = 5 * time.Second

// AuthorizeURL returns the address of WordPress's page for authorizing applications. Anybody can begin a sign-in, so
// WordPress is asked once a minute at most.
func (k *Manager) AuthorizeURL(ctx context.Context) (string, error) {
	last := &k.Cache.authorize
	last.mu.Lock()
	defer last.mu.Unlock()
	if time.Now().Before(last.until) {
		return last.url, last.err
	}
	index, err := k.WordPress.Index(context.WithoutCancel(ctx))
	if last.url, last.err = "", err; err == nil {
		last.url, last.err = index.AuthorizeURL()
	}
	// A site that hides its index has given an answer too.
	_, hidden := errors.AsType[*wordpress.Error](err)
	if last.until = time.Now().Add(recheckEvery); last.err != nil && !hidden {
		last.until = time.Now().Add(failureStands)
	}
	return last.url, last.err
}
