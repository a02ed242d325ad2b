// Package logqueue puts a bounded queue between a logger and its writers. Caddy writes a line on the goroutine that
// logs it, so a collector that stops reading, or a disk that hangs, would otherwise hold up that request for ever.
package logqueue

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

const (
	// Capacity is how many lines wait. Further ones are dropped.
	Capacity = 16_384

	// Flush gives up on a writer that has taken no line for stallAfter, and on any writer after flushWithin.
	stallAfter  = time.Second
	flushWithin = 5 * time.Second
)

// Queue writes lines in the order in which they were logged. It has a goroutine only while it has lines.
type Queue struct {
	dropped func(lines int)
	moved   atomic.Int64 // when the writer last began on a line, in Unix nanoseconds

	mu         sync.Mutex
	lines      []line
	unreported int           // lines dropped since the log last said so
	idle       chan struct{} // closed when the goroutine ends; nil while there is none
}

type line struct {
	entry  *zapcore.CheckedEntry
	core   zapcore.Core
	fields []zapcore.Field
}

// New makes a queue that calls dropped for lines that found no room, or that a writer refused.
func New(dropped func(lines int)) *Queue { return &Queue{dropped: dropped} }

// Wrap returns a logger that never waits. Fields are encoded later, so what they point to must not change.
func (q *Queue) Wrap(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return &core{inner, q} }))
}

// Flush waits until the lines are written, or their writer has stalled.
func (q *Queue) Flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	for deadline := time.Now().Add(flushWithin); idle != nil; {
		wait := min(time.Until(deadline), stallAfter-time.Since(time.Unix(0, q.moved.Load())))
		if wait <= 0 {
			return
		}
		select {
		case <-idle:
			return
		case <-time.After(wait):
		}
	}
}

// Discard drops the lines that are waiting.
func (q *Queue) Discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.drop(len(q.lines))
	q.lines = nil
}

func (q *Queue) drop(lines int) {
	q.unreported += lines
	q.dropped(lines)
}

func (q *Queue) add(l line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == Capacity {
		q.drop(1)
		return
	}
	q.lines = append(q.lines, l)
	if q.idle == nil {
		q.idle = make(chan struct{})
		q.moved.Store(time.Now().UnixNano())
		safe.Go(q.drain)
	}
}

func (q *Queue) drain() {
	for {
		next, missing, ok := q.take()
		if !ok {
			return
		}
		q.moved.Store(time.Now().UnixNano())
		q.write(next, missing)
	}
}

// take returns the oldest line. With the last one comes the number of lines that were dropped meanwhile.
func (q *Queue) take() (next line, missing int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		close(q.idle)
		q.lines, q.idle = nil, nil
		return next, 0, false
	}
	next, q.lines[0], q.lines = q.lines[0], line{}, q.lines[1:]
	if len(q.lines) == 0 {
		missing, q.unreported = q.unreported, 0
	}
	return next, missing, true
}

func (q *Queue) write(l line, missing int) {
	defer func() {
		// Writers and encoders are other modules' code. To log their panic would only cause the next.
		if recover() != nil {
			q.dropped(1)
		}
	}()
	name := l.entry.LoggerName
	l.entry.ErrorOutput = failures{q}
	l.entry.Write(l.fields...)
	if missing > 0 {
		zap.New(l.core).Named(name).Error("log lines were dropped, because their writer was behind", zap.Int("dropped", missing))
	}
}

// failures is where zap reports a line that a writer refused.
type failures struct{ queue *Queue }

func (f failures) Write(report []byte) (int, error) {
	f.queue.dropped(1)
	return os.Stderr.Write(report)
}

func (failures) Sync() error { return nil }

type core struct {
	zapcore.Core
	queue *Queue
}

func (c *core) With(fields []zapcore.Field) zapcore.Core { return &core{c.Core.With(fields), c.queue} }

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

// Write goes through the inner Check, which is where Caddy applies include, exclude and sampling.
func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if checked := c.Core.Check(entry, nil); checked != nil {
		c.queue.add(line{checked, c.Core, slices.Clone(fields)})
	}
	return nil
}

func (c *core) Sync() error {
	c.queue.Flush()
	return nil
}
