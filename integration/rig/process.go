package rig

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

var shutdown struct {
	sync.Mutex
	steps []func()
}

func atShutdown(step func()) {
	shutdown.Lock()
	defer shutdown.Unlock()
	shutdown.steps = append(shutdown.steps, step)
}

// Shutdown stops the shared servers and removes this process's files. TestMain calls it last.
func Shutdown() {
	shutdown.Lock()
	defer shutdown.Unlock()
	for _, step := range slices.Backward(shutdown.steps) {
		step()
	}
	shutdown.steps = nil
}

// process is a server that this process started.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// startProcess appends the server's output to the file log.
func startProcess(cmd *exec.Cmd, log string) (*process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// await waits until the server is ready, and gives its log when it never is.
func (p *process) await(ready func() bool) error {
	if poll(func() bool { return !p.running() || ready() }) && p.running() {
		return nil
	}
	return fmt.Errorf("%s did not start:\n%s", filepath.Base(p.cmd.Path), tail(readFile(p.log)))
}

// stop reports whether the signal was enough to end the server. Either way it has ended.
func (p *process) stop(signal syscall.Signal) bool {
	if !p.running() {
		return true
	}
	_ = syscall.Kill(-p.cmd.Process.Pid, signal)
	select {
	case <-p.exited:
		return true
	case <-time.After(patience):
		p.stop(syscall.SIGKILL)
		return false
	}
}

// Background starts a server of the test's own, waits until it accepts connections at the
// TCP address, and kills it when the test ends.
func Background(t T, cmd *exec.Cmd, address string) {
	t.Helper()
	p, err := startProcess(cmd, filepath.Join(TempDir(t, "server"), "log"))
	check(t, err)
	t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	check(t, p.await(func() bool { return accepts("tcp", address) }))
}

func accepts(network, address string) bool {
	conn, err := net.Dial(network, address)
	return err == nil && conn.Close() == nil
}

func tail(log string) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-25):], "")
}

// findProgram also looks in sbin, where Debian keeps servers and an ordinary user's PATH does not reach.
func findProgram(patterns ...string) (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/usr/local/sbin") {
		for _, pattern := range patterns {
			if found, _ := filepath.Glob(filepath.Join(dir, pattern)); len(found) > 0 {
				return found[len(found)-1], nil
			}
		}
	}
	return "", fmt.Errorf("%s is not installed: run scripts/install-deps.sh test", patterns[0])
}

// Output is what a command printed, and its exit code.
type Output struct {
	t              T
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end. A non-zero exit code is for the caller to judge.
func Run(t T, cmd *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(t, err)
	}
	return Output{t: t, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// String is all that the command printed.
func (o Output) String() string { return o.Stdout + o.Stderr }

// OK requires that the command succeeded.
func (o Output) OK() Output {
	o.t.Helper()
	if o.Code != 0 {
		o.t.Fatalf("the command exited with %d:\n%s", o.Code, o)
	}
	return o
}

// Fails requires that the command failed, and that it printed each of the words.
func (o Output) Fails(words ...string) Output {
	o.t.Helper()
	if o.Code == 0 {
		o.t.Fatalf("the command succeeded, but should have failed:\n%s", o)
	}
	Contains(o.t, o.String(), words...)
	return o
}

// JSON requires that the command succeeded, and decodes what it printed.
func (o Output) JSON() JSON {
	o.t.Helper()
	return ParseJSON(o.t, o.OK().Stdout)
}
