package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// search finds up to limit matching records numbered first to last in one chain.
type search struct {
	trail       *Trail
	filter      Filter
	first, last uint64
	reverse     bool
	limit       int
}

func (s search) run(ctx context.Context, h *head) ([]Record, error) {
	var found []stored
	for lane := range laneCount {
		l := laneSearch{search: s, head: h, lane: lane}
		if err := l.run(ctx); err != nil {
			return nil, err
		}
		found = s.narrow(append(found, l.found...))
	}
	if s.reverse {
		open := slices.DeleteFunc(slices.Clone(h.open), func(seq uint64) bool { return seq < s.first || seq > s.last })
		err := s.trail.openIntents(ctx, h, open, func(r *stored) {
			if s.filter.keeps(r) {
				found = append(found, *r)
			}
		})
		if err != nil {
			return nil, err
		}
		found = s.narrow(found)
	}
	records := make([]Record, len(found))
	for i := range found {
		records[i] = found[i].shown(h)
	}
	return records, nil
}

// shown gives a record of the chain as queries return it.
func (r *stored) shown(h *head) Record {
	record := r.Record
	record.ID, record.Site, record.Tiers = position{h.chain, r.seq}.String(), h.site, strings.Fields(r.tiers)
	return record
}

// narrow keeps the first limit of found. Once there are that many, nothing beyond them is looked at.
func (s *search) narrow(found []stored) []stored {
	slices.SortFunc(found, func(a, b stored) int { return cmp.Compare(a.seq, b.seq) })
	if s.reverse {
		slices.Reverse(found)
	}
	switch {
	case len(found) < s.limit:
		return found
	case s.reverse:
		s.first = found[s.limit-1].seq
	default:
		s.last = found[s.limit-1].seq
	}
	return found[:s.limit]
}

type laneSearch struct {
	search
	head  *head
	lane  int
	found []stored
}

func (l *laneSearch) wants() bool { return len(l.found) < l.limit }

func (l *laneSearch) run(ctx context.Context) error {
	marks := l.head.lanes[l.lane]
	// A batch that holds the first record may have a lower number.
	from, to := max(marks.pruned.batch+1, l.first-min(l.first, batchSpan)), min(marks.last.batch, l.last)
	steps := []func() error{
		func() error { return l.readIndexed(ctx, from, min(to, marks.indexed.batch)) },
		func() error { return l.read(ctx, max(from, marks.indexed.batch+1), to) },
	}
	if l.reverse {
		slices.Reverse(steps)
	}
	if err := steps[0](); err != nil || !l.wants() {
		return err
	}
	return steps[1]()
}

func (l *laneSearch) read(ctx context.Context, from, to uint64) error {
	return l.trail.batches(ctx, l.head, l.lane, store.Span{From: from, To: to, Reverse: l.reverse}, func(b *batch) bool {
		for r := range b.records() {
			if r.role == rolePlain && r.seq >= l.first && r.seq <= l.last && l.filter.keeps(r) {
				l.found = append(l.found, *r)
			}
		}
		return l.wants()
	})
}

func (l *laneSearch) readIndexed(ctx context.Context, from, to uint64) error {
	if from > to {
		return nil
	}
	// The entry that covers a batch is the first with a number that is not lower.
	site, log := l.head.site, l.head.log(l.lane)+store.IndexSuffix
	covering, err := l.trail.store.Read(ctx, site, log, store.Span{From: to, To: store.MaxSeq, Limit: 1})
	if err != nil || len(covering) == 0 {
		return err
	}
	span := store.Span{From: from, To: covering[0].Seq, Reverse: l.reverse, Limit: 32}
	return store.Walk(ctx, l.trail.store, site, log, span, func(entry store.Entry) (bool, error) {
		batches := slices.DeleteFunc(l.filter.candidates(entry.Value), func(number uint64) bool { return number < from || number > to })
		runs := runsOf(batches)
		if l.reverse {
			slices.Reverse(runs)
		}
		for _, run := range runs {
			if err := l.read(ctx, run[0], run[1]); err != nil || !l.wants() {
				return false, err
			}
		}
		return true, nil
	})
}

// runsOf joins batches that are so near that one read of them all costs less than a round trip each.
func runsOf(batches []uint64) (runs [][2]uint64) {
	for _, number := range batches {
		if last := len(runs) - 1; last >= 0 && number-runs[last][1] <= batchSpan {
			runs[last][1] = number
		} else {
			runs = append(runs, [2]uint64{number, number})
		}
	}
	return runs
}

// readBatches is how many are read at a time. A batch holds from one record to 128.
const readBatches = 128

func (t *Trail) batches(ctx context.Context, h *head, lane int, span store.Span, each func(*batch) bool) error {
	span.Limit = readBatches
	return store.Walk(ctx, t.store, h.site, h.log(lane), span, func(entry store.Entry) (bool, error) {
		return each(decodeBatch(entry)), nil
	})
}

// openIntents visits the intents with the given numbers, which are in order. They come in runs, since
// a crash leaves those that were in flight together.
func (t *Trail) openIntents(ctx context.Context, h *head, open []uint64, each func(*stored)) error {
	for _, run := range runsOf(open) {
		err := t.batches(ctx, h, laneChanges, store.Span{From: run[0] - min(run[0], batchSpan), To: run[1]}, func(b *batch) bool {
			for r := range b.records() {
				if _, listed := slices.BinarySearch(open, r.seq); listed && r.seq >= run[0] && r.seq <= run[1] {
					each(r)
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
