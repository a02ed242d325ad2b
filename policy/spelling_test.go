package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDistanceCountsSlips(t *testing.T) {
	for pair, want := range map[[2]string]int{
		{"Status", "status"}: 0, {"stauts", "status"}: 1, {"published", "publish"}: 2, {"", "ab"}: 2,
		{"delte_*", "delete_post"}: 1, {"*_sql", "acme_run_sql"}: 0, {"form", "term"}: 2,
	} {
		if got := Distance(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %d, want %d", pair, got, want)
		}
	}
}

func TestPatternsOverlapIfSomeNameMatchesBoth(t *testing.T) {
	names := []string{""}
	for i := 0; len(names[i]) < 8; i++ {
		names = append(names, names[i]+"a", names[i]+"b")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pattern := func() (text string) {
		for range 1 + random.IntN(4) {
			text += string("ab*?"[random.IntN(4)])
		}
		return text
	}
	for range 500 {
		a, b := Patterns{pattern()}, Patterns{pattern()}
		if want := slices.ContainsFunc(names, func(name string) bool { return a.Match(name) && b.Match(name) }); a.Overlaps(b[0]) != want {
			t.Errorf("%s and %s: want %v", a, b, want)
		}
	}
}
