package fsm_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// FuzzSnapshot changes the JSON of a snapshot apart from what surrounds it, so that its length stays right.
func FuzzSnapshot(f *testing.F) {
	w := fsmtest.New(f)
	w.Install(w.Mission("m")).OK()
	w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	for _, snapshot := range [][]byte{w.State.Snapshot(), busy(f).State.Snapshot()} {
		length, width := binary.Uvarint(snapshot[2:])
		body := snapshot[2+width:]
		f.Add(snapshot[:2], body[:length], body[length:])
	}
	f.Fuzz(func(t *testing.T, head, body, nonces []byte) {
		state, err := fsm.Restore(slices.Concat(head, binary.AppendUvarint(nil, uint64(len(body))), body, nonces))
		if err != nil {
			return
		}
		written := state.Snapshot()
		if again, err := fsm.Restore(written); err != nil || !bytes.Equal(again.Snapshot(), written) {
			t.Fatalf("the state does not survive a second snapshot: %v", err)
		}
	})
}

func TestASnapshotWithoutSomePartIsRefused(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m")).OK()
	w.Admit("agent", "m", fsmtest.Spend(1)).OK()
	snapshot := w.State.Snapshot()
	length, width := binary.Uvarint(snapshot[2:])
	body, nonces := snapshot[2+width:][:length], snapshot[2+width:][length:]
	for _, name := range []string{"tenants", "missions", "identities"} {
		start := `"` + name + `":{`
		edited := bytes.Replace(body, []byte(start), []byte(start+`"gone":null,`), 1)
		if _, err := fsm.Restore(slices.Concat(snapshot[:2], binary.AppendUvarint(nil, uint64(len(edited))), edited, nonces)); err == nil {
			t.Errorf("a null among the %s was accepted", name)
		}
	}
}
