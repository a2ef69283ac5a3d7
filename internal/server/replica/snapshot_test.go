package replica

import (
	"bytes"
	"encoding/binary"
	"testing"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/disk"
)

func TestFailedRestoreChangesNothingAndStops(t *testing.T) {
	encode := func(change func(*snapshot)) []byte {
		s := snapshot{header: snapshotHeader{Magic: snapshotMagic, Format: snapshotFormat}, state: fsm.New().Snapshot()}
		change(&s)
		var text bytes.Buffer
		if err := s.write(&text); err != nil {
			t.Fatal(err)
		}
		return text.Bytes()
	}
	for name, test := range map[string]struct {
		data []byte
		ok   bool
	}{
		"intact":         {encode(func(*snapshot) {}), true},
		"empty":          {},
		"newer":          {data: encode(func(s *snapshot) { s.header.Format++ })},
		"no frontier":    {data: encode(func(s *snapshot) { s.header.JournalSize = 1 })[:binary.Size(snapshotHeader{})]},
		"damaged state":  {data: encode(func(s *snapshot) { s.state = s.state[:len(s.state)/2] })},
		"sizes disagree": {data: encode(func(s *snapshot) { s.header.JournalSize, s.frontier = 4, make([]journal.Hash, 1) })},
	} {
		t.Run(name, func(t *testing.T) {
			j, err := journal.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer j.Close()
			var fault error
			r := New(j, nil, disk.Watchdog{StallLimit: time.Minute, Fatal: func(err error) { fault = err }})
			err = r.Restore(bytes.NewReader(test.data))
			readable := r.View(func(*fsm.State) {}) == nil
			if (err == nil) != test.ok || (fault == nil) != test.ok || readable != test.ok || j.Size() != 0 {
				t.Errorf("error %v, fault %v, readable %v, %d records", err, fault, readable, j.Size())
			}
		})
	}
}
