package report

import (
	"fmt"
	"testing"
	"time"

	"github.com/cain42/cain/api"
)

func TestMonth(t *testing.T) {
	const march = "2030-03-01T00:00:00+01:00 2030-04-01T00:00:00+02:00"
	zone, err := Zone("europe/berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2030-03": march, "March": march, " mar. 2030": march, "MARCH, 2030": march, "3/2030": march, "last month": march,
		"this": "2030-04-01T00:00:00+02:00 2030-05-01T00:00:00+02:00",
		"Sept": "2029-09-01T00:00:00+02:00 2029-10-01T00:00:00+02:00",
		"3":    "", "2030": "", "2030-13": "", "2030-03-05": "", "marhc": "",
	} {
		var got string
		if since, until, err := Month(text, time.Date(2030, 4, 1, 0, 30, 0, 0, zone)); err == nil {
			got = time.UnixMilli(since).In(zone).Format(time.RFC3339) + " " + time.UnixMilli(until).In(zone).Format(time.RFC3339)
		}
		if got != want {
			t.Errorf("%q: %q, want %q", text, got, want)
		}
	}
}

func TestZone(t *testing.T) {
	for name, want := range map[string]string{"": "+0000", "utc": "+0000", "+05:30": "+0530", "-08": "-0800", "america/new_york": "-0500",
		"Local": "", "Mars/Olympus": ""} {
		var got string
		if zone, err := Zone(name); err == nil {
			got = time.Unix(0, 0).In(zone).Format("-0700")
		}
		if got != want {
			t.Errorf("%q: %q, want %q", name, got, want)
		}
	}
}

func TestGroupsFollowTheZoneThroughAChangeOfClocks(t *testing.T) {
	b, err := NewBuilder("t", api.ReportQuery{By: []string{"day", "hour"}, Zone: "Europe/Berlin"})
	if err != nil {
		t.Fatal(err)
	}
	for i := range int64(8) {
		at := time.Date(2030, 10, 26, 21, 30, 0, 0, time.UTC).Add(time.Duration(i) * 30 * time.Minute)
		b.Add(&Summary{Index: i + 1, At: at.UnixMilli(), Tenant: "t", Kind: api.KindDecision, Verdict: api.Allow})
	}
	r, err := b.Finish()
	var got string
	for _, g := range r.Groups {
		got += fmt.Sprint(g.Keys[0][8:], g.Keys[1][10:], " ", g.Count, ", ")
	}
	if want := "26T23:00+02:00 1, 27T00:00+02:00 2, 27T01:00+02:00 2, 27T02:00+01:00 1, 27T02:00+02:00 2, "; got != want || err != nil {
		t.Errorf("got %s, want %s: %v", got, want, err)
	}
}
