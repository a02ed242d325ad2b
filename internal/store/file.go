package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	sweepEvery = time.Minute
	// reopenAfter spaces tries at a file that would not open, so that callers do not queue behind them.
	reopenAfter = 250 * time.Millisecond
)

var (
	metaBucket   = []byte("meta")
	valuesBucket = []byte("values")
	expiryBucket = []byte("expiry")
	logsBucket   = []byte("logs")
	formatKey    = []byte("format")
)

// File is the embedded store. Only one process can have its file open.
type File struct {
	derived
	budgeted
	path string
	db   atomic.Pointer[bbolt.DB]

	writes  chan *fileWrite
	closing chan struct{}
	stopped chan struct{}

	opening  sync.Mutex
	openErr  error
	failedAt time.Time

	locks sync.Map // by Key, to a channel that closes when the lock is free
}

type fileWrite struct {
	changes []Change
	errs    []error
	done    chan struct{}
}

// NewFile does no I/O. The file and its folders are made on first use, and a failure to open it is tried again.
func NewFile(path string) *File {
	f := &File{
		path:    path,
		writes:  make(chan *fileWrite),
		closing: make(chan struct{}),
		stopped: make(chan struct{}),
	}
	f.derived = derived{f}
	return f
}

func (f *File) open() (*bbolt.DB, error) {
	if db := f.db.Load(); db != nil {
		return db, nil
	}
	f.opening.Lock()
	defer f.opening.Unlock()
	if db := f.db.Load(); db != nil {
		return db, nil
	}
	if errors.Is(f.openErr, errClosed) || time.Since(f.failedAt) < reopenAfter {
		return nil, f.openErr
	}
	var db *bbolt.DB
	err := guard(func() (err error) { db, err = openBolt(f.path); return err })
	if err != nil {
		f.openErr, f.failedAt = unavailable(f.path, err), time.Now()
		return nil, f.openErr
	}
	f.db.Store(db)
	go f.writeLoop(db)
	return db, nil
}

func openBolt(path string) (*bbolt.DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil { //nolint:gosec // The operator names the path.
		return nil, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: reopenAfter, FreelistType: bbolt.FreelistMapType, NoStatistics: true})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errors.New("another process has the file open; give each Caddy a file of its own, or share state with `store redis`")
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return nil, fmt.Errorf("the file is damaged or is no store (%w); move it away and import a backup", err)
	case err != nil:
		return nil, err
	}
	if err := guard(func() error { return db.Update(prepare) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func prepare(tx *bbolt.Tx) error {
	if meta := tx.Bucket(metaBucket); meta != nil {
		return checkFormat(string(meta.Get(formatKey)))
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
}

// guard turns bbolt's answer to a damaged page, a panic or a fault in its memory map, into an
// error. Otherwise the damage would end Caddy, and every site's pages with it.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged (%v); move it away and import a backup", cause)
		}
	}()
	return use()
}

func (f *File) view(read func(fileTx)) error {
	db, err := f.open()
	if err != nil {
		return err
	}
	err = guard(func() error {
		return db.View(func(tx *bbolt.Tx) error { read(newFileTx(tx)); return nil })
	})
	if err != nil {
		return unavailable(f.path, err)
	}
	return nil
}

// writeLoop commits all writes that are waiting in one transaction, so that they share its fsync.
func (f *File) writeLoop(db *bbolt.DB) {
	defer close(f.stopped)
	sweep := time.NewTimer(sweepEvery)
	defer sweep.Stop()
	for {
		select {
		case first := <-f.writes:
			f.commit(db, drain(f.writes, first))
		case <-sweep.C:
			if f.sweep(db) {
				sweep.Reset(0)
			} else {
				sweep.Reset(sweepEvery)
			}
		case <-f.closing:
			return
		}
	}
}

