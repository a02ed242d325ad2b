package caddymcp

import (
	"math"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// configure adds the options that may differ from site to site to h.base.
func (h *Handler) configure(v *values, off bool) *site.Endpoint {
	config := h.base
	config.Disabled = off
	config.Doors.IPLockout = v.limit("lockout ip", h.IPLockout, 100, 5*time.Minute)
	config.Doors.UserLockout = v.limit("lockout user", h.UserLockout, 5, 10*time.Minute)
	login, err := signin.ParseLoginPage(v.known("login_page", h.LoginPage))
	v.check("login_page", err)
	config.LoginPage = login
	config.Concurrency = v.count("concurrency", h.Concurrency, 8)
	config.MaxChanges = v.count("max_changes", h.MaxChanges, 1000)
	config.Timeout = v.duration("timeout", h.Timeout, 30*time.Second)
	config.JobTimeout = v.duration("job_timeout", h.JobTimeout, 10*time.Minute)
	config.MaxBody = min(v.size("max_body", h.MaxBody, 72<<20), math.MaxInt32)
	config.Quotas = v.quotas(h.RateLimits)
	config.Allow = parseList(v, "allow", policy.ParseTiers, v.words("allow", h.Allow)) | policy.Read
	trusted := v.addresses("trusted_ips", h.TrustedIPs, h.sources)
	config.Trusts = func(address policy.Address, c *tokens.Connection) bool {
		return trusted(address) || c != nil && h.trustsClient(address, c)
	}
	return &config
}

func (v *values) quotas(limits []RateLimit) (quotas []site.Quota) {
	if len(limits) == 0 {
		limits = []RateLimit{{}}
	}
	for _, rateLimit := range limits {
		scope := site.Scope(v.choice("what rate_limit counts by", Setting(rateLimit.Per), scopes...))
		limit := v.limit("rate_limit", &rateLimit.Limit, 120, time.Minute)
		// Two of one scope and window would share a counter, and the lower one decides anyway.
		switch twin := slices.IndexFunc(quotas, func(q site.Quota) bool { return q.Scope == scope && q.Limit.Window == limit.Window }); {
		case limit.Count == 0:
		case twin >= 0:
			quotas[twin].Limit.Count = min(quotas[twin].Limit.Count, limit.Count)
		default:
			quotas = append(quotas, site.Quota{Scope: scope, Limit: limit})
		}
	}
	return quotas
}

var scopes = []string{string(site.PerCredential), string(site.PerUser), string(site.PerSite)}
