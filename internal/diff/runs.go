package diff

import (
	"math/bits"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

const (
	// blockBytes is the shortest run that is looked for.
	blockBytes = 32
	hashFactor = 0x9e3779b97f4a7c15
)

// run is a stretch that two texts share, by where it starts in each.
type run struct{ before, after, length int }

// sharedRuns covers as much of before as it can, in order, with stretches from anywhere in after.
func sharedRuns(before, after string) []run {
	head := blocks.CommonPrefix(before, after)
	tail := blocks.CommonSuffix(before[head:], after[head:])
	runs := []run{{0, 0, head}}
	if middle := before[:len(before)-tail]; len(middle)-head >= blockBytes {
		runs = searchRuns(runs, middle, after)
	}
	return append(runs, run{len(before) - tail, len(after) - tail, tail})
}

// searchRuns goes on from the first run. Like rsync, it passes over before once with a rolling hash, so its time is
// linear whatever the texts hold.
func searchRuns(runs []run, before, after string) []run {
	index := indexBlocks(after)
	leaving := uint64(1) // the weight of the byte that has just left the block
	for range blockBytes {
		leaving *= hashFactor
	}
	var hash uint64
	covered, next := runs[0].length, runs[0].length // where the last run ended, in before and in after
	for at := covered; at+blockBytes <= len(before); {
		if at == covered {
			hash = hashBlock(before[at:])
		} else {
			hash = hash*hashFactor + uint64(before[at+blockBytes-1]) - leaving*uint64(before[at-1])
		}
		// Each look into the index misses the processor's cache. Deep in a rewritten passage, one block in 16 is enough.
		if at-covered > 4<<10 && at/blockBytes%16 != 0 {
			at++
			continue
		}
		// Markup repeats, so the places where the text would go on after a deletion or a replacement come first.
		ahead, first := index.find(hash, next)
		best := run{before: at}
		for _, place := range [...]int{next, min(next+at-covered, len(after)), ahead, first} {
			if length := blocks.CommonPrefix(before[at:], after[place:]); length > best.length {
				best.after, best.length = place, length
			}
		}
		if best.length < blockBytes {
			at++
			continue
		}
		back := blocks.CommonSuffix(before[covered:at], after[:best.after])
		runs = append(runs, run{at - back, best.after - back, back + best.length})
		at += best.length
		covered, next = at, best.after+best.length
	}
	return runs
}

// blockIndex lists the starts of a text's blocks by hash: those of a slot are starts[bounds[slot]:bounds[slot+1]].
type blockIndex struct {
	shift          int
	bounds, starts []int32
}

func indexBlocks(text string) blockIndex {
	count := len(text) / blockBytes
	width := bits.Len(uint(count)) + 1
	x := blockIndex{64 - width, make([]int32, 1<<width+1), make([]int32, count)}
	for block := range count {
		x.bounds[x.slot(hashBlock(text[block*blockBytes:]))]++
	}
	for slot := 1; slot < len(x.bounds); slot++ {
		x.bounds[slot] += x.bounds[slot-1]
	}
	for at := (count - 1) * blockBytes; at >= 0; at -= blockBytes {
		bound := &x.bounds[x.slot(hashBlock(text[at:]))]
		*bound--
		x.starts[*bound] = int32(at)
	}
	return x
}

func (x blockIndex) slot(hash uint64) uint64 { return hash * hashFactor >> x.shift }

// find returns two blocks that may have the hash: the nearest from a place on, and the first.
func (x blockIndex) find(hash uint64, from int) (ahead, first int) {
	slot := x.slot(hash)
	starts := x.starts[x.bounds[slot]:x.bounds[slot+1]]
	if len(starts) == 0 {
		return 0, 0
	}
	at, _ := slices.BinarySearch(starts, int32(from))
	return int(starts[min(at, len(starts)-1)]), int(starts[0])
}

func hashBlock(text string) (hash uint64) {
	for i := range blockBytes {
		hash = hash*hashFactor + uint64(text[i])
	}
	return hash
}
