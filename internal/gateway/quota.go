package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// quotas are those that a message counts against. Handshakes and lists count against none.
func (req *Request) quotas(call bool) []ratelimit.Counter {
	if !call || req.Actor == Person {
		return nil
	}
	counters := make([]ratelimit.Counter, 0, len(req.Endpoint.Quotas)+1)
	for _, quota := range req.Endpoint.Quotas {
		name := "site"
		switch quota.Scope {
		case site.PerCredential:
			name = "credential " + req.Caller.ID
		case site.PerUser:
			name = "user " + strconv.Itoa(req.Caller.User.ID)
		case site.PerSite:
		}
		counters = append(counters, ratelimit.Counter{Name: name, Limit: quota.Limit})
	}
	if c := req.Caller.Connection; c != nil && c.RateLimit > 0 {
		counters = append(counters, ratelimit.Counter{Name: "connection " + c.ID, Limit: ratelimit.Limit{Count: c.RateLimit, Window: time.Minute}})
	}
	return counters
}

func describeQuota(counter ratelimit.Counter) string {
	scope, _, _ := strings.Cut(counter.Name, " ")
	return fmt.Sprintf("%d calls in %g seconds for this %s", counter.Limit.Count, counter.Limit.Window.Seconds(), scope)
}

func overQuota(verdict ratelimit.Verdict) error {
	return fault.RateLimited.Errorf("The rate limit of %s is spent. Try again in %d seconds.", describeQuota(verdict.Counter), fault.Seconds(verdict.Wait)).After(verdict.Wait)
}

// requestsPerUnit is how many of a call's requests to WordPress count as one more call.
const requestsPerUnit = 10

// chargeRequests charges the quotas for a call that comes to this many requests in all.
func (c *call) chargeRequests(ctx context.Context, requests int) error {
	for ; c.charged < (requests-1)/requestsPerUnit; c.charged++ {
		if err := c.chargeCall(ctx); err != nil {
			return err
		}
	}
	return nil
}

// chargeCall charges the quotas for one more call. A job has no client to come back later, so it waits until they have room.
func (c *call) chargeCall(ctx context.Context) error {
	for {
		err := c.req.admit(ctx, true)
		if c.wanted == nil || !fault.Is(err, fault.RateLimited) {
			return err
		}
		time.Sleep(min(fault.From(err).Wait, time.Second))
		if err := cmp.Or(ctx.Err(), c.wanted(ctx)); err != nil {
			return err
		}
	}
}
