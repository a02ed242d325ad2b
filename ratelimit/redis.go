package ratelimit

import (
	"context"
	"crypto/rand"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

var (
	//go:embed window.lua
	windowSource string
	//go:embed admit.lua
	admitSource string
	//go:embed lockout.lua
	lockoutSource string

	admitScript   = store.NewScript(windowSource + admitSource)
	lockoutScript = store.NewScript(windowSource + lockoutSource)
	// KEYS: lockouts, failing, then a window for each id in ARGV.
	unlockScript = store.NewScript(`
local lifted, time = 0, now()
for i, id in ipairs(ARGV) do
	if (tonumber(redis.call('ZSCORE', KEYS[1], id)) or 0) > time then lifted = lifted + 1 end
	redis.call('ZREM', KEYS[1], id)
	redis.call('ZREM', KEYS[2], id)
	redis.call('DEL', KEYS[2 + i])
end
return lifted`)
)

// Redis is the Limiter that nodes share. It goes by Redis's clock, so theirs need not agree.
type Redis struct{ store *store.Redis }

// NewRedis does no I/O.
func NewRedis(s *store.Redis) *Redis { return &Redis{s} }

func idOf(c Counter) string {
	return strconv.FormatInt(store.Milliseconds(c.Limit.Window), 10) + ":" + shortName(c.Name)
}

func appendCounter(args []any, id string, limit Limit) []any {
	return append(args, id, limit.Count, store.Milliseconds(limit.Window), store.Milliseconds(limit.grain()))
}

// Admit implements Limiter.
func (r *Redis) Admit(ctx context.Context, site string, known Precondition, quotas []Counter) (Verdict, error) {
	quotas = distinct(quotas)
	expected := store.Expected(known.Value)
	if known.Key == (store.Key{}) {
		known.Key.Site, expected = site, "*"
	}
	keys := append(make([]string, 0, 1+len(quotas)), r.store.ValueKey(known.Key))
	args := append(make([]any, 0, 1+4*len(quotas)), expected)
	for _, c := range quotas {
		keys, args = append(keys, r.store.SiteKey(site, "quota", idOf(c))), appendCounter(args, "", c.Limit)
	}
	reply, err := r.store.Run(ctx, admitScript, keys, args...)
	if err != nil {
		return Verdict{}, err
	}
	if status, ok := reply.Val().(int64); ok {
		return Verdict{Stale: status < 0}, nil
	}
	refusal, _ := reply.Int64Slice()
	return Verdict{Wait: time.Duration(refusal[0]) * time.Millisecond, Counter: quotas[refusal[1]-1]}, nil
}

func (r *Redis) siteKeys(site string) []string {
	return []string{r.store.SiteKey(site, "lockouts", ""), r.store.SiteKey(site, "failing", "")}
}

// act runs lockout.lua. A negative wait means that all places are held.
func (r *Redis) act(ctx context.Context, action, holder, site string, lockouts []Counter) (wait time.Duration, began []Counter, err error) {
	if lockouts = distinct(lockouts); len(lockouts) == 0 {
		return 0, nil, nil
	}
	failures := r.store.SiteKey(site, "failures", "")
	keys, args := r.siteKeys(site), []any{action, holder, store.Lease.Milliseconds(), maxFailing, failures}
	for _, c := range lockouts {
		id := idOf(c)
		keys, args = append(keys, failures+id, r.store.SiteKey(site, "places", id)), appendCounter(args, id, c.Limit)
	}
	reply, err := r.store.Run(ctx, lockoutScript, keys, args...)
	if err != nil {
		return 0, nil, err
	}
	numbers, _ := reply.Int64Slice()
	for _, number := range numbers[1:] {
		began = append(began, lockouts[number-1])
	}
	return time.Duration(numbers[0]) * time.Millisecond, began, nil
}

// Locked implements Limiter.
func (r *Redis) Locked(ctx context.Context, site string, lockouts []Counter) (time.Duration, error) {
	wait, _, err := r.act(ctx, "locked", "", site, lockouts)
	return wait, err
}

// Fail implements Limiter.
func (r *Redis) Fail(ctx context.Context, site string, lockouts []Counter) (time.Duration, []Counter, error) {
	return r.act(context.WithoutCancel(ctx), "fail", "", site, lockouts)
}

// Begin implements Limiter.
func (r *Redis) Begin(ctx context.Context, site string, lockouts []Counter) (*Attempt, time.Duration, error) {
	// A try is not abandoned half way, or it could hold a place that nobody frees.
	holder, detached := rand.Text(), context.WithoutCancel(ctx)
	var wait time.Duration
	err := store.Retry(ctx, func() (done bool, err error) {
		wait, _, err = r.act(detached, "hold", holder, site, lockouts)
		return wait >= 0, err
	})
	if wait > 0 || err != nil {
		return nil, max(wait, 0), err
	}
	// While Redis cannot be reached, nobody else can take the place either.
	stop := r.store.Renew(func() { _, _, _ = r.act(detached, "renew", holder, site, lockouts) })
	return &Attempt{end: func(ctx context.Context, failed bool) ([]Counter, error) {
		stop()
		action := "release"
		if failed {
			action = "fail held"
		}
		_, began, err := r.act(ctx, action, holder, site, lockouts)
		return began, err
	}}, 0, nil
}

// Unlock implements Limiter.
func (r *Redis) Unlock(ctx context.Context, site string, match func(name string) bool) (lifted int, err error) {
	for _, set := range r.siteKeys(site) {
		ids, err := r.store.Members(ctx, set)
		if err != nil {
			return lifted, err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { _, name, _ := strings.Cut(id, ":"); return !match(name) })
		for part := range slices.Chunk(ids, 500) {
			keys, args := r.siteKeys(site), make([]any, len(part))
			for i, id := range part {
				keys, args[i] = append(keys, r.store.SiteKey(site, "failures", id)), id
			}
			reply, err := r.store.Run(ctx, unlockScript, keys, args...)
			if err != nil {
				return lifted, err
			}
			count, _ := reply.Int()
			lifted += count
		}
	}
	return lifted, nil
}

// Close implements Limiter. The store stays open.
func (*Redis) Close() {}
