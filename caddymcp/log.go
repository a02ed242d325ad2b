package caddymcp

import (
	"context"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/logqueue"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

var logLinesDropped = newCounter("log_lines_dropped_total", "Log lines that were lost, because their writer was behind or failed.", "logger")

func newLogQueue(logger string) *logqueue.Queue {
	counter := logLinesDropped.WithLabelValues(logger)
	return logqueue.New(func(lines int) { counter.Add(float64(lines)) })
}

// logQueues stand before one configuration's log writers, so a reload with another writer gets past one that has
// stalled. Records have their own, since they often go elsewhere, and must not crowd out the errors.
type logQueues struct{ audit, other *logqueue.Queue }

func (a *App) provisionLogs(log *zap.Logger) {
	a.logQueues = logQueues{newLogQueue("audit"), newLogQueue("other")}
	a.log, a.auditLog = a.logQueues.other.Wrap(log), a.logQueues.audit.Wrap(log.Named("audit"))
}

// retire writes what it can. A stalled writer has another minute, so that each reload does not leave a full queue behind.
func (q logQueues) retire() {
	for _, queue := range []*logqueue.Queue{q.audit, q.other} {
		queue.Flush()
		time.AfterFunc(time.Minute, safe.Func(queue.Discard))
	}
	if caddy.Exiting() {
		processQueue.Flush()
	}
}

var processQueue = newLogQueue("other")

// processLog is for code that belongs to no configuration.
func processLog() *zap.Logger { return processQueue.Wrap(caddy.Log()) }

func init() {
	safe.Log = func() *zap.Logger { return processLog().Named(moduleName) }
	// Left alone, go-redis writes plain text to standard error, in among Caddy's JSON, for each failed dial.
	redis.SetLogger(redisLog{})
}

type redisLog struct{}

// Printf logs for debugging only, since the gateway reports a store that fails.
func (redisLog) Printf(_ context.Context, format string, args ...any) {
	processLog().Named("redis").Sugar().Debugf(format, args...)
}
