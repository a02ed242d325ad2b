// Package safe keeps a panic on one of the gateway's goroutines from ending Caddy, and every site's pages with it.
// net/http does that only for the goroutine of a request.
package safe

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// ErrPanic is wrapped by the error that stands for a panic.
var ErrPanic = errors.New("the gateway has a bug")

// told leaves out the panic's value, which may hold anybody's data.
const told = "The gateway ran into a bug of its own, and gave up this request. A change may have been made, so check before you repeat one. " +
	"The operator finds the cause in the log, under this request's id."

// Log gives the logger that panics are reported to. Set it only while the program initialises.
var Log = zap.L

// Do calls f. If f panics, Do logs the stack and returns an error.
func Do(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.InternalError.Hide(fmt.Errorf("%w: %v", ErrPanic, cause), told)
			Log().Error("recovered from a panic; please report it", zap.Error(err), zap.ByteString("stack", debug.Stack()))
		}
	}()
	return f()
}

// Go is the go statement. Whatever others wait for, f must release with defer, or get its error from Do.
func Go(f func()) { go Func(f)() }

// Func wraps f for sync.WaitGroup.Go, time.AfterFunc and context.AfterFunc.
func Func(f func()) func() {
	return func() { _ = Do(func() error { f(); return nil }) } // Do has logged it.
}

// Task wraps f for errgroup.Group.Go.
func Task(f func() error) func() error {
	return func() error { return Do(f) }
}

// Flight wraps f for singleflight.Group, which passes a panic on to all who wait, and from DoChan ends the process.
func Flight[T any](f func() (T, error)) func() (any, error) {
	return func() (value any, err error) {
		err = Do(func() (err error) { value, err = f(); return err })
		return value, err
	}
}

// Loop wraps a worker that must outlast a panic: it is started again until it returns by itself.
func Loop(f func()) func() {
	return func() {
		for Do(func() error { f(); return nil }) != nil {
			time.Sleep(time.Second) // One that panics at once must not spin.
		}
	}
}
