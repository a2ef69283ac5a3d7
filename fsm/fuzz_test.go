package fsm_test

import (
	"bytes"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// busy returns a world with some history, for a fuzzer to start from.
func busy(f *testing.F) *world {
	w := fsmtest.New(f)
	w.RunRandom(3, 120, nil)
	return w
}

// FuzzCommand signs whatever it is given with a known key, since a panic in
// Apply would stop every replica.
func FuzzCommand(f *testing.F) {
	start := busy(f)
	snapshot, seeded := start.State.Snapshot(), map[api.Op]int{}
	for i := len(start.Records) - 1; i > 0; i-- {
		var body api.Command
		if record := start.Records[i]; record.Command != nil && cj1.Unmarshal(record.Command.Body, &body) == nil && seeded[body.Op] < 2 {
			seeded[body.Op]++
			f.Add(record.Actor, string(body.Op), []byte(body.Args))
		}
	}
	f.Fuzz(func(t *testing.T, actor, op string, args []byte) {
		signed, err := contract.Sign(fsmtest.Signer(actor), contract.DomainCommand,
			api.Command{Cluster: fsmtest.Cluster, Tenant: "dev", Op: api.Op(op), Nonce: "0123456789abcdef", ExpiresAt: start.Now + 1000, Args: args})
		if err != nil {
			return
		}
		state, err := fsm.Restore(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		w := &world{T: t, State: state, Now: start.Now, ModelSet: start.ModelSet, Records: make([]*api.Record, len(start.Records))}
		w.Send(signed, new("ls"))
		w.Must(state.CheckTotals())
		w.Wait(400 * 24 * 3_600_000)
		w.Must(state.CheckTotals())
		_, err = fsm.Restore(state.Snapshot())
		w.Must(err)
	})
}

func FuzzEntry(f *testing.F) {
	w := busy(f)
	for i := 0; i+2 < len(w.Log); i += 15 {
		f.Add(fsm.EncodeEntry(w.Log[i : i+2]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		items, err := fsm.DecodeEntry(data)
		if err != nil {
			return
		}
		encoded := fsm.EncodeEntry(items)
		again, err := fsm.DecodeEntry(encoded)
		if err != nil || !bytes.Equal(fsm.EncodeEntry(again), encoded) {
			t.Fatalf("an entry does not survive being written again: %v", err)
		}
		_, _ = fsm.New().Apply(items) // an error stops the node; a panic must not
	})
}
