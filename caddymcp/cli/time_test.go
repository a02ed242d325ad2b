package cli

import (
	"strings"
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m":                    "06-15 10:30 to 06-15 10:30",
		" 2  Hours ago":          "06-15 10:00 to 06-15 10:00",
		"1w":                     "06-08 12:00 to 06-08 12:00",
		"7 d":                    "06-08 12:00 to 06-08 12:00",
		"Yesterday":              "06-14 00:00 to 06-15 00:00",
		"3 June 2030":            "06-03 00:00 to 06-04 00:00",
		"3 June 2030 12am":       "06-03 00:00 to 06-03 00:00",
		"2030-06-03T02:00+02:00": "06-03 00:00 to 06-03 00:00",
	} {
		from, to, err := parsePeriod(text, text, now)
		if got := from.UTC().Format("01-02 15:04") + " to " + to.UTC().Format("01-02 15:04"); err != nil || got != want {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]int64{"30 days": 30 * 86400, "1Y": 365 * 86400, "16 June 2030": 36 * 3600, "today": 12 * 3600, "Never ": -1} {
		if got, err := parseExpiry(text, now); err != nil || got != want {
			t.Errorf("--expires %q is %d (%v), want %d", text, got, err, want)
		}
	}
	for text, words := range map[string]string{"03/04/2031": "ambiguous", "3 months": "duration", "600 years": "duration", "2029-01-01": "not in the future", "0": "not in the future", "": "--expires"} {
		if _, err := parseExpiry(text, now); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("--expires %q gives %v, want %q", text, err, words)
		}
	}
}
