package logqueue

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

type writerFunc func(line string) error

func (w writerFunc) Write(line []byte) (int, error) {
	return len(line), w(strings.TrimSpace(string(line)))
}

func queued(write writerFunc) (*Queue, *zap.Logger, *atomic.Int64) {
	dropped := new(atomic.Int64)
	q := New(func(lines int) { dropped.Add(int64(lines)) })
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{NameKey: "logger"})
	return q, q.Wrap(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(write), zap.InfoLevel))), dropped
}

func drained(q *Queue) {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		<-idle
	}
}

func TestAStalledWriterHoldsNobodyUpAndIsToldWhatItMissed(t *testing.T) {
	var got []string
	began, resume := make(chan struct{}), make(chan struct{})
	q, log, dropped := queued(func(line string) error {
		if got = append(got, line); len(got) == 1 {
			close(began)
			<-resume
		}
		return nil
	})
	log = log.Named("audit").With(zap.String("site", "a"))
	var want []string
	for i := range 1 + Capacity + 7 {
		log.Debug("below the level")
		log.Info("", zap.Int("n", i))
		want = append(want, fmt.Sprintf(`{"logger":"audit","site":"a","n":%d}`, i))
		<-began
	}
	q.Flush()
	close(resume)
	drained(q)
	want = append(want[:1+Capacity], `{"logger":"audit","site":"a","dropped":7}`)
	if !slices.Equal(got, want) || dropped.Load() != 7 {
		t.Errorf("%d lines ending in %s, and %d dropped", len(got), got[len(got)-1], dropped.Load())
	}
}

func TestLinesThatAWriterRefusesAreCounted(t *testing.T) {
	var got []string
	q, log, dropped := queued(func(line string) error {
		switch line {
		case `{"n":0}`:
			return errors.New("no space left on device")
		case `{"n":1}`:
			panic("a broken module")
		}
		got = append(got, line)
		return nil
	})
	for i := range 3 {
		log.Info("", zap.Int("n", i))
	}
	drained(q)
	if !slices.Equal(got, []string{`{"n":2}`}) || dropped.Load() != 2 {
		t.Errorf("%q, and %d dropped", got, dropped.Load())
	}
}

func TestDiscardedLinesAreCounted(t *testing.T) {
	began, resume := make(chan struct{}), make(chan struct{})
	q, log, dropped := queued(func(string) error { close(began); <-resume; return nil })
	for range 4 {
		log.Info("")
		<-began
	}
	q.Discard()
	close(resume)
	if drained(q); dropped.Load() != 3 {
		t.Errorf("%d dropped", dropped.Load())
	}
}
