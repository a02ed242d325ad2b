package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// filledFile returns a store's file with branches, overflow pages, free pages and a small bucket that has no page of its own.
func filledFile(t *testing.T) []byte {
	f := newFile(t)
	var changes []Change
	for i := range 150 {
		changes = append(changes, Change{Key: Key{siteA, fmt.Sprint("kind", i%7), fmt.Sprint(i)}, Next: bytes.Repeat([]byte("v"), 100), Add: []Entry{{"log", uint64(i), []byte("entry")}}})
	}
	ok(t, errors.Join(f.Apply(t.Context(), changes)...))
	ok(t, f.Put(t.Context(), Key{siteB, "large", ""}, make([]byte, 3*os.Getpagesize()), time.Hour))
	ok(t, f.Close())
	data, err := os.ReadFile(f.path)
	ok(t, err)
	return data
}

func pagesOf(data []byte, flags uint16) (pages [][]byte) {
	for at := 0; at < len(data); at += os.Getpagesize() {
		if page := data[at:]; native.Uint64(page) == uint64(at/os.Getpagesize()) && native.Uint16(page[8:]) == flags {
			pages = append(pages, page[:os.Getpagesize()])
		}
	}
	return pages
}

// useAll reads and writes a file that holds data.
func useAll(t *testing.T, data []byte) error {
	path := filepath.Join(t.TempDir(), "store.db")
	ok(t, os.WriteFile(path, data, 0o600))
	f := NewFile(path)
	defer f.Close()
	_, err := f.Read(t.Context(), siteA, "log", Span{To: MaxSeq, Limit: 1000, Reverse: true})
	return errors.Join(err, Export(t.Context(), f, io.Discard), f.Put(t.Context(), Key{siteA, "kind3", "new"}, nil, time.Hour))
}

func TestDamageThatWouldEndTheProcessGivesAnError(t *testing.T) {
	t.Parallel()
	whole := filledFile(t)
	ok(t, useAll(t, whole))
	each := func(flags uint16, damage func(page []byte)) []byte {
		data := bytes.Clone(whole)
		for _, page := range pagesOf(data, flags) {
			damage(page)
		}
		return data
	}
	for name, data := range map[string][]byte{
		"a branch points at itself":  each(branchPage, func(page []byte) { copy(page[headerBytes+8:], page[:8]) }),
		"a leaf passes for a branch": each(leafPage, func(page []byte) { native.PutUint16(page[8:], branchPage) }),
		"a value of 2 GB":            each(leafPage, func(page []byte) { native.PutUint32(page[headerBytes+12:], 1<<31-99) }),
		"endless overflow":           each(leafPage, func(page []byte) { native.PutUint32(page[12:], 1<<32-1) }),
		"a free list of 8 TB": each(freelistPage, func(page []byte) {
			native.PutUint16(page[10:], longFreelist)
			native.PutUint64(page[headerBytes:], 1<<40)
		}),
		"cut to its meta pages": whole[:2*os.Getpagesize()],
		"cut within one":        whole[:os.Getpagesize()+100],
		"cut to a few bytes":    whole[:100],
	} {
		t.Run(name, func(t *testing.T) { fails(t, useAll(t, data), ErrDamaged, "import a backup") })
	}
}

func TestRandomDamageNeverEndsTheProcess(t *testing.T) {
	t.Parallel()
	whole, random, found := filledFile(t), rand.New(rand.NewPCG(1, 2)), 0
	for range 150 {
		data := bytes.Clone(whole)
		pages := pagesOf(data, []uint16{branchPage, leafPage, freelistPage}[random.IntN(3)])
		pages[random.IntN(len(pages))][random.IntN(256)] = byte(random.IntN(24))
		if err := useAll(t, data); err != nil {
			fails(t, err, ErrUnavailable)
			found++
		}
	}
	equal(t, found > 20, true)
}

func TestFileNoticesThatItIsGone(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(string) error{"deleted": os.Remove, "cut": func(path string) error { return os.Truncate(path, 0) }} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t)
			ok(t, f.Put(t.Context(), Key{ID: "before"}, nil, 0))
			ok(t, lose(f.path))
			eventually(t, "a write", func() bool { return f.Put(t.Context(), Key{ID: "after"}, []byte("kept"), 0) == nil })
			ok(t, f.Close())
			next := NewFile(f.path)
			defer next.Close()
			equal(t, scan(t, next, "", ""), []string{"after=kept"})
		})
	}
}
