package report

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a node's image has no zone files
	"unicode"
)

// Zone returns the time zone with an IANA name such as Europe/Berlin, or an offset such as +01:00. Empty is UTC.
func Zone(name string) (*time.Location, error) {
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if at, err := time.Parse(layout, name); err == nil {
			_, offset := at.Zone()
			return time.FixedZone(name, offset), nil
		}
	}
	// "Local" would mean one zone to a node and another to its client.
	if len(name) <= 64 && !strings.EqualFold(name, "local") {
		for _, spelling := range []string{name, capitalize(name), strings.ToUpper(name)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	return nil, fmt.Errorf("the time zone %.80q is neither a name such as Europe/Berlin nor an offset such as +01:00", name)
}

func capitalize(name string) string {
	previous := '/'
	return strings.Map(func(r rune) rune {
		if r = unicode.ToLower(r); !unicode.IsLetter(previous) {
			r = unicode.ToUpper(r)
		}
		previous = r
		return r
	}, name)
}

// Month returns the bounds of a month in now's zone: "2030-03", "3/2030", "March 2030", "this", "last",
// or "March", which is the latest one that has begun.
func Month(text string, now time.Time) (since, until int64, err error) {
	words := strings.Join(strings.Fields(strings.NewReplacer(",", " ", ".", " ", "/", " ", "-", " ").Replace(strings.ToLower(text))), " ")
	words = strings.Replace(words+" ", "sept ", "sep ", 1)
	year, month, found := now.Year(), now.Month(), false
	switch words = strings.TrimSuffix(strings.TrimSpace(words), " month"); words {
	case "this":
		found = true
	case "last":
		month, found = month-1, true
	}
	for _, layout := range []string{"2006 1", "1 2006", "January 2006", "Jan 2006", "2006 January", "2006 Jan", "January", "Jan"} {
		at, err := time.Parse(layout, words)
		switch {
		case err != nil || found:
			continue
		case at.Year() != 0:
			year = at.Year()
		case at.Month() > month:
			year--
		}
		month, found = at.Month(), true
	}
	if !found || year <= 1970 {
		return 0, 0, fmt.Errorf(`the month %.80q is not of the form 2030-03, "March 2030", March, this or last`, text)
	}
	return monthStart(year, month, now.Location()), monthStart(year, month+1, now.Location()), nil
}

func monthStart(year int, month time.Month, zone *time.Location) int64 {
	start := time.Date(year, month, 1, 0, 0, 0, 0, zone)
	if start.Day() != 1 { // the clocks skipped this midnight
		_, start = start.ZoneBounds()
	}
	return start.UnixMilli()
}
