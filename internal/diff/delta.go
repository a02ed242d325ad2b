package diff

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"unicode/utf8"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
)

// Delta stands for an edit of a long text, at about the size of the edit.
type Delta struct {
	// Steps build the old text from the new. Each is three uvarints (the length of some old bytes, and the start and
	// length of a part of the new text), and then those old bytes, which go before that part.
	Steps []byte `json:"steps"`
	Sum   uint32 `json:"sum"` // the old text's CRC-32

	// Before and After are the changed passages and their surroundings, to be shown. An ellipsis marks each cut.
	Before string `json:"before"`
	After  string `json:"after"`
}

// ErrWrongText means that a Delta is damaged, or was made for another text.
var ErrWrongText = errors.New("the stored difference does not fit the text")

const (
	contextBytes = 200
	// MaxExcerpt bounds Before and After, but never what Restore brings back.
	MaxExcerpt = 128 << 10
	cutNotice  = "\n… More has changed than is shown here."
)

// NewDelta takes linear time.
func NewDelta(before, after string) Delta {
	d, runs := Delta{Sum: crc32.ChecksumIEEE([]byte(before))}, sharedRuns(before, after)
	covered := 0
	for _, r := range runs {
		for _, number := range [...]int{r.before - covered, r.after, r.length} {
			d.Steps = binary.AppendUvarint(d.Steps, uint64(number))
		}
		d.Steps, covered = append(d.Steps, before[covered:r.before]...), r.before+r.length
	}
	d.Before, d.After = excerpts(before, after, inOrder(runs))
	return d
}

// Size is about what d takes in JSON.
func (d *Delta) Size() int { return len(d.Steps)*4/3 + len(d.Before) + len(d.After) }

// Restores reports whether text is the old one. It goes by a checksum, so it serves to choose words and guards nothing.
func (d *Delta) Restores(text string) bool { return crc32.ChecksumIEEE([]byte(text)) == d.Sum }

// Restore returns the old text, given the new.
func (d *Delta) Restore(after string) (string, error) {
	before := make([]byte, 0, len(after))
	for rest := d.Steps; len(rest) > 0; {
		var numbers [3]uint64
		for i := range numbers {
			number, size := binary.Uvarint(rest)
			if size <= 0 {
				return "", ErrWrongText
			}
			numbers[i], rest = number, rest[size:]
		}
		old, from, length := numbers[0], numbers[1], numbers[2]
		if old > uint64(len(rest)) || from > uint64(len(after)) || length > uint64(len(after))-from {
			return "", ErrWrongText
		}
		before, rest = append(append(before, rest[:old]...), after[from:from+length]...), rest[old:]
	}
	if crc32.ChecksumIEEE(before) != d.Sum {
		return "", ErrWrongText
	}
	return string(before), nil
}

// inOrder keeps the first run, the last, and those between that are worth leaving out of an excerpt and follow each
// other in both texts. Of two that have changed places, the shorter counts as moved.
func inOrder(runs []run) []run {
	last, kept := runs[len(runs)-1], []run{runs[0]}
	for _, r := range runs[1 : len(runs)-1] {
		r.length = min(r.length, last.after-r.after)
		for len(kept) > 1 && kept[len(kept)-1].after >= r.after && kept[len(kept)-1].length < r.length {
			kept = kept[:len(kept)-1]
		}
		top := kept[len(kept)-1]
		overlap := max(top.after+top.length-r.after, 0)
		if r = (run{r.before + overlap, r.after + overlap, r.length - overlap}); r.length > 2*contextBytes {
			kept = append(kept, r)
		}
	}
	return append(kept, last)
}

// excerpts spells what lies between the runs, each passage on lines of its own.
func excerpts(before, after string, runs []run) (string, string) {
	var was, is strings.Builder
	for i, r := range runs[1:] {
		prior := runs[i]
		was.WriteString(passage(before, prior.before+prior.length, r.before, MaxExcerpt+1-was.Len()))
		is.WriteString(passage(after, prior.after+prior.length, r.after, MaxExcerpt+1-is.Len()))
		if max(was.Len(), is.Len()) > MaxExcerpt {
			return was.String(), is.String() + cutNotice
		}
	}
	return strings.TrimSuffix(was.String(), "\n"), strings.TrimSuffix(is.String(), "\n")
}

func passage(text string, start, end, limit int) string {
	start, end = max(start-contextBytes, 0), min(end+contextBytes, len(text))
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	mark := ""
	if start > 0 {
		mark = "…"
	}
	return mark + blocks.Clip(text[start:], min(end-start, limit)) + "\n"
}
