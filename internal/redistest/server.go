// Package redistest starts real Redis servers on loopback for tests, and stops them when the test ends.
// It needs redis-server 7 or newer on PATH, and fails without it.
package redistest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// T is the part of testing.TB that this package needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Server is one process of Redis, with a folder of its own.
type Server struct {
	// Addr is host:port. URL also has the scheme, and any credentials.
	Addr, URL string
	// CAFile and CA hold the certificate to trust, if the server speaks TLS.
	CAFile string
	CA     []byte
	// CertFile and KeyFile hold a client certificate that it takes.
	CertFile, KeyFile string
	// Client may do anything.
	Client *redis.Client

	t       T
	dir     string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// Start starts a plain server. Each of config is a line of redis.conf. What it has acknowledged
// survives Kill.
func Start(t T, config ...string) *Server {
	t.Helper()
	return start(t, setup{config: append([]string{"appendonly yes", "appendfsync no"}, config...)})
}

type setup struct {
	config   []string
	args     []string
	tls      bool
	password string
}

func start(t T, how setup) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "redistest")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	port := freePort(t)
	s := &Server{t: t, dir: dir, args: how.args, Addr: net.JoinHostPort("127.0.0.1", port)}
	s.URL = "redis://" + s.Addr
	config := []string{"bind 127.0.0.1", "port " + port, "dir " + strconv.Quote(dir), "logfile log"}
	if len(how.args) == 0 {
		config = append(config, `save ""`, "repl-diskless-sync-delay 0")
	}
	options := &redis.Options{Addr: s.Addr, Password: how.password, MaxRetries: -1, DialerRetries: 1, Protocol: 2}
	if how.tls {
		config = append(config, s.secure(port, options)...)
	}
	must(t, os.WriteFile(filepath.Join(dir, "redis.conf"), []byte(strings.Join(append(config, how.config...), "\n")+"\n"), 0o600))
	s.Client = redis.NewClient(options)
	t.Cleanup(func() { s.Kill(); _ = s.Client.Close() })
	s.Restart()
	return s
}

// freePort picks below the kernel's range, so that no connection takes the port while its server is down.
func freePort(t T) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(10000 + rand.IntN(10000))
		if _, used := ports.LoadOrStore(port, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatalf("found no free port")
	return ""
}

var ports sync.Map

// Restart starts the server again on the same port and with the same data, killing it first if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	cmd := exec.Command("redis-server", append([]string{filepath.Join(s.dir, "redis.conf")}, s.args...)...)
	cmd.SysProcAttr = diesWithParent()
	if err := cmd.Start(); err != nil {
		s.t.Fatalf("starting Redis: %v; run scripts/install-deps.sh test", err)
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() { _ = cmd.Wait(); close(exited) }()
	s.await("it to answer", func() bool {
		// go-redis rests for a second after failed dials, so the port is tried first.
		conn, err := net.Dial("tcp", s.Addr)
		return err == nil && conn.Close() == nil && s.Client.Ping(context.Background()).Err() == nil
	})
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // It may have ended already.
		<-s.exited
		s.process = nil
	}
}

// Freeze stops the server without closing its connections.
func (s *Server) Freeze() { s.t.Helper(); must(s.t, s.process.Signal(syscall.SIGSTOP)) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.t.Helper(); must(s.t, s.process.Signal(syscall.SIGCONT)) }

// Do runs a command, and returns its reply as text.
func (s *Server) Do(args ...any) string {
	s.t.Helper()
	reply, err := s.Client.Do(context.Background(), args...).Result()
	must(s.t, err)
	return fmt.Sprint(reply)
}

// says reports whether the reply to a command holds words. An error is a no.
func (s *Server) says(words string, args ...any) bool {
	reply, err := s.Client.Do(context.Background(), args...).Result()
	return err == nil && strings.Contains(fmt.Sprint(reply), words)
}

func (s *Server) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); {
		select {
		case <-time.After(20 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-s.exited:
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("Redis at %s: waited in vain for %s:\n%s", s.Addr, what, log)
	}
}

func (s *Server) port() string { return s.Addr[strings.LastIndex(s.Addr, ":")+1:] }

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
