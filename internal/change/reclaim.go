package change

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Reclaim makes room for a user's write of so many bytes by dropping old undo copies, and reports whether to try it again.
// It takes only from users who keep at least as much, so a busy agent pushes out nobody else's, and never a proposal.
func (s *History) Reclaim(ctx context.Context, user string, bytes int64) bool {
	// Without this, each refused call would cost a scan.
	exhausted, _ := memo.Remember(s.Memo, "nothing to reclaim for "+user, time.Minute, func() (*atomic.Bool, error) { return new(atomic.Bool), nil })
	budget := s.Store.Budget().Bytes
	if exhausted.Load() || 2*bytes > budget {
		return false
	}
	usage, err := s.Store.Usage(ctx, s.URL)
	if err != nil {
		return false
	}
	entries, err := s.Entries(ctx)
	if err != nil {
		return false
	}
	held := map[int]int64{}
	for _, entry := range entries {
		held[entry.User] += entry.Cost
	}
	id, _ := strconv.Atoi(user)
	// Going a little further spares the next writes a scan each.
	excess := usage.Total + usage.Largest + 2*bytes - budget + budget/50
	dropped := false
	for _, entry := range slices.Backward(entries) {
		if excess <= 0 {
			return true
		}
		if entry.Tool == "" || held[entry.User] < held[id] || time.Since(entry.Time) < store.Protected {
			continue
		}
		if s.drop(ctx, entry.ID) != nil {
			return false
		}
		if excess, dropped = excess-entry.Cost, true; strconv.Itoa(entry.User) == usage.Owner {
			excess -= entry.Cost
		}
	}
	exhausted.Store(!dropped)
	return true // A write beside this one may have made room.
}
