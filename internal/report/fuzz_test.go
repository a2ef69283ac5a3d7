package report

import (
	"testing"
	"time"
)

func FuzzMonth(f *testing.F) {
	f.Add("2030-03", "Europe/Berlin")
	f.Add("Sept. 2030", "+05:30")
	f.Add("last month", "america/asuncion")
	f.Add("March", "")
	f.Fuzz(func(t *testing.T, month, zoneName string) {
		zone, err := Zone(zoneName)
		if err != nil {
			return
		}
		since, until, err := Month(month, time.UnixMilli(1_800_000_000_000).In(zone))
		if err != nil {
			return
		}
		at := func(ms int64) time.Time { return time.UnixMilli(ms).In(zone) }
		if since <= 0 || until <= since || at(since).Month() != at(until-1).Month() || at(since).Day() != 1 || at(until).Day() != 1 {
			t.Fatalf("from %v to %v is not a month", at(since), at(until))
		}
	})
}
