package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"go.etcd.io/bbolt"
)

var usageBucket = []byte("usage")

// releaseAtOnce bounds one step of a sweep, so that other writes get their turn.
const releaseAtOnce = 2000

// fileUsage knows the layout of usageBucket, which the first counted write makes:
//
//	't', site                    → bytes
//	'o', site, owner             → bytes
//	'v', key in values           → expiry, bytes, owner
//	'x', expiry, key in values   → nothing
//
// A charge expires by itself and not with its value, so the sums come right again after a release that does not
// count has had the file.
type fileUsage struct {
	tx  *bbolt.Tx
	now int64
}

type heldCharge struct {
	expiry, bytes int64
	owner         string
}

func (t fileTx) usage() fileUsage { return fileUsage{t.values.Tx(), t.now} }

func totalKey(site string) []byte { return append([]byte{'t'}, site...) }
func ownerSumKey(site, owner string) []byte {
	return append(append([]byte{'o'}, groupKey(site, "")...), owner...)
}
func chargeKey(key []byte) []byte            { return append([]byte{'v'}, key...) }
func dueKey(expiry int64, key []byte) []byte { return append([]byte{'x'}, withExpiry(expiry, key)...) }

func (u fileUsage) get(key []byte) []byte {
	if bucket := u.tx.Bucket(usageBucket); bucket != nil {
		return bucket.Get(key)
	}
	return nil
}

func (u fileUsage) sum(key []byte) int64 {
	sum, _ := binary.Varint(u.get(key))
	return sum
}

func (u fileUsage) held(key []byte) heldCharge {
	stored := u.get(chargeKey(key))
	if stored == nil {
		return heldCharge{}
	}
	size, n := binary.Varint(stored[numberBytes:])
	return heldCharge{expiryOf(stored), size, string(stored[numberBytes+n:])}
}

// admit applies the Budget's rule. What has expired since the last sweep must not stand in the way.
func (u fileUsage) admit(c *Change) error {
	for more := true; c.charge.limit > 0; {
		held := u.held(valueKey(c.Key))
		growth, own := c.charge.bytes-held.bytes, u.sum(ownerSumKey(c.Key.Site, cmp.Or(held.owner, c.charge.owner)))
		if held.owner == "" && c.charge.owner != "" {
			own += held.bytes
		}
		if growth <= 0 || own+growth <= c.charge.limit-u.sum(totalKey(c.Key.Site))-growth {
			break
		}
		if !more {
			return ErrFull
		}
		released, err := u.releaseDue()
		if err != nil {
			return unavailable("counting the site's values", err)
		}
		more = released > 0
	}
	return nil
}

func (u fileUsage) apply(c *Change) error {
	if !c.charge.counted {
		return nil
	}
	key := valueKey(c.Key)
	held := u.held(key)
	if err := u.release(key, held); err != nil || c.charge.bytes == 0 {
		return err
	}
	bucket, err := u.tx.CreateBucketIfNotExists(usageBucket)
	if err != nil {
		return err
	}
	next := heldCharge{bytes: c.charge.bytes, owner: cmp.Or(held.owner, c.charge.owner)}
	if c.TTL > 0 {
		next.expiry = u.now + Milliseconds(c.TTL)
		err = bucket.Put(dueKey(next.expiry, key), nil)
	}
	stored := withExpiry(next.expiry, append(binary.AppendVarint(nil, next.bytes), next.owner...))
	return errors.Join(err, bucket.Put(chargeKey(key), stored), u.add(c.Key.Site, next.owner, next.bytes))
}

func (u fileUsage) release(key []byte, held heldCharge) error {
	if held.bytes == 0 {
		return nil
	}
	bucket := u.tx.Bucket(usageBucket)
	return errors.Join(bucket.Delete(chargeKey(key)), bucket.Delete(dueKey(held.expiry, key)), u.add(parseGroup(key).site, held.owner, -held.bytes))
}

func (u fileUsage) add(site, owner string, size int64) (err error) {
	bucket := u.tx.Bucket(usageBucket)
	for _, key := range [][]byte{totalKey(site), ownerSumKey(site, owner)} {
		if sum := u.sum(key) + size; sum > 0 {
			err = errors.Join(err, bucket.Put(key, binary.AppendVarint(nil, sum)))
		} else {
			err = errors.Join(err, bucket.Delete(key))
		}
	}
	return err
}

// releaseDue takes some expired charges off the sums, and returns how many.
func (u fileUsage) releaseDue() (int, error) {
	bucket := u.tx.Bucket(usageBucket)
	if bucket == nil {
		return 0, nil
	}
	due := keysBetween(bucket, dueKey(0, nil), dueKey(u.now+1, nil), releaseAtOnce)
	for _, entry := range due {
		key := entry[1+numberBytes:]
		if err := errors.Join(u.release(key, u.held(key)), bucket.Delete(entry)); err != nil {
			return 0, err
		}
	}
	return len(due), nil
}

// Usage implements Store. It counts what has expired until the next sweep.
func (f *File) Usage(_ context.Context, site string) (usage Usage, err error) {
	err = f.view(func(tx fileTx) {
		u := tx.usage()
		if usage.Total = u.sum(totalKey(site)); usage.Total == 0 {
			return
		}
		prefix, cursor := ownerSumKey(site, ""), u.tx.Bucket(usageBucket).Cursor()
		for key, stored := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, stored = cursor.Next() {
			if sum, _ := binary.Varint(stored); sum > usage.Largest {
				usage.Largest, usage.Owner = sum, string(key[len(prefix):])
			}
		}
	})
	return usage, err
}
