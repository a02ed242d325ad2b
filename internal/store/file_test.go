package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

func TestFileOpensOnFirstUse(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	_, err := os.Stat(f.path)
	fails(t, err, os.ErrNotExist)
	ok(t, f.Put(t.Context(), Key{}, []byte("x"), 0))
	info, err := os.Stat(f.path)
	ok(t, err)
	equal(t, info.Mode().Perm(), 0o600)

	second := NewFile(f.path)
	defer second.Close()
	_, err = second.Get(t.Context(), Key{})
	fails(t, err, ErrUnavailable, f.path, "another process")
	ok(t, f.Close())
	eventually(t, "the second store to open", func() bool { _, err := second.Get(t.Context(), Key{}); return err == nil })
}

func TestFileRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	database := func(bucket, format string) func(string) {
		return func(path string) {
			db, err := bbolt.Open(path, 0o600, nil)
			ok(t, err)
			ok(t, db.Update(func(tx *bbolt.Tx) error {
				b, err := tx.CreateBucket([]byte(bucket))
				ok(t, err)
				return b.Put(formatKey, []byte(format))
			}))
			ok(t, db.Close())
		}
	}
	for words, write := range map[string]func(path string){
		"has format 2":      database("meta", "2"),
		"another program's": database("orders", "1"),
		"may be no store":   func(path string) { ok(t, os.WriteFile(path, bytes.Repeat([]byte("text\n"), 9000), 0o600)) },
	} {
		path := filepath.Join(t.TempDir(), "store.db")
		write(path)
		before, _ := os.ReadFile(path)
		f := NewFile(path)
		fails(t, f.Put(t.Context(), Key{}, nil, 0), ErrUnavailable, words)
		ok(t, f.Close())
		after, _ := os.ReadFile(path)
		equal(t, bytes.Equal(before, after), true)
	}
}

func TestDamagedPagesGiveAnError(t *testing.T) {
	t.Parallel()
	f, marker := newFile(t), bytes.Repeat([]byte("marker"), 400)
	ok(t, f.Put(t.Context(), Key{ID: "x"}, marker, 0))
	ok(t, f.Close())
	data, err := os.ReadFile(f.path)
	ok(t, err)
	page := bytes.Index(data, marker) / os.Getpagesize() * os.Getpagesize()
	copy(data[page:], bytes.Repeat([]byte{0xff}, 64))
	ok(t, os.WriteFile(f.path, data, 0o600))

	damaged := NewFile(f.path)
	defer damaged.Close()
	_, err = damaged.Get(t.Context(), Key{ID: "x"})
	fails(t, err, ErrUnavailable, "damaged")
	fails(t, damaged.Put(t.Context(), Key{ID: "y"}, nil, 0), ErrUnavailable, "damaged")
}

func TestSweepRemovesOnlyWhatHasExpired(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	var changes []Change
	for i := range 2500 {
		changes = append(changes, Change{Key: Key{siteA, "code", strconv.Itoa(i)}, Next: []byte("x"), TTL: time.Millisecond})
	}
	ok(t, errors.Join(f.Apply(t.Context(), changes)...))
	ok(t, f.Put(t.Context(), Key{siteA, "code", "1"}, []byte("x"), 0))
	ok(t, f.Put(t.Context(), Key{siteA, "code", "2"}, []byte("x"), time.Hour))
	time.Sleep(3 * time.Millisecond)

	equal(t, f.sweep(f.handle.Load()), true)
	equal(t, f.sweep(f.handle.Load()), false)
	ok(t, f.view(func(tx fileTx) { equal(t, [2]int{tx.values.Stats().KeyN, tx.expiry().Stats().KeyN}, [2]int{2, 1}) }))
	equal(t, scan(t, f, siteA, "code"), []string{"1=x", "2=x"})
}

// TestFileSurvivesKill runs itself as the process to kill, which prints each write once it has returned.
func TestFileSurvivesKill(t *testing.T) {
	t.Parallel()
	head := Key{siteA, "head", ""}
	if path := os.Getenv("STORE_TO_KILL"); path != "" {
		f := NewFile(path)
		for seq := range uint64(10_000) {
			ok(t, f.Apply(t.Context(), []Change{{Key: head, Force: true, Next: fmt.Append(nil, seq), Add: []Entry{{"log", seq, []byte("x")}}}})[0])
			fmt.Println(seq)
		}
		return
	}
	f := newFile(t)
	child := exec.Command(os.Args[0], "-test.run=^TestFileSurvivesKill$")
	child.Env = append(os.Environ(), "STORE_TO_KILL="+f.path)
	output, err := child.StdoutPipe()
	ok(t, err)
	ok(t, child.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if acknowledged++; acknowledged == 30 {
			ok(t, child.Process.Kill())
		}
	}
	fails(t, child.Wait(), nil, "killed")

	entries, err := f.Read(t.Context(), siteA, "log", Span{To: MaxSeq, Limit: 10_000})
	ok(t, err)
	equal(t, len(entries) >= acknowledged, true)
	equal(t, value(t, f, head), strconv.Itoa(len(entries)-1))
}
