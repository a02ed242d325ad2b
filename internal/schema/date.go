package schema

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// LocalTime is the layout of a date without a zone, which WordPress reads as the site's time.
const LocalTime = "2006-01-02T15:04:05"

var (
	errNotDate   = errors.New("is not a date")
	errNoSuchDay = errors.New("is not on the calendar or the clock")
	errAmbiguous = errors.New("is ambiguous, because day and month could be either way round")
	errShortYear = errors.New("is ambiguous without a year of four digits")
	errZoneName  = errors.New("names a zone by letters, where only UTC or an offset such as +02:00 is certain")

	// The groups are hour, minute, second, am or pm, zone name and offset.
	clockAtEnd = regexp.MustCompile(`(?:t|[\s,]+(?:at\s+)?)(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)?` +
		`\s*(?:([ap])\.?m\.?)?\s*([a-z]{1,5})?\s*([+-]\d\d?(?::?\d\d)?)?$`)
	dayParts = regexp.MustCompile(`\d+|[^\d\s,./-]+`)
)

// Moment is a date as somebody wrote it. Its time is in UTC if they gave no zone.
type Moment struct {
	Time     time.Time
	WholeDay bool // they gave no time of day
	layout   string
}

// parseDate gives a date in the layout that WordPress takes.
func parseDate(spelled string) (string, error) {
	if _, err := time.Parse(LocalTime, spelled); err == nil && len(spelled) == len(LocalTime) {
		return spelled, nil
	}
	m, err := ParseMoment(spelled)
	return m.Time.Format(m.layout), err
}

// ParseMoment reads a date as people spell it in numbers or in English. An error completes the sentence "It …".
func ParseMoment(spelled string) (Moment, error) {
	spelled = strings.Join(strings.Fields(strings.ToLower(spelled)), " ")
	clock := clockAtEnd.FindStringSubmatch(spelled)
	if clock == nil || clock[2] == "" && clock[4] == "" { // a bare number at the end is part of the day
		clock = make([]string, 7)
	}
	year, month, day, err := parseDay(strings.TrimSuffix(spelled, clock[0]))
	if err != nil {
		return Moment{}, err
	}
	zone, layout, err := parseZone(clock[5], clock[6])
	if err != nil {
		return Moment{}, err
	}
	hour, minute, second := digits(clock[1]), digits(clock[2]), digits(clock[3])
	if clock[4] != "" {
		if hour < 1 || hour > 12 {
			return Moment{}, errNoSuchDay
		}
		if hour %= 12; clock[4] == "p" {
			hour += 12
		}
	}
	t := time.Date(year, time.Month(month), day, hour, minute, second, 0, zone)
	if int(t.Month()) != month || t.Day() != day || hour > 23 || minute > 59 || second > 59 {
		return Moment{}, errNoSuchDay
	}
	return Moment{Time: t, WholeDay: clock[0] == "", layout: layout}, nil
}

func parseDay(spelled string) (year, month, day int, err error) {
	numbers, month, err := splitDay(spelled)
	if err != nil {
		return 0, 0, 0, err
	}
	if len(numbers) == 1 && len(numbers[0]) == 8 && month == 0 {
		numbers = []string{numbers[0][:4], numbers[0][4:6], numbers[0][6:]}
	}
	if want := 3 - min(month, 1); len(numbers) != want {
		return 0, 0, 0, errNotDate
	}
	last := len(numbers) - 1
	first, second := digits(numbers[0]), digits(numbers[1])
	switch {
	case len(numbers[0]) == 4 && month != 0:
		return first, month, second, nil
	case len(numbers[0]) == 4:
		return first, second, digits(numbers[2]), nil
	case len(numbers[last]) != 4:
		return 0, 0, 0, errShortYear
	case month != 0:
		return second, month, first, nil
	case first > 12 || first == second:
		return digits(numbers[2]), second, first, nil
	case second > 12:
		return digits(numbers[2]), first, second, nil
	}
	return 0, 0, 0, errAmbiguous
}

// splitDay returns the numbers in a date, and its month if that is given by name.
func splitDay(spelled string) (numbers []string, month int, err error) {
	for _, part := range dayParts.FindAllString(spelled, -1) {
		named := nameIndex(part, 12, func(i int) string { return time.Month(i + 1).String() })
		switch {
		case part[0] >= '0' && part[0] <= '9' && len(part) <= 8:
			numbers = append(numbers, part)
		case named >= 0 && month == 0:
			month = named + 1
		case nameIndex(part, 7, func(i int) string { return time.Weekday(i).String() }) >= 0:
		case part == "st", part == "nd", part == "rd", part == "th", part == "of", part == "the":
		default:
			return nil, 0, errNotDate
		}
	}
	return numbers, month, nil
}

// nameIndex finds the name that part is, or abbreviates to three letters or more.
func nameIndex(part string, names int, name func(int) string) int {
	for i := range names {
		if full := name(i); len(part) >= 3 && len(part) <= len(full) && strings.EqualFold(full[:len(part)], part) {
			return i
		}
	}
	return -1
}

func parseZone(name, offset string) (zone *time.Location, layout string, err error) {
	switch {
	case name == "" && offset == "":
		return time.UTC, LocalTime, nil
	case name != "" && name != "z" && name != "utc" && name != "gmt":
		return nil, "", errZoneName
	case offset == "":
		return time.UTC, time.RFC3339, nil
	}
	hours, minutes := digits(strings.ReplaceAll(offset[1:], ":", "")), 0
	if len(offset) > len("+00") {
		hours, minutes = hours/100, hours%100
	}
	if hours > 14 || minutes > 59 {
		return nil, "", errNoSuchDay
	}
	seconds := hours*3600 + minutes*60
	if offset[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), time.RFC3339, nil
}

// digits returns 0 for "".
func digits(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
