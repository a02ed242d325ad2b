package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

const (
	// reopenAfter spaces tries at a file that would not open, so that callers do not queue behind them.
	reopenAfter = 250 * time.Millisecond
	// statEvery is how long a read trusts that the open file is still in place. A write always looks.
	statEvery = 10 * time.Millisecond
	// abandonAfter is how long a file that was dropped may take to close.
	abandonAfter = 2 * time.Second
)

var errInUse = errors.New("another process has the file open; give each Caddy a file of its own, or share state with `store redis`")

// handle is the file while it is open.
type handle struct {
	db      *bbolt.DB
	file    *os.File     // bbolt's, which holds the lock
	info    fs.FileInfo  // when it was opened
	checked atomic.Int64 // when inPlace last looked, in Unix nanoseconds

	writes  chan *fileWrite
	closing chan struct{}
	stopped chan struct{}
	// abandoned closes when a handle that was dropped turns out to be stuck.
	abandoned chan struct{}
}

// inPlace reports whether path is still the open file, and not cut short. Writes to a deleted file would succeed,
// and be gone at the next start.
func (h *handle) inPlace(path string, trust time.Duration) bool {
	now := time.Now().UnixNano()
	if time.Duration(now-h.checked.Load()).Abs() < trust {
		return true
	}
	h.checked.Store(now)
	info, err := os.Stat(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return os.SameFile(info, h.info) && info.Size() >= h.info.Size()
}

func (h *handle) close() error {
	close(h.closing)
	<-h.stopped
	return h.db.Close()
}

// drop makes the next use open the file again. A fault at the start of a transaction leaves bbolt's own mutexes held, so
// that it never closes. The file's lock is then freed without it.
func (f *File) drop(h *handle) {
	if !f.handle.CompareAndSwap(h, nil) {
		return
	}
	closed := make(chan struct{})
	safe.Go(func() {
		_ = h.close() // Whatever the error, nothing more can be saved.
		close(closed)
	})
	safe.Go(func() {
		select {
		case <-closed:
		case <-time.After(abandonAfter):
			close(h.abandoned)
			unlockFile(h.file)
		}
	})
}

func (f *File) open(trust time.Duration) (*handle, error) {
	if h := f.handle.Load(); h != nil {
		if h.inPlace(f.path, trust) {
			return h, nil
		}
		f.drop(h)
	}
	f.opening.Lock()
	defer f.opening.Unlock()
	if h := f.handle.Load(); h != nil {
		return h, nil
	}
	if errors.Is(f.openErr, errClosed) || time.Since(f.failedAt) < reopenAfter {
		return nil, f.openErr
	}
	// Finding damage reads the whole file, so it is not looked for again until the file changes.
	info, _ := os.Stat(f.path)
	if errors.Is(f.openErr, ErrDamaged) && os.SameFile(info, f.failed) && info.ModTime().Equal(f.failed.ModTime()) {
		return nil, f.openErr
	}
	h := &handle{writes: make(chan *fileWrite), closing: make(chan struct{}), stopped: make(chan struct{}), abandoned: make(chan struct{})}
	if err := guard(func() error { return h.open(f.path, info) }); err != nil {
		f.openErr, f.failedAt, f.failed = unavailable(f.path, err), time.Now(), info
		return nil, f.openErr
	}
	f.openErr = nil
	f.handle.Store(h)
	safe.Go(func() { f.writeLoop(h) })
	return h, nil
}

// open opens the file at path. found describes it, and is nil if there is none.
func (h *handle) open(path string, found fs.FileInfo) (err error) {
	if found == nil {
		err = create(path)
	} else if found.Size() > 0 {
		err = checkPages(path)
	}
	if err == nil {
		h.db, h.file, err = openBolt(path, false)
	}
	if err != nil {
		return err
	}
	if err = guard(func() error { return prepare(h.db) }); err == nil {
		h.info, err = os.Stat(path)
	}
	if err != nil {
		return errors.Join(err, h.db.Close())
	}
	return nil
}

// create links a finished file into place, so that a full disk leaves no part of one, which would pass for damage.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".store") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	db, err := bbolt.Open(file.Name(), 0o600, nil)
	if err == nil {
		err = db.Close()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func openBolt(path string, readOnly bool) (db *bbolt.DB, file *os.File, err error) {
	db, err = bbolt.Open(path, 0o600, &bbolt.Options{
		ReadOnly: readOnly, Timeout: reopenAfter, FreelistType: bbolt.FreelistMapType, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, nil, errInUse
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return nil, nil, damaged(fmt.Errorf("it may be no store at all: %w", err))
	}
	return db, file, err
}

// prepare writes only to a new file, so that a store on a full disk still opens.
func prepare(db *bbolt.DB) error {
	err := db.Update(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			if err := checkFormat(string(meta.Get(formatKey))); err != nil {
				return err
			}
			return errUnchanged
		}
		if name, _ := tx.Cursor().First(); name != nil {
			return errors.New("the file is another program's database; choose another path")
		}
		for _, name := range [][]byte{metaBucket, valuesBucket, expiryBucket, logsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(Format)))
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func damaged(how error) error {
	return fmt.Errorf("%w (%w); move it away and import a backup", ErrDamaged, how)
}

// guard turns bbolt's answer to a damaged page, a panic or a fault in its memory map, into an
// error. Otherwise the damage would end Caddy, and every site's pages with it.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("%v", cause))
		}
	}()
	return use()
}

// transact runs a transaction. After damage the file is opened, and so checked, again.
func (f *File) transact(h *handle, run func() error) error {
	err := guard(run)
	if errors.Is(err, ErrDamaged) {
		f.drop(h)
	}
	if err == nil || errors.Is(err, errUnchanged) {
		return nil
	}
	return unavailable(f.path, err)
}

// Close implements Store.
func (f *File) Close() error {
	f.opening.Lock()
	defer f.opening.Unlock()
	if !errors.Is(f.openErr, errClosed) {
		close(f.closing)
	}
	f.openErr = errClosed
	if h := f.handle.Swap(nil); h != nil {
		return h.close()
	}
	return nil
}
