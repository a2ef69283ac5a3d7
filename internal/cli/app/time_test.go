package app

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	at := func(day, hour int) int64 { return time.Date(2030, 1, day, hour, 0, 0, 0, time.UTC).UnixMilli() }
	for text, want := range map[string]int64{
		"": 0, "Now": at(20, 12), "2h": at(20, 10), " 2 Days ago": at(18, 12), "today": at(20, 0), "YESTERDAY": at(19, 0),
		"2030-01-05": at(5, 0), "2030-01-05 17:00 +01:00": at(5, 16), "1970-01-01": 1, "9999w": 1,
	} {
		if got, err := ParseTime("--since", text, at(20, 12), time.UTC); got != want || err != nil {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]int64{"today": at(20, 11), "yesterday": at(19, 11), "2030-01-05 17:00": at(5, 4), "2030-01-05 17:00 UTC": at(5, 17)} {
		if got, err := ParseTime("--since", text, at(20, 12), time.FixedZone("", 13*3600)); got != want || err != nil {
			t.Errorf("13 hours east, %q is %d, %v; want %d", text, got, err, want)
		}
	}
}
