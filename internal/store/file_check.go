package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"go.etcd.io/bbolt"
)

// The layout of bbolt's pages, which it writes in the machine's byte order:
//
//	page      id (8), flags (2), count (2), overflow (4), then count elements
//	branch    position of the key (4), its size (4), child page (8)
//	leaf      flags (4), position of the key (4), its size (4), the value's size (4)
//	bucket    a leaf's value: root page (8), sequence (8), then the bucket's only page if its root is 0
//	freelist  count ids (8 each); with a count of 0xffff, the first of them is the count
const (
	headerBytes    = 16 // of a page, an element and a bucket alike
	freelistInMeta = 48
	branchPage     = 0x01
	leafPage       = 0x02
	freelistPage   = 0x10
	bucketElement  = 0x01
	longFreelist   = 0xffff
)

var native = binary.NativeEndian

// checkPages makes sure that the file's pages form a tree, and that all they point to lies within them. bbolt trusts
// both. A loop overflows the stack and a wild size exhausts memory, neither of which can be recovered from, and its
// own Tx.Check recurses in the same way.
func checkPages(path string) error {
	db, _, err := openBolt(path, true) // This reads only the two meta pages, which have checksums.
	if _, system := errors.AsType[*fs.PathError](err); err != nil && !system && !errors.Is(err, ErrDamaged) && !errors.Is(err, errInUse) {
		return damaged(err)
	} else if err != nil {
		return err
	}
	defer db.Close()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return db.View(func(tx *bbolt.Tx) error {
		size := int64(db.Info().PageSize)
		if info, err := file.Stat(); err == nil && info.Size() < tx.Size() {
			return damaged(fmt.Errorf("it is cut to %d of its %d bytes", info.Size(), tx.Size()))
		}
		c := pageCheck{file: file, pageSize: size, used: make([]bool, tx.Size()/size), todo: []uint64{uint64(tx.Cursor().Bucket().Root())}}
		c.used[0], c.used[1] = true, true
		err := c.freelist(int64(tx.ID() % 2))
		for err == nil && len(c.todo) > 0 {
			id := c.todo[len(c.todo)-1]
			c.todo = c.todo[:len(c.todo)-1]
			if err = c.read(id); err == nil {
				err = c.node(c.page)
			}
		}
		if _, system := errors.AsType[*fs.PathError](err); err != nil && !system {
			return damaged(err)
		}
		return err
	})
}

type pageCheck struct {
	file     io.ReaderAt
	pageSize int64
	used     []bool   // by page
	todo     []uint64 // pages that something points to
	page     []byte   // the last one read, with its overflow
}

func (c *pageCheck) use(id uint64) error {
	if id >= uint64(len(c.used)) || c.used[id] {
		return fmt.Errorf("page %d is used twice, or is past the end", id)
	}
	c.used[id] = true
	return nil
}

func (c *pageCheck) read(id uint64) error {
	if err := c.use(id); err != nil {
		return err
	}
	c.page = slices.Grow(c.page[:0], int(c.pageSize))[:c.pageSize]
	if _, err := c.file.ReadAt(c.page, int64(id)*c.pageSize); err != nil {
		return err
	}
	if native.Uint64(c.page) != id {
		return fmt.Errorf("page %d holds something else", id)
	}
	overflow := int64(native.Uint32(c.page[12:]))
	for i := range uint64(overflow) {
		if err := c.use(id + 1 + i); err != nil {
			return err
		}
	}
	c.page = slices.Grow(c.page, int(overflow*c.pageSize))[:(1+overflow)*c.pageSize]
	_, err := c.file.ReadAt(c.page[c.pageSize:], int64(id+1)*c.pageSize)
	return err
}

func (c *pageCheck) freelist(meta int64) error {
	var id [numberBytes]byte
	if _, err := c.file.ReadAt(id[:], meta*c.pageSize+freelistInMeta); err != nil {
		return err
	}
	if err := c.read(native.Uint64(id[:])); err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(c.page[10:])), c.page[headerBytes:]
	if count == longFreelist {
		count, ids = native.Uint64(ids), ids[numberBytes:]
	}
	if native.Uint16(c.page[8:]) != freelistPage || count > uint64(len(ids)/numberBytes) {
		return errors.New("the list of free pages is unreadable")
	}
	for i := range count {
		if err := c.use(native.Uint64(ids[i*numberBytes:])); err != nil {
			return err
		}
	}
	return nil
}

// node checks a branch or a leaf, and notes the pages that it points to.
func (c *pageCheck) node(page []byte) error {
	flags, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	bad := func() error { return fmt.Errorf("page %d is unreadable", native.Uint64(c.page)) }
	if flags != leafPage && (flags != branchPage || count == 0) || headerBytes*(1+count) > len(page) {
		return bad()
	}
	var last []byte
	for i := range count {
		element := page[headerBytes*(1+i):]
		field := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		at, keySize, valueSize := field(1), field(2), field(3)
		if flags == branchPage {
			at, keySize, valueSize = field(0), field(1), 0
			c.todo = append(c.todo, native.Uint64(element[8:]))
		}
		if at+keySize+valueSize > uint64(len(element)) || bytes.Compare(element[at:at+keySize], last) <= 0 {
			return bad()
		}
		last = element[at : at+keySize]
		if flags == leafPage && field(0)&bucketElement != 0 && !c.bucket(element[at+keySize:][:valueSize], len(page) == len(c.page)) {
			return bad()
		}
	}
	return nil
}

// bucket checks a bucket's value. Only one that is not itself inside such a value may hold its page.
func (c *pageCheck) bucket(value []byte, outermost bool) bool {
	if len(value) >= headerBytes && native.Uint64(value) != 0 {
		c.todo = append(c.todo, native.Uint64(value))
		return true
	}
	return outermost && len(value) >= 2*headerBytes && native.Uint16(value[headerBytes+8:]) == leafPage && c.node(value[headerBytes:]) == nil
}
