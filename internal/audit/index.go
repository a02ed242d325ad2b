package audit

import (
	"encoding/binary"
	"math"
	"strings"
	"time"
)

// A lane's batches are indexed a segment at a time. Each segment has one entry in two more logs,
// under the number of its last batch. Both start with the number of the batch before the segment.
//
// The index holds the times of the oldest and the newest record, and then a row for each record:
// the distance of its batch from that of the row before, and a short hash of each field that a
// filter can name. A query reads 13 bytes for each record, and then only the batches that may match.
//
// The summary holds the tallies for the chart.
const (
	segmentRecords = 1024
	rowBytes       = 12
)

// fingerprint is a row's hashes: 16 bits each for user, connection, tool and address; then 16 for
// the request id, and 8 each for outcome and event.
type fingerprint struct {
	high uint64
	low  uint32
}

// fingerprintOf salts the hashes with the segment, so that two values that collide do so in few
// segments. Outcomes and events are few and do not collide unsalted.
func fingerprintOf(salt uint64, f *Filter) fingerprint {
	return fingerprint{
		high: hash16(salt, strings.ToLower(f.User))<<48 | hash16(salt, f.Connection)<<32 | hash16(salt, f.Tool)<<16 | hash16(salt, f.IP),
		low:  uint32(hash16(salt, f.RequestID)<<16 | hash16(0, f.Outcome)>>8<<8 | hash16(0, f.Event)>>8),
	}
}

// mask has the bits of the fields that f names.
func (f *Filter) mask() fingerprint {
	bits := func(text string, mask uint64) uint64 {
		if text == "" {
			return 0
		}
		return mask
	}
	return fingerprint{
		high: bits(f.User, 0xffff<<48) | bits(f.Connection, 0xffff<<32) | bits(f.Tool, 0xffff<<16) | bits(f.IP, 0xffff),
		low:  uint32(bits(f.RequestID, 0xffff<<16) | bits(f.Outcome, 0xff<<8) | bits(f.Event, 0xff)),
	}
}

// hash16 is FNV-1a, with a last mix that spreads the final byte into the top bits. It is part of the stored format.
func hash16(salt uint64, text string) uint64 {
	const offset, prime, golden = 0xcbf29ce484222325, 0x100000001b3, 0x9e3779b97f4a7c15
	hash := offset ^ salt*golden
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * prime
	}
	return (hash ^ hash>>32) * golden >> 48
}

// segment gathers the index and the summary of the batches after from.
type segment struct {
	from, to       mark
	oldest, newest int64
	rows           []byte
	rowBatch       uint64
	tallies        tallies
}

func newSegment(from mark) *segment {
	from.mac = ""
	return &segment{
		from: from, to: from, rowBatch: from.batch, oldest: math.MaxInt64, tallies: tallies{},
		rows: make([]byte, 0, (segmentRecords+batchSpan)*(rowBytes+2)),
	}
}

func (s *segment) add(b *batch) {
	s.to.batch = b.number
	for r := range b.records() {
		if s.to.records++; r.role != rolePlain {
			continue
		}
		at := r.Time.UnixNano()
		s.oldest, s.newest = min(s.oldest, at), max(s.newest, at)
		row := fingerprintOf(s.from.batch, &Filter{
			User: r.User, Connection: r.Connection, Tool: r.Tool, IP: r.IP, RequestID: r.RequestID, Outcome: r.Outcome, Event: r.Event,
		})
		s.rows = appendNumber(s.rows, b.number-s.rowBatch)
		s.rows = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(s.rows, row.high), row.low)
		s.rowBatch = b.number
		s.tallies.add(&r.Record)
	}
}

func (s *segment) full() bool { return s.to.records-s.from.records >= segmentRecords }

func (s *segment) index() []byte {
	return append(appendNumber(appendNumber(appendNumber(nil, s.from.batch), s.oldest), s.newest), s.rows...)
}

func (s *segment) summary() []byte { return s.tallies.encode(appendNumber(nil, s.from.batch)) }

// candidates lists, in order, the batches of an index entry that may hold a record that f matches.
func (f *Filter) candidates(index []byte) (batches []uint64) {
	const headerBytes = 3 * binary.MaxVarintLen64
	index = unsigned(index)
	header := reader{rest: string(index[:min(len(index), headerBytes)])}
	number, oldest, newest := header.number(), time.Unix(0, header.signed()), time.Unix(0, header.signed())
	if newest.Before(f.Since) || !f.Until.IsZero() && !oldest.Before(f.Until) {
		return nil
	}
	want, mask := fingerprintOf(number, f), f.mask()
	rows := index[min(len(index), headerBytes)-len(header.rest):]
	for len(rows) > rowBytes {
		step, size := binary.Uvarint(rows)
		if size <= 0 || len(rows) < size+rowBytes {
			break
		}
		number, rows = number+step, rows[size:]
		matches := (binary.LittleEndian.Uint64(rows)^want.high)&mask.high == 0 && (binary.LittleEndian.Uint32(rows[8:])^want.low)&mask.low == 0
		if matches && (len(batches) == 0 || batches[len(batches)-1] != number) {
			batches = append(batches, number)
		}
		rows = rows[rowBytes:]
	}
	return batches
}
