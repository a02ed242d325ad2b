// Package rig starts the real servers that the integration tests, the demo and the benchmark
// run against: MariaDB, php-fpm, WordPress, the built Caddy binary and Chromium.
//
// A process has one MariaDB and one php-fpm, started on first use. Everything listens on loopback
// or on a private socket. Nothing here returns an error: a failure is reported to the [T] at hand.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// T is the part of testing.TB that the rig needs, so that programs can use the rig too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// patience bounds every wait. It is long because tests share a machine with whatever else runs there.
const patience = 2 * time.Minute

// Eventually waits until done reports true, and fails when it never does.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("waited %s in vain for %s", patience, what)
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Main runs a program on the rig, stops all that it started, and exits.
// Ctrl-C cancels ctx and ends the program in the same way, wherever it has got to.
func Main(run func(ctx context.Context, t T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	p := new(program)
	context.AfterFunc(ctx, p.exit)
	run(ctx, p)
	p.exit()
}

// program is the T of something that is not a test.
type program struct {
	exiting  sync.Once
	mu       sync.Mutex
	failures []string
	ending   bool
	cleanups []func()
}

func (*program) Helper() {}

func (*program) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (p *program) Errorf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Work that Ctrl-C cut short fails as its servers go away, which is no news.
	if !p.ending {
		p.failures = append(p.failures, fmt.Sprintf(format, args...))
	}
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	p.exit()
}

func (p *program) Failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.failures) > 0
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) exit() {
	p.exiting.Do(func() {
		p.mu.Lock()
		p.ending = true
		cleanups := p.cleanups
		p.mu.Unlock()
		for _, cleanup := range slices.Backward(cleanups) {
			cleanup()
		}
		Shutdown()
		if p.Failed() {
			// Last, so that the servers' logs do not bury it.
			p.Logf("Failed: %s", p.failures[0])
			os.Exit(1)
		}
		os.Exit(0)
	})
}
