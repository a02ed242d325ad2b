package mcp

import (
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// A client must send, and read, at minRate bytes a second. It may fall behind that by grace.
const (
	grace   = 10 * time.Second
	minRate = 64 << 10
)

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / minRate }

// pacedReader ends a read that is late. A plain deadline will not do: Caddy moves it at every read.
type pacedReader struct {
	body io.Reader
	w    http.ResponseWriter

	welcome   func() error // may be nil
	welcomed  time.Time
	unwelcome error

	mu                     sync.Mutex
	timer                  *time.Timer
	deadline               time.Time
	late, stopped, excused bool
}

func pace(w http.ResponseWriter, r *http.Request, patience time.Duration) *pacedReader {
	now := time.Now()
	p := &pacedReader{body: r.Body, w: w, welcomed: now, deadline: now.Add(patience)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(patience, safe.Func(p.look))
	return p
}

func (p *pacedReader) Read(buffer []byte) (int, error) {
	n, err := p.body.Read(buffer)
	now := time.Now()
	if p.welcome != nil && err == nil && now.Sub(p.welcomed) > time.Second {
		p.welcomed, p.unwelcome = now, p.excuse(p.welcome)
		err = p.unwelcome
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.late {
		return n, os.ErrDeadlineExceeded
	}
	// A fast start earns no right to stall.
	p.deadline = now.Add(min(p.deadline.Sub(now)+timeFor(n), grace))
	return n, err
}

// excuse stops the sender's clock while the gateway itself waits.
func (p *pacedReader) excuse(wait func() error) error {
	p.mu.Lock()
	p.excused = true
	left := time.Until(p.deadline)
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.excused, p.deadline = false, time.Now().Add(left)
	}()
	return wait()
}

func (p *pacedReader) look() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	left := time.Until(p.deadline)
	if left <= 0 && !p.excused {
		p.late = true
		_ = http.NewResponseController(p.w).SetReadDeadline(time.Now()) // Without deadlines, the next byte ends the read.
	}
	p.timer.Reset(max(left, 100*time.Millisecond))
}

func (p *pacedReader) stop() (late bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.timer.Stop()
	return p.late
}
