package auditcmd

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
)

// FuzzCSV reads the output as spreadsheets do, with either separator. No cell may be a formula.
func FuzzCSV(f *testing.F) {
	for _, text := range []string{"file:/a", "=1+1", "a;=1", `a," @b`, "\t-1\r\n+2", "＝1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var out bytes.Buffer
		cell := column[string]{name: "cell", text: func(row *string) string { return *row }}
		if err := writeCSV(&app.App{Stdout: &out}, []column[string]{cell, cell}, []string{text}); err != nil {
			t.Fatal(err)
		}
		for _, separator := range ",;" {
			r := csv.NewReader(bytes.NewReader(out.Bytes()))
			r.Comma, r.LazyQuotes, r.FieldsPerRecord = separator, separator == ';', -1
			rows, err := r.ReadAll()
			if err != nil || len(rows) != 2 || separator == ',' && len(rows[1]) != 2 {
				t.Fatalf("%q reads as %q: %v", out.String(), rows, err)
			}
			for _, cell := range rows[1] {
				if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r") == 0 {
					t.Fatalf("%q has the formula %q", out.String(), cell)
				}
			}
		}
	})
}

// FuzzFilter checks that no flag that was given is dropped, which would widen the answer.
func FuzzFilter(f *testing.F) {
	f.Add("Release", "decision", "denied", "2h ago", "now")
	f.Add("", "audit-mark", "", "2026-01-31 17:00 +01:00", "yesterday")
	f.Fuzz(func(t *testing.T, mission, kind, verdict, since, until string) {
		flags := filterFlags{mission: mission, kind: kind, verdict: verdict, since: since, until: until}
		filter, err := flags.parse(1_800_000_000_000)
		if err != nil {
			return
		}
		given := func(text string) bool { return strings.TrimSpace(text) != "" }
		if given(mission) != contract.ValidName(filter.Mission) || given(kind) != slices.Contains(api.Kinds(), filter.Kind) ||
			given(verdict) != (filter.Verdict != "") || given(since) != (filter.Since > 0) || given(until) != (filter.Until > 0) {
			t.Fatalf("%+v gave %+v", flags, filter)
		}
	})
}
