package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/lazy"
)

var (
	timeUnits = []struct {
		ms    int64
		names []string
	}{
		{24 * 3600e3, []string{"d", "day", "days"}},
		{3600e3, []string{"h", "hr", "hrs", "hour", "hours"}},
		{60e3, []string{"m", "min", "mins", "minute", "minutes"}},
		{1e3, []string{"s", "sec", "secs", "second", "seconds"}},
		{1, []string{"ms"}},
		{7 * 24 * 3600e3, []string{"w", "week", "weeks"}},
	}
	durationPart = lazy.Regexp(`^([0-9][0-9_,.]*)\p{Zs}*([A-Za-z]+)\p{Zs}*`)

	errDuration = errors.New("is not a duration, such as 90s, 1h30m or 7d")
)

// ParseDuration reads 90s, 1h30m, 7d, "2 weeks" or unlimited as milliseconds.
// A day is 24 hours. Any bare number but 0 is refused.
func ParseDuration(text string) (int64, error) {
	if text == "0" || strings.EqualFold(text, unlimited) {
		return ParseCount(text)
	}
	var total int64
	for rest := text; ; {
		match := durationPart().FindStringSubmatch(rest)
		if match == nil {
			return 0, errDuration
		}
		ms, err := parseDurationPart(match[1], match[2])
		if err != nil {
			return 0, err
		}
		if total += ms; total > contract.Unlimited {
			return 0, errTooLarge
		}
		if rest = rest[len(match[0]):]; rest == "" {
			return total, nil
		}
	}
}

func parseDurationPart(number, name string) (int64, error) {
	if name == "M" {
		return 0, errors.New("is ambiguous: write m for minutes, or months as days, such as 30d")
	}
	if len(number) == 2 {
		number = strings.TrimPrefix(number, "0") // as in 1h05m, which nothing reads as octal
	}
	for _, u := range timeUnits {
		if slices.Contains(u.names, strings.ToLower(name)) {
			return scale(number, unit{name, u.ms})
		}
	}
	return 0, errDuration
}

// FormatDuration writes milliseconds exactly, as ParseDuration reads them.
func FormatDuration(ms int64) string {
	if ms <= 0 || ms == contract.Unlimited {
		return FormatCount(ms)
	}
	text := ""
	for _, u := range timeUnits {
		if ms >= u.ms {
			text += strconv.FormatInt(ms/u.ms, 10) + u.names[0]
			ms %= u.ms
		}
	}
	return text
}

// Zones are numeric, Z, UTC or GMT: time.Parse would read an abbreviation that
// it doesn't know, such as PST, as UTC.
var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006",
		"2-Jan-2006", "Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006", "Monday January 2 2006"}
	clockLayouts = []string{"", "T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04 PM", " 3:04:05 PM"}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " UTC", " GMT"}

	yearLast = lazy.Regexp(`^([0-9]{1,2})[/.-]([0-9]{1,2})[/.-]([0-9]{4})\b`)
	digits   = lazy.Regexp(`^[0-9]+$`)
)

// ParseTime reads a date, an optional time and an optional zone as Unix
// milliseconds. With no zone it is UTC, so that every machine reads the same.
func ParseTime(text string) (int64, error) { return ParseTimeIn(text, time.UTC) }

// ParseTimeIn is ParseTime, but a time that names no zone is in this one.
func ParseTimeIn(text string, local *time.Location) (int64, error) {
	if digits().MatchString(text) {
		// Seconds, and dates without separators, have other lengths.
		if len(text) != 13 {
			return 0, errors.New("is not 13 digits of Unix milliseconds; write a date, such as 2030-01-31")
		}
		return ParseCount(text)
	}
	text = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ", ", " ")), " ")
	if match := yearLast().FindStringSubmatch(text); match != nil {
		a, _ := strconv.Atoi(match[1])
		b, _ := strconv.Atoi(match[2])
		if a != b && max(a, b) <= 12 {
			return 0, fmt.Errorf("is ambiguous: write %[1]s-%02[2]d-%02[3]d or %[1]s-%02[3]d-%02[2]d", match[3], a, b)
		}
		text = fmt.Sprintf("%s-%d-%d%s", match[3], min(a, b), max(a, b), text[len(match[0]):])
	}
	for _, date := range dateLayouts {
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				in := time.UTC // a layout may have "UTC" as mere text
				if zone == "" {
					in = local
				}
				if t, err := time.ParseInLocation(date+clock+zone, text, in); err == nil && t.Unix() >= 0 {
					if t.Nanosecond()%1e6 != 0 {
						return 0, errors.New("is finer than a millisecond, and will not be rounded")
					}
					return t.UnixMilli(), nil
				}
			}
		}
	}
	return 0, errors.New("is not a date that exists, written as 2030-01-31 or 2030-01-31 17:00 +01:00")
}

// FormatTime writes Unix milliseconds in UTC, to the second.
func FormatTime(ms int64) string {
	if ms == contract.Unlimited {
		return "never"
	}
	return time.UnixMilli(ms).UTC().Format("2006-01-02 15:04:05 UTC")
}
