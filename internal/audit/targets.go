package audit

import (
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Targets is a set of things, written compactly: "media:12 post:1-4,9". Numbers come first, in order and with runs
// joined. In any other id, what would be read as part of this syntax is percent-encoded.
type Targets string

const (
	// maxTargetsBytes holds a full page of numbers, or of names of 80 bytes.
	maxTargetsBytes = 8 << 10
	// clipped ends a list that was cut short.
	clipped = " …"
)

// TargetSet gathers things, each of which is written as "post:7" is.
type TargetSet struct {
	kinds map[string]*ids
}

type ids struct {
	numbers []uint64
	names   []string
	tidied  int // the length at which repeats were last dropped
}

var escapeID = strings.NewReplacer("%", "%25", ",", "%2C", " ", "%20")

// number reads an id that its number stands for exactly, which "007" does not.
func number(id string) (uint64, bool) {
	if id == "" || id[0] < '1' || id[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseUint(id, 10, 63)
	return n, err == nil
}

// span reads "7" or "7-9".
func span(item string) (first, last uint64, ok bool) {
	from, to, isRun := strings.Cut(item, "-")
	if first, ok = number(from); !ok || !isRun {
		return first, first, ok
	}
	last, ok = number(to)
	return first, last, ok && first < last
}

// Add puts in the thing of a kind with an id.
func (s *TargetSet) Add(kind, id string) {
	if s.kinds[kind] == nil {
		if s.kinds == nil {
			s.kinds = map[string]*ids{}
		}
		s.kinds[strings.Clone(kind)] = new(ids)
	}
	of := s.kinds[kind]
	if n, ok := number(id); ok {
		of.numbers = append(of.numbers, n)
	} else {
		of.names = append(of.names, strings.Clone(id))
	}
	if len(of.numbers)+len(of.names) > 2*of.tidied+1024 {
		of.tidy()
	}
}

func (of *ids) tidy() {
	slices.Sort(of.numbers)
	slices.Sort(of.names)
	of.numbers, of.names = slices.Compact(of.numbers), slices.Compact(of.names)
	of.tidied = len(of.numbers) + len(of.names)
}

// Len is the number of different things.
func (s *TargetSet) Len() (n int) {
	for _, of := range s.kinds {
		of.tidy()
		n += of.tidied
	}
	return n
}

// Targets writes the set.
func (s *TargetSet) Targets() Targets {
	var text []byte
	for _, kind := range slices.Sorted(maps.Keys(s.kinds)) {
		of := s.kinds[kind]
		of.tidy()
		text = append(append(text, kind...), ':')
		for rest := of.numbers; len(rest) > 0; {
			run := 1
			for run < len(rest) && rest[run] == rest[run-1]+1 {
				run++
			}
			if text = strconv.AppendUint(text, rest[0], 10); run > 1 {
				text = strconv.AppendUint(append(text, '-'), rest[run-1], 10)
			}
			text, rest = append(text, ','), rest[run:]
		}
		for _, name := range of.names {
			text = append(append(text, escapeName(name)...), ',')
		}
		text[len(text)-1] = ' '
	}
	return Targets(text[:max(len(text)-1, 0)])
}

func escapeName(name string) string {
	if _, _, isRun := span(name); isRun {
		return strings.Replace(name, "-", "%2D", 1)
	}
	return escapeID.Replace(strings.ToValidUTF8(name, "\uFFFD"))
}

// OneTarget is the set of one thing. For a numbered one it is the same text.
func OneTarget(target string) Targets {
	kind, id, _ := strings.Cut(target, ":")
	if _, ok := number(id); ok {
		return Targets(target)
	}
	return Targets(kind + ":" + escapeName(id))
}

// items yields each kind with each of its numbers, runs and names, as they are written.
func (t Targets) items() iter.Seq2[string, string] {
	return func(yield func(kind, item string) bool) {
		for group := range strings.SplitSeq(strings.TrimSuffix(string(t), clipped), " ") {
			kind, list, found := strings.Cut(group, ":")
			for item := range strings.SplitSeq(list, ",") {
				if found && !yield(kind, item) {
					return
				}
			}
		}
	}
}

// Has reports whether the set holds a thing.
func (t Targets) Has(target string) bool {
	wantKind, id, _ := strings.Cut(target, ":")
	if !strings.Contains(string(t), wantKind) {
		return false
	}
	n, numbered := number(id)
	if !numbered {
		id = escapeName(id)
	}
	for kind, item := range t.items() {
		if kind != wantKind {
			continue
		}
		if first, last, ok := span(item); item == id || numbered && ok && first <= n && n <= last {
			return true
		}
	}
	return false
}

// longestRun is far above what one read returns. It keeps a record that somebody altered from filling the memory.
const longestRun = 10_000

// AddAll puts in the things of one record.
func (s *TargetSet) AddAll(t Targets) {
	for kind, item := range t.items() {
		if first, last, ok := span(item); ok && last-first < longestRun {
			for n := first; n <= last; n++ {
				s.Add(kind, strconv.FormatUint(n, 10))
			}
		} else if name, err := url.PathUnescape(item); err == nil {
			s.Add(kind, name)
		}
	}
}

// Clip keeps the whole items that fit in so many bytes, and marks that others are left out.
func (t Targets) Clip(bytes int) Targets {
	if len(t) <= bytes {
		return t
	}
	return t[:max(strings.LastIndexAny(string(t[:bytes-len(clipped)+1]), ", "), 0)] + clipped
}
