package replica

import (
	"bytes"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/journal"
)

func FuzzSnapshot(f *testing.F) {
	var file bytes.Buffer
	s := snapshot{snapshotHeader{snapshotMagic, snapshotFormat, 9, 5}, []journal.Hash{{1}, {2}}, fsm.New().Snapshot()}
	if err := s.write(&file); err != nil {
		f.Fatal(err)
	}
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := readSnapshot(bytes.NewReader(data))
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := s.write(&again); err != nil || !bytes.Equal(again.Bytes(), data) {
			t.Fatalf("the snapshot changed when it was read and written: %v", err)
		}
	})
}
