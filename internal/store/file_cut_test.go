package store

import (
	"errors"
	"os"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

func TestAFileThatIsCutUnderAReaderOpensAgain(t *testing.T) {
	t.Parallel()
	f, key := newFile(t), Key{siteA, "kind", "id"}
	ok(t, f.Put(t.Context(), key, []byte("value"), 0))
	h := f.handle.Load()
	ok(t, os.Truncate(f.path, 0))
	// A reader that looked at the file just before the cut.
	if err := f.transact(h, func() error { return h.db.View(func(*bbolt.Tx) error { return nil }) }); !errors.Is(err, ErrDamaged) {
		t.Fatalf("the read gave %v", err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err := f.Get(t.Context(), key); errors.Is(err, ErrNotFound) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the file stays closed: %v", err)
		}
	}
}
