package index

import (
	"reflect"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// FuzzSegment summarizes any record. The summary must come back from a segment, and a damaged segment must be refused.
func FuzzSegment(f *testing.F) {
	w := fsmtest.New(f)
	w.Install(w.Mission("m")).OK()
	w.Report("agent", "m", w.Exec("agent", "m", "ls").ID(), api.Succeeded).OK()
	w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	w.Wait(30_000)
	for i, record := range w.Journal[len(w.Journal)-4:] {
		f.Add(record, uint16(i*30), byte(1))
	}
	f.Fuzz(func(t *testing.T, record []byte, offset uint16, flip byte) {
		want, err := report.Summarize(record)
		if want.Index = 1 << 20; err != nil || want.Action > want.Index { // no record names a later action
			return
		}
		e, root := encoder{places: map[string]int64{}}, journal.Hash{1}
		e.add(&want)
		data := e.file(root)
		if got := parse(data, root).Summaries(nil); !reflect.DeepEqual(got, []report.Summary{want}) {
			t.Fatalf("%+v came back as %+v", want, got)
		}
		at := int(offset) % len(data)
		if data[at] ^= flip; parse(data[:at], root) != nil || flip != 0 && parse(data, root) != nil {
			t.Fatalf("damage at byte %d was not noticed", at)
		}
	})
}