// drain returns first and what else is waiting in queue.
func drain[T any](queue <-chan T, first T) []T {
	const most = 256
	batch := []T{first}
	for len(batch) < most {
		select {
		case next := <-queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

// errUnchanged rolls back a transaction that wrote nothing, which saves its fsync.
var errUnchanged = errors.New("nothing to commit")

func (f *File) update(db *bbolt.DB, write func(fileTx) error) error {
	err := guard(func() error {
		return db.Update(func(tx *bbolt.Tx) error { return write(newFileTx(tx)) })
	})
	if err == nil || errors.Is(err, errUnchanged) {
		return nil
	}
	return unavailable(f.path, err)
}

func (f *File) commit(db *bbolt.DB, batch []*fileWrite) {
	err := f.update(db, func(tx fileTx) error {
		outcome := errUnchanged
		for _, w := range batch {
			for i := range w.changes {
				c := &w.changes[i]
				if w.errs[i] = tx.admit(c); w.errs[i] == nil {
					w.errs[i] = tx.usage().admit(c)
				}
				if w.errs[i] != nil {
					continue
				}
				if outcome = errors.Join(tx.apply(c), tx.usage().apply(c)); outcome != nil {
					return outcome
				}
			}
		}
		return outcome
	})
	for _, w := range batch {
		if err != nil {
			fill(w.errs, err)
		}
		close(w.done)
	}
}

// sweep deletes some expired values, and reports whether more are due. After a failure they stay
// hidden from readers, and the next sweep tries again.
func (f *File) sweep(db *bbolt.DB) (more bool) {
	err := f.update(db, func(tx fileTx) (err error) { more, err = tx.sweep(); return err })
	released := 0
	err = errors.Join(err, f.update(db, func(tx fileTx) (err error) {
		if released, err = tx.usage().releaseDue(); released == 0 && err == nil {
			return errUnchanged
		}
		return err
	}))
	return (more || released == releaseAtOnce) && err == nil
}

func fill(errs []error, err error) []error {
	for i := range errs {
		errs[i] = err
	}
	return errs
}

func (f *File) apply(ctx context.Context, changes []Change) []error {
	w := &fileWrite{changes: changes, errs: make([]error, len(changes)), done: make(chan struct{})}
	if _, err := f.open(); err != nil {
		return fill(w.errs, err)
	}
	if err := ctx.Err(); err != nil {
		return fill(w.errs, unavailable(f.path, err))
	}
	select {
	case f.writes <- w:
		<-w.done
		return w.errs
	case <-ctx.Done():
		return fill(w.errs, unavailable(f.path, ctx.Err()))
	case <-f.closing:
		return fill(w.errs, errClosed)
	}
}

// GetMany implements Store.
func (f *File) GetMany(_ context.Context, keys []Key) []Result {
	results := make([]Result, len(keys))
	err := f.view(func(tx fileTx) {
		for i, key := range keys {
			results[i] = tx.get(key)
		}
	})
	if err != nil {
		for i := range results {
			results[i] = Result{Err: err}
		}
	}
	return results
}

// Read implements Store.
func (f *File) Read(_ context.Context, site, log string, span Span) (entries []Entry, err error) {
	err = f.view(func(tx fileTx) { entries = tx.read(site, log, span) })
	return entries, err
}

// items calls each outside any transaction, since bbolt can deadlock when a reader waits for a writer.
func (f *File) items(ctx context.Context, site, kind string, each func(item) error) error {
	for from := ""; ctx.Err() == nil; {
		var page []item
		if err := f.view(func(tx fileTx) { page = tx.page(site, kind, from) }); err != nil || len(page) == 0 {
			return err
		}
		for _, it := range page {
			if err := each(it); err != nil {
				return err
			}
		}
		from = page[len(page)-1].id + "\x00"
	}
	return unavailable(f.path, ctx.Err())
}

func (f *File) groups(_ context.Context, logs bool) (groups []group, err error) {
	err = f.view(func(tx fileTx) { groups = tx.groups(logs) })
	return groups, err
}

// Close implements Store.
func (f *File) Close() error {
	f.opening.Lock()
	defer f.opening.Unlock()
	f.openErr = errClosed
	db := f.db.Swap(nil)
	if db == nil {
		return nil
	}
	close(f.closing)
	<-f.stopped
	return db.Close()
}
