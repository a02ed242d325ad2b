package audit

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"
)

// role is the part that a stored record plays.
type role byte

const (
	// rolePlain is a record as queries show it.
	rolePlain role = iota
	// roleIntent precedes a change. It is shown only while the head lists it as open.
	roleIntent
	// roleWithdrawn closes an intent that was stored after its caller had given up. It is never shown.
	roleWithdrawn
)

// stored is a record as read back. Its strings are parts of its batch.
type stored struct {
	Record
	seq   uint64
	role  role
	tiers string
}

func appendNumber[N ~int | ~int64 | ~uint64](data []byte, n N) []byte {
	return binary.AppendUvarint(data, uint64(n))
}

func appendText(data []byte, text string) []byte {
	return append(appendNumber(data, len(text)), text...)
}

func appendRecord(data []byte, r *Record, as role) []byte {
	data = appendNumber(append(data, byte(as)), r.Time.UnixNano())
	data = appendNumber(appendNumber(data, r.Duration), r.Count)
	for _, text := range r.texts() {
		if text == &r.Detail && r.ReturnedCount > 0 {
			data = appendReturned(data, r)
		} else {
			data = appendText(data, *text)
		}
	}
	return appendText(data, cut(strings.Join(r.Tiers, " ")))
}

// returnedMark stands before the count and the list of what a read returned. Both are stored at the end of the detail,
// since a record has no room for further fields, and every node that shares the store must be able to index and prune it.
const returnedMark = "\x00"

// appendReturned leaves out a list that only repeats the target.
func appendReturned(data []byte, r *Record) []byte {
	count := strconv.Itoa(r.ReturnedCount)
	size := len(r.Detail) + len(returnedMark) + len(count)
	if string(r.Returned) == r.Target {
		return append(append(append(appendNumber(data, size), r.Detail...), returnedMark...), count...)
	}
	return appendText(data, r.Detail+returnedMark+count+" "+string(r.Returned))
}

func (r *Record) splitReturned() {
	r.Returned, r.ReturnedCount = "", 0
	detail, rest, marked := strings.Cut(r.Detail, returnedMark)
	if !marked {
		return
	}
	digits, list, listed := strings.Cut(rest, " ")
	if !listed {
		list = r.Target
	}
	if count, err := strconv.Atoi(digits); err == nil {
		r.Detail, r.Returned, r.ReturnedCount = detail, Targets(list), count
	}
}

func (r *reader) record(into *stored) {
	into.role = role(r.number())
	into.Time = time.Unix(0, r.signed()).UTC()
	into.Duration, into.Count = time.Duration(r.signed()), int(r.signed())
	for _, text := range into.texts() {
		*text = r.text()
	}
	into.tiers = r.text()
	into.splitReturned()
}

// reader takes apart stored bytes, which anyone with access to the store may have altered. After a
// read past the end, it is bad and returns zeros.
type reader struct {
	rest string
	bad  bool
}

func (r *reader) take(size uint64) string {
	if size > uint64(len(r.rest)) {
		r.rest, r.bad = "", true
		return ""
	}
	part := r.rest[:size]
	r.rest = r.rest[size:]
	return part
}

func (r *reader) number() uint64 {
	if r.rest != "" && r.rest[0] < 0x80 {
		return uint64(r.take(1)[0])
	}
	n, size := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		r.rest, r.bad = "", true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) signed() int64 { return int64(r.number()) }

func (r *reader) text() string { return r.take(r.number()) }
