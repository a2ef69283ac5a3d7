package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/quorum"
)

// FuzzVerify replaces part of a backup, and corrects the last hash as a forger would. What is then accepted must have the same content.
func FuzzVerify(f *testing.F) {
	w := fsmtest.New(f)
	w.Install(w.Mission("m")).OK()
	w.Exec("agent", "m", "ls")
	j, err := journal.Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	root, err := j.Append(0, w.Journal)
	source := Source{Node: "n1", Signer: fsmtest.Signer("n1"), Trust: w.State.Trust(), State: w.State.Snapshot(), Journal: j,
		Checkpoint: quorum.Checkpoint{Cluster: fsmtest.Cluster, Size: j.Size(), Root: root}}
	var file bytes.Buffer
	if err := errors.Join(err, source.Write(&file), j.Close()); err != nil {
		f.Fatal(err)
	}
	whole := file.Bytes()[:file.Len()-sha256.Size]
	f.Add(uint16(0), uint8(0), []byte{})
	f.Add(uint16(len(magic)+4), uint8(4), []byte{0xff, 0xff, 0xff, 0xff})
	f.Add(uint16(len(whole)-2), uint8(1), []byte("0"))
	f.Fuzz(func(t *testing.T, offset uint16, removed uint8, added []byte) {
		at := int(offset) % len(whole)
		data := slices.Concat(whole[:at], added, whole[min(at+int(removed), len(whole)):])
		sum := sha256.Sum256(data)
		var records [][]byte
		b, err := Open(bytes.NewReader(append(data, sum[:]...)), source.Trust)
		if err == nil {
			err = b.Records(func(record []byte) error { records = append(records, record); return nil })
		}
		if err != nil && (!errors.Is(err, ErrInvalid) || bytes.Equal(data, whole)) {
			t.Fatalf("refused with %v", err)
		}
		if err == nil && (!reflect.DeepEqual(records, w.Journal) || !bytes.Equal(b.State.Snapshot(), source.State)) {
			t.Fatal("accepted other records, or another state")
		}
	})
}
