package tokens

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// downStore fails each read, and counts them.
type downStore struct {
	store.Store
	reads atomic.Int64
}

func (s *downStore) Get(context.Context, store.Key) ([]byte, error) {
	s.reads.Add(1)
	return nil, store.ErrUnavailable
}

func TestARevocationStopsAtAFailureAndIsStillAnnounced(t *testing.T) {
	down, announced := new(downStore), false
	m := &Manager{Store: down, Announce: func(context.Context) error {
		announced = true
		return nil
	}}
	err := m.Revoke(t.Context(), make([]string, 10_000)...)
	if !errors.Is(err, store.ErrUnavailable) || !announced || down.reads.Load() > 1000 {
		t.Errorf("got %v after %d reads; announced: %t", err, down.reads.Load(), announced)
	}
}
