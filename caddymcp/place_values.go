package caddymcp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// values reads Settings, and keeps the first error. An empty one has its default.
type values struct {
	fill filler
	err  error
}

func (v *values) words(settings []Setting) (words []string) {
	for _, setting := range settings {
		words = append(words, policy.Words(v.fill(setting))...)
	}
	return words
}

func positive[T int | int64 | time.Duration](v *values, option string, s Setting, otherwise T, example string, parse func(string) (T, error)) T {
	text := v.fill(s)
	if text == "" {
		return otherwise
	}
	value, err := parse(strings.ToLower(text))
	if err != nil || value <= 0 {
		v.err = cmp.Or(v.err, fmt.Errorf("%s: %q is not %s", option, text, example))
	}
	return value
}

func (v *values) count(option string, s Setting, otherwise int) int {
	return positive(v, option, s, otherwise, "a whole number above zero", strconv.Atoi)
}

func (v *values) duration(option string, s Setting, otherwise time.Duration) time.Duration {
	return positive(v, option, s, otherwise, "a duration such as 30s, 5m, 12h or 7d", caddy.ParseDuration)
}

func (v *values) size(option string, s Setting, otherwise int64) int64 {
	return positive(v, option, s, otherwise, "a size of at least 1KB, such as 10MB", func(text string) (int64, error) {
		bytes, err := humanize.ParseBytes(text)
		if bytes < humanize.KByte { // Its unit is missing.
			return 0, err
		}
		return int64(min(bytes, math.MaxInt32)), err
	})
}

// limit returns the zero Limit for "off".
func (v *values) limit(option string, l *Limit, count int, window time.Duration) ratelimit.Limit {
	if l == nil {
		l = &Limit{}
	}
	if strings.EqualFold(v.fill(l.Count), "off") {
		return ratelimit.Limit{}
	}
	return ratelimit.Limit{Count: v.count(option, l.Count, count), Window: v.duration(option, l.Window, window)}
}

func (h *Handler) configure(fill filler, off bool) (*gateway.Config, error) {
	config, v := h.base, &values{fill: fill}
	config.Disabled = off
	config.Doors.IPLockout = v.limit("lockout ip", h.IPLockout, 100, 5*time.Minute)
	config.Doors.UserLockout = v.limit("lockout user", h.UserLockout, 5, 10*time.Minute)
	config.Concurrency = v.count("concurrency", h.Concurrency, 8)
	config.Timeout = v.duration("timeout", h.Timeout, 30*time.Second)
	config.JobTimeout = v.duration("job_timeout", h.JobTimeout, 10*time.Minute)
	config.MaxBody = v.size("max_body", h.MaxBody, 72<<20)
	config.Quotas = v.quotas(h.RateLimits)
	allowed, allowErr := policy.ParseTiers(v.words(h.Allow)...)
	config.Allow = allowed | policy.Read
	var trustErr error
	config.Trusts, trustErr = h.trust(v.words(h.TrustedIPs))
	return &config, cmp.Or(v.err, allowErr, trustErr)
}

func (v *values) quotas(limits []RateLimit) (quotas []gateway.Quota) {
	if len(limits) == 0 {
		limits = []RateLimit{{}}
	}
	for _, rateLimit := range limits {
		scope := cmp.Or(gateway.Scope(strings.ToLower(rateLimit.Per)), gateway.PerCredential)
		if scope != gateway.PerCredential && scope != gateway.PerUser && scope != gateway.PerSite {
			v.err = cmp.Or(v.err, fmt.Errorf("rate_limit counts by credential, user or site, and not by %q", rateLimit.Per))
		}
		limit := v.limit("rate_limit", &rateLimit.Limit, 120, time.Minute)
		// Two of one scope and window would share a counter, and the lower one decides anyway.
		switch twin := slices.IndexFunc(quotas, func(q gateway.Quota) bool { return q.Scope == scope && q.Limit.Window == limit.Window }); {
		case limit.Count == 0:
		case twin >= 0:
			quotas[twin].Limit.Count = min(quotas[twin].Limit.Count, limit.Count)
		default:
			quotas = append(quotas, gateway.Quota{Scope: scope, Limit: limit})
		}
	}
	return quotas
}

func (h *Handler) trust(words []string) (func(policy.Address, *tokens.Connection) bool, error) {
	named := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.EqualFold(word, "any") })
	everybody := len(named) < len(words)
	ranges, err := policy.ParseRanges(named...)
	if err != nil {
		return nil, fmt.Errorf("trusted_ips: %w; it also takes private_ranges and any", err)
	}
	return func(address policy.Address, c *tokens.Connection) bool {
		return everybody || address.In(ranges) || c != nil && h.trustsClient(address, c) ||
			slices.ContainsFunc(h.sources, func(source caddyhttp.IPRangeSource) bool { return address.In(source.GetIPRanges(sourceRequest)) })
	}, nil
}
