package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

const oneDay = 24 * time.Hour

var (
	spelledSpan = regexp.MustCompile(`^(\d{1,4}) ?(second|sec|minute|min|hour|hr|day|week|w|year|y|[smhd])s?$`)
	spanUnits   = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': oneDay, 'w': 7 * oneDay, 'y': 365 * oneDay}
)

// parseSpan reads a duration as Caddy writes it, or as a number and a word.
func parseSpan(text string) (time.Duration, bool) {
	if span, err := caddy.ParseDuration(text); err == nil {
		return span, true
	}
	parts := spelledSpan.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	count, _ := strconv.Atoi(parts[1])
	unit := spanUnits[parts[2][0]]
	span := time.Duration(count) * unit
	return span, span/unit == time.Duration(count) // unless it overflowed
}

// parseDate reads a date in any spelling that a tool's argument may have. A day with no time of day ends a day after it starts.
func parseDate(flag, text string, now time.Time) (start, end time.Time, err error) {
	if days, named := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[text]; named {
		text = now.UTC().AddDate(0, 0, days).Format(time.DateOnly)
	}
	m, err := schema.ParseMoment(text)
	if err != nil {
		return start, end, fmt.Errorf("%s %q %w; write it as 2026-03-31 or 2026-03-31T14:30:00, or give a duration, such as 2h or 7d", flag, text, err)
	}
	if m.WholeDay {
		return m.Time, m.Time.Add(oneDay), nil
	}
	return m.Time, m.Time, nil
}

func foldSpaces(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }

func addPeriodFlags(flags *pflag.FlagSet) {
	flags.String("since", "", "from this time on: a time ago such as 2h or 7d, or a date such as 2030-06-30T12:00; UTC unless it has an offset")
	flags.String("until", "", "before this time; a date alone includes that day")
}

// parsePeriod reads --since and --until, each a time ago or a date. One that is empty gives the zero time.
func parsePeriod(since, until string, now time.Time) (from, to time.Time, err error) {
	read := func(flag, text string) (start, end time.Time, err error) {
		if text = foldSpaces(text); text == "" {
			return start, end, nil
		}
		if ago, ok := parseSpan(strings.TrimSpace(strings.TrimSuffix(text, "ago"))); ok {
			return now.Add(-ago.Abs()), now.Add(-ago.Abs()), nil
		}
		return parseDate(flag, text, now)
	}
	if from, _, err = read("--since", since); err == nil {
		_, to, err = read("--until", until)
	}
	return from, to, err
}

func parseExpiry(text string, now time.Time) (seconds int64, err error) {
	spelled := foldSpaces(text)
	if spelled == "never" {
		return admin.Never, nil
	}
	life, ok := parseSpan(spelled)
	if !ok && spelled != "" {
		_, end, err := parseDate("--expires", spelled, now)
		if err != nil {
			return 0, fmt.Errorf("%w; or write never", err)
		}
		life = end.Sub(now)
	}
	if life < time.Second {
		return 0, fmt.Errorf("--expires %q is not in the future: write it like 90d, 12h, 2030-06-30 or never", text)
	}
	return int64(life / time.Second), nil
}
