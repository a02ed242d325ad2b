package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"go.etcd.io/bbolt"
)

// fileTx knows the layout of the file, where a group is a site and a name, each after its length:
//
//	values: group, id              → expiry (Unix milliseconds; 0: never), value
//	expiry: expiry, key in values  → nothing
//	logs:   group, entry's number  → value
//
// Buckets are shared by all sites, so that a write to thousands of them touches few pages.
type fileTx struct {
	tx     *bbolt.Tx
	values *bbolt.Bucket
	now    int64
}

const numberBytes = 8

// newFileTx opens only the values, which are all that most transactions need.
func newFileTx(tx *bbolt.Tx) fileTx {
	return fileTx{tx, tx.Bucket(valuesBucket), time.Now().UnixMilli()}
}

func (t fileTx) expiry() *bbolt.Bucket { return t.tx.Bucket(expiryBucket) }

func (t fileTx) logs() *bbolt.Bucket {
	logs := t.tx.Bucket(logsBucket)
	logs.FillPercent = 1 // Logs grow only at their ends, so pages need no room for later inserts.
	return logs
}

func groupKey(site, name string) []byte {
	key := make([]byte, 0, len(site)+len(name)+48)
	key = append(binary.AppendUvarint(key, uint64(len(site))), site...)
	return append(binary.AppendUvarint(key, uint64(len(name))), name...)
}

func parseGroup(key []byte) group {
	var parts [2]string
	for i := range parts {
		size, n := binary.Uvarint(key)
		key = key[n:]
		parts[i], key = string(key[:size]), key[size:]
	}
	return group{parts[0], parts[1]}
}

func valueKey(key Key) []byte { return append(groupKey(key.Site, key.Kind), key.ID...) }

func entryKey(site, log string, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(groupKey(site, log), seq)
}

func expiryOf(stored []byte) int64 { return int64(binary.BigEndian.Uint64(stored)) }

func withExpiry(expiry int64, rest []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, numberBytes+len(rest)), uint64(expiry)), rest...)
}

// live returns the value in stored, or nil if there is none or it has expired.
func (t fileTx) live(stored []byte) []byte {
	if stored == nil {
		return nil
	}
	if expiry := expiryOf(stored); expiry != 0 && expiry <= t.now {
		return nil
	}
	return stored[numberBytes:]
}

func (t fileTx) get(key Key) Result {
	value := t.live(t.values.Get(valueKey(key)))
	if value == nil {
		return Result{Err: ErrNotFound}
	}
	return Result{Value: bytes.Clone(value)}
}

func (t fileTx) admit(c *Change) error {
	if err := c.check(); err != nil {
		return err
	}
	if !c.Force {
		if held := t.live(t.values.Get(valueKey(c.Key))); (held == nil) != (c.Old == nil) || !bytes.Equal(held, c.Old) {
			return ErrConflict
		}
	}
	return t.checkBudget(c)
}

func (t fileTx) apply(c *Change) error {
	if err := errors.Join(t.set(c), t.charge(c)); err != nil {
		return err
	}
	for _, entry := range c.Add {
		if err := t.logs().Put(entryKey(c.Key.Site, entry.Log, entry.Seq), entry.Value); err != nil {
			return err
		}
	}
	for _, trim := range c.Trim {
		for _, key := range keysBetween(t.logs(), groupKey(c.Key.Site, trim.Log), entryKey(c.Key.Site, trim.Log, trim.Through), MaxSeq) {
			if err := t.logs().Delete(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// keysBetween lists keys for deletion, which would make a cursor skip its next item.
func keysBetween(bucket *bbolt.Bucket, first, last []byte, most uint64) (keys [][]byte) {
	cursor := bucket.Cursor()
	for key, _ := cursor.Seek(first); key != nil && bytes.Compare(key, last) <= 0 && uint64(len(keys)) < most; key, _ = cursor.Next() {
		keys = append(keys, key)
	}
	return keys
}

func (t fileTx) set(c *Change) error {
	key := valueKey(c.Key)
	if stored := t.values.Get(key); stored != nil && expiryOf(stored) != 0 {
		if err := t.expiry().Delete(withExpiry(expiryOf(stored), key)); err != nil {
			return err
		}
	}
	if c.deletes() {
		return t.values.Delete(key)
	}
	var expiry int64
	if c.TTL > 0 {
		expiry = t.now + Milliseconds(c.TTL)
		if err := t.expiry().Put(withExpiry(expiry, key), nil); err != nil {
			return err
		}
	}
	return t.values.Put(key, withExpiry(expiry, c.Next))
}

// sweptAtOnce bounds one step of a sweep, so that other writes get their turn.
const sweptAtOnce = 2000

func (t fileTx) sweep() (more bool, err error) {
	due := keysBetween(t.expiry(), nil, withExpiry(t.now, nil), sweptAtOnce)
	for _, key := range due {
		if err := errors.Join(t.values.Delete(key[numberBytes:]), t.expiry().Delete(key)); err != nil {
			return false, err
		}
	}
	released, err := t.releaseDue()
	if err == nil && len(due)+released == 0 {
		err = errUnchanged
	}
	return max(len(due), released) == sweptAtOnce, err
}

func (t fileTx) page(site, kind, from string) (page []item) {
	prefix, size := groupKey(site, kind), 0
	cursor := t.values.Cursor()
	for key, stored := cursor.Seek(valueKey(Key{site, kind, from})); bytes.HasPrefix(key, prefix) && size < pageBytes; key, stored = cursor.Next() {
		value := t.live(stored)
		if value == nil {
			continue
		}
		it := item{id: string(key[len(prefix):]), value: bytes.Clone(value)}
		if expiry := expiryOf(stored); expiry != 0 {
			it.ttl = time.Duration(expiry-t.now) * time.Millisecond
		}
		page = append(page, it)
		size += len(key) + len(stored)
	}
	return page
}

func (t fileTx) read(site, log string, span Span) (entries []Entry) {
	first, last := entryKey(site, log, span.From), entryKey(site, log, span.To)
	cursor := t.logs().Cursor()
	step := cursor.Next
	key, value := cursor.Seek(first)
	if span.Reverse {
		step = cursor.Prev
		if key, value = cursor.Seek(last); key == nil {
			key, value = cursor.Last()
		} else if !bytes.Equal(key, last) {
			key, value = cursor.Prev()
		}
	}
	for ; len(entries) < span.Limit && bytes.Compare(key, first) >= 0 && bytes.Compare(key, last) <= 0; key, value = step() {
		entries = append(entries, Entry{log, binary.BigEndian.Uint64(key[len(key)-numberBytes:]), bytes.Clone(value)})
	}
	return entries
}

func (t fileTx) groups(logs bool) (groups []group) {
	cursor := t.values.Cursor()
	if logs {
		cursor = t.logs().Cursor()
	}
	afterAnyID := bytes.Repeat([]byte{0xff}, maxKeyBytes+1)
	var past []byte
	for key, stored := cursor.First(); key != nil; {
		if !logs && t.live(stored) == nil {
			key, stored = cursor.Next()
			continue
		}
		if bytes.Compare(key, past) < 0 {
			panic(errOrder) // guard reports it.
		}
		g := parseGroup(key)
		groups = append(groups, g)
		past = append(append(past[:0], groupKey(g.site, g.name)...), afterAnyID...)
		key, stored = cursor.Seek(past)
	}
	return groups
}

// Milliseconds rounds up, since both stores read 0 as for ever.
func Milliseconds(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}
