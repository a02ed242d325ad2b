package caddymcp

import (
	"context"

	"github.com/caddyserver/caddy/v2"
	"github.com/redis/go-redis/v9"
)

// Left alone, go-redis writes plain text to standard error, in among Caddy's JSON, for each failed dial.
func init() { redis.SetLogger(redisLog{}) }

type redisLog struct{}

// Printf logs for debugging only, since the gateway reports a store that fails.
func (redisLog) Printf(_ context.Context, format string, args ...any) {
	caddy.Log().Named("redis").Sugar().Debugf(format, args...)
}
