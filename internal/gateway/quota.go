package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Scope is what a quota counts by.
type Scope string

// The scopes.
const (
	PerCredential Scope = "credential"
	PerUser       Scope = "user"
	PerSite       Scope = "site"
)

// Quota limits tool calls in a rolling window.
type Quota struct {
	Scope Scope
	Limit ratelimit.Limit
}

const reasonOverQuota = "rate_limited"

// quotas are those that a message counts against. Handshakes and lists count against none.
func (s *Site) quotas(call bool) []ratelimit.Counter {
	if !call {
		return nil
	}
	counters := make([]ratelimit.Counter, 0, len(s.Config.Quotas)+1)
	for _, quota := range s.Config.Quotas {
		name := "site"
		switch quota.Scope {
		case PerCredential:
			name = "credential " + s.Caller.ID
		case PerUser:
			name = "user " + strconv.Itoa(s.Caller.User.ID)
		case PerSite:
		}
		counters = append(counters, ratelimit.Counter{Name: name, Limit: quota.Limit})
	}
	if c := s.Caller.Connection; c != nil && c.RateLimit > 0 {
		counters = append(counters, ratelimit.Counter{Name: "connection " + c.ID, Limit: ratelimit.Limit{Count: c.RateLimit, Window: time.Minute}})
	}
	return counters
}

func describeQuota(counter ratelimit.Counter) string {
	scope, _, _ := strings.Cut(counter.Name, " ")
	return fmt.Sprintf("%d calls in %g seconds for this %s", counter.Limit.Count, counter.Limit.Window.Seconds(), scope)
}

func overQuota(verdict ratelimit.Verdict) *mcp.Error {
	seconds := tokens.Seconds(verdict.Wait)
	err := mcp.Refusal(http.StatusTooManyRequests, reasonOverQuota, fmt.Sprintf("The rate limit of %s is spent. Try again in %d seconds.", describeQuota(verdict.Counter), seconds))
	err.Data.RetryAfter = seconds
	return err
}

// requestsPerUnit is how many of a call's requests to WordPress count as one more call.
const requestsPerUnit = 10

// chargeRequests charges the quotas for a call that comes to this many requests in all.
func (c *call) chargeRequests(ctx context.Context, requests int) error {
	for ; c.charged < (requests-1)/requestsPerUnit; c.charged++ {
		if err := c.site.admit(ctx, true); err != nil {
			return err
		}
	}
	return nil
}
