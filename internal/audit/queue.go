package audit

import (
	"slices"
	"sync"
)

const (
	// maxQueuedBytes bounds what waits while the store is down. Past it, records reach only the log.
	maxQueuedBytes = 16 << 20
	// hurryBytes is the backlog that is stored without waiting for the next flush.
	hurryBytes = 2 << 20
	// queuedOverhead is about the size of a queued, which counts towards both.
	queuedOverhead = 64
	// recordsPerWrite bounds one atomic write, and so the time for which it holds up Redis.
	recordsPerWrite = 1024
)

// queue holds encoded records until they are stored.
type queue struct {
	wake chan struct{}

	mu     sync.Mutex
	bySite map[string][]*recordBatch
	urgent map[string]struct{}
	// bytes also counts the batches that the writer has taken.
	bytes  int
	closed bool
}

// recordBatch holds records of one site that are stored together or not at all.
type recordBatch struct {
	data    []byte
	records []queued
	bytes   int
	// spooled counts the records that are in the spool, and no longer in bytes.
	spooled int
	// barriers wait for this batch and all before it.
	barriers []chan<- receipt
	// taken is set once the writer has had the batch. From then on nothing is added.
	taken bool
	// unconfirmed are writes of this batch that failed, and may have been applied all the same.
	unconfirmed []unconfirmedWrite
}

type queued struct {
	start, end int
	lane       int
	closes     Intent
	// done is set for an intent.
	done chan<- receipt
}

type receipt struct {
	intent Intent
	err    error
}

// add reports false if it had no room. Intents and their outcomes always have room: callers wait
// for the former, which bounds both.
func (q *queue) add(r *Record, as role, item queued) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.bytes >= maxQueuedBytes && item.done == nil && item.closes == (Intent{}) {
		return false
	}
	p := q.open(r.Site)
	item.start = len(p.data)
	p.data = appendRecord(slices.Grow(p.data, 192), r, as)
	item.end = len(p.data)
	p.records = append(p.records, item)
	size := item.end - item.start + queuedOverhead
	p.bytes += size
	q.bytes += size
	if item.done != nil {
		q.hurry(r.Site)
	} else if q.bytes >= hurryBytes && q.bytes-size < hurryBytes {
		signal(q.wake)
	}
	return true
}

// barrier answers once all that site has queued is stored.
func (q *queue) barrier(site string) <-chan receipt {
	done := make(chan receipt, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		done <- receipt{err: errClosed}
		return done
	}
	p := q.open(site)
	p.barriers = append(p.barriers, done)
	q.hurry(site)
	return done
}

func (q *queue) open(site string) *recordBatch {
	batches := q.bySite[site]
	if last := len(batches) - 1; last >= 0 && !batches[last].taken && len(batches[last].records) < recordsPerWrite {
		return batches[last]
	}
	p := &recordBatch{}
	if last := len(batches) - 1; last >= 0 && !batches[last].taken {
		// A site that has filled one batch will fill the next, and growing it would copy it several times.
		p.data, p.records = make([]byte, 0, len(batches[last].data)*9/8), make([]queued, 0, recordsPerWrite)
	}
	q.bySite[site] = append(batches, p)
	return p
}

func (q *queue) hurry(site string) {
	q.urgent[site] = struct{}{}
	signal(q.wake)
}

// takeUrgent removes the batches of the sites that someone waits for, and reports whether the backlog is large.
func (q *queue) takeUrgent() (taken map[string][]*recordBatch, backlog bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken = map[string][]*recordBatch{}
	for site := range q.urgent {
		if batches := q.bySite[site]; batches != nil {
			taken[site] = batches
			delete(q.bySite, site)
		}
	}
	clear(q.urgent)
	return taken, q.bytes >= hurryBytes
}

func (q *queue) takeAll() (taken map[string][]*recordBatch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, q.bySite, q.urgent = q.bySite, map[string][]*recordBatch{}, map[string]struct{}{}
	return taken
}

// stored tells those who wait that the batch's records are numbered from first.
func (q *queue) stored(p *recordBatch, first Intent) {
	for _, item := range p.records {
		if item.done != nil {
			item.done <- receipt{intent: first}
		}
		first.seq++
	}
	for _, done := range p.barriers {
		done <- receipt{}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= p.bytes
}

// putBack keeps batches for another try. All who wait for the site get err now, also those who came
// during the failed write, and their intents go, since those changes will not be made.
func (q *queue) putBack(site string, batches []*recordBatch, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batches = slices.DeleteFunc(append(batches, q.bySite[site]...), func(p *recordBatch) bool {
		for _, done := range p.barriers {
			done <- receipt{err: err}
		}
		p.barriers = nil
		p.records = slices.DeleteFunc(p.records, func(item queued) bool {
			if item.done != nil {
				item.done <- receipt{err: err}
			}
			return item.done != nil
		})
		if len(p.records) > 0 {
			return false
		}
		q.bytes -= p.bytes
		return true
	})
	if q.bySite[site] = batches; len(batches) == 0 {
		delete(q.bySite, site)
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}
