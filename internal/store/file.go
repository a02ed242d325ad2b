package store

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

const sweepEvery = time.Minute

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
	path    string
	handle  atomic.Pointer[handle]
	closing chan struct{}

	opening  sync.Mutex
	openErr  error
	failedAt time.Time
	failed   fs.FileInfo // of the file that would not open

	locks sync.Map // by Key, to a channel that closes when the lock is free
}

type fileWrite struct {
	changes []Change
	errs    []error
	done    chan struct{}
}

// NewFile does no I/O. The file and its folders are made on first use, and a failure to open it is tried again.
func NewFile(path string) *File {
	f := &File{path: path, closing: make(chan struct{})}
	f.s = f
	return f
}

func (f *File) view(read func(fileTx)) error {
	h, err := f.open(statEvery)
	if err != nil {
		return err
	}
	return f.transact(h, func() error {
		return h.db.View(func(tx *bbolt.Tx) error { read(newFileTx(tx)); return nil })
	})
}

// writeLoop commits all writes that are waiting in one transaction, so that they share its fsync.
func (f *File) writeLoop(h *handle) {
	defer close(h.stopped)
	sweep := time.NewTimer(sweepEvery)
	defer sweep.Stop()
	for {
		select {
		case first := <-h.writes:
			f.commit(h, drain(h.writes, first))
		case <-sweep.C:
			if f.sweep(h) {
				sweep.Reset(0)
			} else {
				sweep.Reset(sweepEvery)
			}
		case <-h.closing:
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

// errOrder ends a walk that damage has sent backwards, and that would never end.
var errOrder = errors.New("its keys are out of order")

// errUnchanged rolls back a transaction that wrote nothing, which saves its fsync.
var errUnchanged = errors.New("nothing to commit")

func (f *File) update(h *handle, write func(fileTx) error) error {
	return f.transact(h, func() error {
		return h.db.Update(func(tx *bbolt.Tx) error { return write(newFileTx(tx)) })
	})
}

func (f *File) commit(h *handle, batch []*fileWrite) {
	err := f.update(h, func(tx fileTx) error {
		outcome := errUnchanged
		for _, w := range batch {
			for i := range w.changes {
				c := &w.changes[i]
				if w.errs[i] = tx.admit(c); w.errs[i] != nil {
					continue
				}
				if outcome = tx.apply(c); outcome != nil {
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
func (f *File) sweep(h *handle) (more bool) {
	err := f.update(h, func(tx fileTx) (err error) { more, err = tx.sweep(); return err })
	return more && err == nil
}

func fill(errs []error, err error) []error {
	for i := range errs {
		errs[i] = err
	}
	return errs
}

func (f *File) apply(ctx context.Context, changes []Change) []error {
	w := &fileWrite{changes: changes, errs: make([]error, len(changes)), done: make(chan struct{})}
	h, err := f.open(0)
	if err != nil {
		return fill(w.errs, err)
	}
	if err := ctx.Err(); err != nil {
		return fill(w.errs, unavailable(f.path, err))
	}
	select {
	case h.writes <- w:
		select {
		case <-w.done:
			return w.errs
		case <-h.abandoned:
			return fill(make([]error, len(changes)), errClosed)
		}
	case <-ctx.Done():
		return fill(w.errs, unavailable(f.path, ctx.Err()))
	case <-h.closing:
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
		if page[len(page)-1].id < from {
			return unavailable(f.path, damaged(errOrder))
		}
		from = page[len(page)-1].id + "\x00"
	}
	return unavailable(f.path, ctx.Err())
}

func (f *File) groups(_ context.Context, logs bool) (groups []group, err error) {
	err = f.view(func(tx fileTx) { groups = tx.groups(logs) })
	return groups, err
}
