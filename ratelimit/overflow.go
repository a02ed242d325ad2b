package ratelimit

import (
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// overflow holds a site's lockouts without their names, in 8 bytes each, so that a flood makes the
// limiter forget none. A lockout is known by 40 bits of a seeded hash: among a million, an innocent
// name is taken for one once in a million tries. Each part is sorted, and each item holds 32 of
// those bits above the second in which it ends.
type overflow [256][]uint64

var overflowSeed = maphash.MakeSeed()

func (o *overflow) find(key counterKey) (part *[]uint64, mark uint64, at int, found bool) {
	hash := maphash.Comparable(overflowSeed, key)
	part, mark = &o[hash%uint64(len(o))], hash&^math.MaxUint32
	at, _ = slices.BinarySearch(*part, mark)
	return part, mark, at, at < len(*part) && (*part)[at]&^math.MaxUint32 == mark
}

func endOf(item uint64) time.Duration { return time.Duration(item&math.MaxUint32) * time.Second }

func (o *overflow) until(key counterKey) time.Duration {
	part, _, at, found := o.find(key)
	if !found {
		return 0
	}
	return endOf((*part)[at])
}

func (o *overflow) add(key counterKey, until time.Duration) {
	part, mark, at, found := o.find(key)
	item := mark | uint64(min(math.Ceil(until.Seconds()), math.MaxUint32))
	if found {
		(*part)[at] = max((*part)[at], item)
	} else {
		*part = slices.Insert(*part, at, item)
	}
}

// sweep drops the lockouts that have ended, and returns how many are left.
func (o *overflow) sweep(now time.Duration) (left int) {
	for i := range o {
		o[i] = slices.DeleteFunc(o[i], func(item uint64) bool { return endOf(item) <= now })
		left += len(o[i])
	}
	return left
}
