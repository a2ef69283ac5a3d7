package replica

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/internal/util/disk"
)

func TestUntilTheRaiseEveryFrameIsOneThatTheFirstReleaseReads(t *testing.T) {
	w, dir := fsmtest.NewUnder(t, 1), t.TempDir()
	w.Install(w.Mission("m")).OK()
	raise := uint64(len(w.Journal))
	w.Upgrade().OK()
	j, err := journal.Open(dir)
	w.Must(err)
	r := New(j, w.State.Trust(), disk.Watchdog{StallLimit: time.Minute, Fatal: func(err error) { t.Error(err) }})
	for i, item := range w.Log {
		_, err := r.Apply(uint64(i+1), r.Encode([]fsm.Item{item}))
		w.Must(err)
	}
	w.Must(j.Close())
	file, err := os.ReadFile(filepath.Join(dir, "records"))
	w.Must(err)
	for frames := file[24:]; len(frames) > 0; {
		end, start := 16+binary.BigEndian.Uint32(frames[4:]), binary.BigEndian.Uint64(frames[8:])
		if _, err := s2.Decode(nil, frames[16:end]); (err == nil) != (start < raise) {
			t.Errorf("the raise is record %d, and S2 says of record %d: %v", raise, start, err)
		}
		frames = frames[end:]
	}
}
