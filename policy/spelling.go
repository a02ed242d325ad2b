package policy

import (
	"slices"
	"strings"
)

// Distance counts the slips between what was written and a name: a letter that is added, missing or wrong, or two
// that are swapped. Letter case is no slip, and a * in what was written stands for any text.
func Distance(written, name string) int {
	a, b := strings.ToLower(written), strings.ToLower(name)
	before, last := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case a[i] == '*' && j == 0:
				row[j] = last[j]
			case a[i] == '*':
				row[j] = min(last[j], row[j-1])
			case j == 0:
				row[j] = last[j] + 1
			case a[i] == b[j-1]:
				row[j] = last[j-1]
			case i > 0 && j > 1 && a[i] == b[j-2] && a[i-1] == b[j-1]:
				row[j] = 1 + min(last[j], row[j-1], last[j-1], before[j-2])
			default:
				row[j] = 1 + min(last[j], row[j-1], last[j-1])
			}
		}
		before, last = last, row
	}
	return last[len(b)]
}

// Near reports whether what was written may be a misspelling of the name. A long word has room for two slips.
func Near(written, name string) bool {
	const short, long = 3, 9
	switch distance := Distance(written, name); {
	case len(written) < short:
		return distance == 0
	case len(written) < long:
		return distance <= 1
	default:
		return distance <= 2
	}
}

// Nearest is the name of which what was written is most likely a misspelling, or "".
func Nearest(written string, names []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Near(written, name) })
	if len(names) == 0 {
		return ""
	}
	return slices.MinFunc(names, func(a, b string) int { return Distance(written, a) - Distance(written, b) })
}

// Overlaps reports whether some name could match both the other pattern and one of these.
func (p Patterns) Overlaps(other string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return overlap(pattern, other) })
}

func overlap(a, b string) bool {
	// rest[j] says whether what follows a[i] overlaps b[j:].
	var rest []bool
	for i := len(a); i >= 0; i-- {
		row := make([]bool, len(b)+1)
		for j := len(b); j >= 0; j-- {
			inA, inB := i < len(a), j < len(b)
			switch {
			case inA && a[i] == '*' || inB && b[j] == '*':
				row[j] = inA && rest[j] || inB && row[j+1]
			case inA && inB:
				row[j] = rest[j+1] && (a[i] == b[j] || a[i] == '?' || b[j] == '?')
			default:
				row[j] = inA == inB
			}
		}
		rest = row
	}
	return rest[0]
}
