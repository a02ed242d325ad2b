package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
)

// usageBucket is made by the first counted write, and holds:
//
//	't', site                    → bytes
//	'o', site, owner             → bytes
//	'v', key in values           → expiry, bytes, owner
//	'x', expiry, key in values   → nothing
//
// A charge expires by itself and not with its value, so the sums come right again after a release that does not
// count has had the file.
var usageBucket = []byte("usage")

type heldCharge struct {
	expiry, bytes int64
	owner         string
}

func totalKey(site string) []byte { return append([]byte{'t'}, site...) }
func ownerSumKey(site, owner string) []byte {
	return append(append([]byte{'o'}, groupKey(site, "")...), owner...)
}
func chargeKey(key []byte) []byte            { return append([]byte{'v'}, key...) }
func dueKey(expiry int64, key []byte) []byte { return append([]byte{'x'}, withExpiry(expiry, key)...) }

func (t fileTx) usage(key []byte) []byte {
	if bucket := t.tx.Bucket(usageBucket); bucket != nil {
		return bucket.Get(key)
	}
	return nil
}

func (t fileTx) sum(key []byte) int64 {
	sum, _ := binary.Varint(t.usage(key))
	return sum
}

func (t fileTx) chargeFor(key []byte) heldCharge {
	stored := t.usage(chargeKey(key))
	if stored == nil {
		return heldCharge{}
	}
	size, n := binary.Varint(stored[numberBytes:])
	return heldCharge{expiryOf(stored), size, string(stored[numberBytes+n:])}
}

// checkBudget applies the Budget's rule. What has expired since the last sweep must not stand in the way.
func (t fileTx) checkBudget(c *Change) error {
	for more := true; c.charge.limit > 0; {
		held := t.chargeFor(valueKey(c.Key))
		growth, own := c.charge.bytes-held.bytes, t.sum(ownerSumKey(c.Key.Site, cmp.Or(held.owner, c.charge.owner)))
		if held.owner == "" && c.charge.owner != "" {
			own += held.bytes
		}
		if growth <= 0 || own+growth <= c.charge.limit-t.sum(totalKey(c.Key.Site))-growth {
			break
		}
		if !more {
			return ErrFull
		}
		released, err := t.releaseDue()
		if err != nil {
			return unavailable("counting the site's values", err)
		}
		more = released > 0
	}
	return nil
}

func (t fileTx) charge(c *Change) error {
	if !c.charge.counted {
		return nil
	}
	key := valueKey(c.Key)
	held := t.chargeFor(key)
	if err := t.release(key, held); err != nil || c.charge.bytes == 0 {
		return err
	}
	bucket, err := t.tx.CreateBucketIfNotExists(usageBucket)
	if err != nil {
		return err
	}
	next := heldCharge{bytes: c.charge.bytes, owner: cmp.Or(held.owner, c.charge.owner)}
	if c.TTL > 0 {
		next.expiry = t.now + Milliseconds(c.TTL)
		err = bucket.Put(dueKey(next.expiry, key), nil)
	}
	stored := withExpiry(next.expiry, append(binary.AppendVarint(nil, next.bytes), next.owner...))
	return errors.Join(err, bucket.Put(chargeKey(key), stored), t.addToSums(c.Key.Site, next.owner, next.bytes))
}

func (t fileTx) release(key []byte, held heldCharge) error {
	if held.bytes == 0 {
		return nil
	}
	bucket := t.tx.Bucket(usageBucket)
	return errors.Join(bucket.Delete(chargeKey(key)), bucket.Delete(dueKey(held.expiry, key)), t.addToSums(parseGroup(key).site, held.owner, -held.bytes))
}

func (t fileTx) addToSums(site, owner string, size int64) (err error) {
	bucket := t.tx.Bucket(usageBucket)
	for _, key := range [][]byte{totalKey(site), ownerSumKey(site, owner)} {
		if sum := t.sum(key) + size; sum > 0 {
			err = errors.Join(err, bucket.Put(key, binary.AppendVarint(nil, sum)))
		} else {
			err = errors.Join(err, bucket.Delete(key))
		}
	}
	return err
}

// releaseDue takes some expired charges off the sums, and returns how many.
func (t fileTx) releaseDue() (int, error) {
	bucket := t.tx.Bucket(usageBucket)
	if bucket == nil {
		return 0, nil
	}
	due := keysBetween(bucket, dueKey(0, nil), dueKey(t.now+1, nil), sweptAtOnce)
	for _, entry := range due {
		key := entry[1+numberBytes:]
		if err := errors.Join(t.release(key, t.chargeFor(key)), bucket.Delete(entry)); err != nil {
			return 0, err
		}
	}
	return len(due), nil
}

// Usage implements Store. It counts what has expired until the next sweep.
func (f *File) Usage(_ context.Context, site string) (usage Usage, err error) {
	err = f.view(func(t fileTx) {
		if usage.Total = t.sum(totalKey(site)); usage.Total == 0 {
			return
		}
		prefix, cursor := ownerSumKey(site, ""), t.tx.Bucket(usageBucket).Cursor()
		for key, stored := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, stored = cursor.Next() {
			if sum, _ := binary.Varint(stored); sum > usage.Largest {
				usage.Largest, usage.Owner = sum, string(key[len(prefix):])
			}
		}
	})
	return usage, err
}
