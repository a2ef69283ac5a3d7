package replica

import (
	"bytes"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestAnExpectedEntryIsUsedOnlyIfItsBytesCommit(t *testing.T) {
	w := fsmtest.New(t)
	encode := func(op api.Op, forged bool) []byte {
		signed := w.Command("alice", op, api.ReasonArgs{Reason: "a test"})
		if forged {
			signed.Key = fsmtest.Key("bob")
		}
		command, refused := fsm.ParseCommand(signed)
		if refused != nil {
			t.Fatal(refused.Message)
		}
		return fsm.EncodeEntry([]fsm.Item{{At: 1, Command: command}})
	}
	halt, resume, forged := encode(api.OpTenantHalt, false), encode(api.OpTenantResume, false), encode(api.OpTenantHalt, true)
	for name, test := range map[string]struct {
		expected, committed []byte
		authenticated       bool
	}{
		"the same":         {halt, bytes.Clone(halt), true},
		"another leader's": {halt, resume, false},
		"forged":           {forged, forged, false},
		"after a bad one":  {halt[:9], halt, false},
	} {
		var r Replica
		r.Expect(7, test.expected)
		items, own, err := r.ahead.decode(7, test.committed)
		if err != nil || own || !bytes.Equal(fsm.EncodeEntry(items), test.committed) || items[0].Command.Authentic() != test.authenticated {
			t.Errorf("%s: items %+v, own %v, error %v", name, items, own, err)
		}
	}
	var r Replica
	r.Expect(7, halt[:9])
	if _, _, err := r.ahead.decode(7, halt[:9]); err == nil {
		t.Error("an entry that is cut short was decoded")
	}
}
