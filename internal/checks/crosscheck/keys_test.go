package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func TestForgedUseOfChangedKeysFails(t *testing.T) {
	const minute = 60_000
	rotate := func(f forger) {
		f.Do("agent", api.OpIdentityRotate, api.RotateArgs{Name: "agent", Key: fsmtest.Key("next"), OverlapMS: minute}).OK()
	}
	// byOldKey makes the last command the replaced key's. put signs with the key of the actor's name.
	byOldKey := func(f forger) {
		f.edit(func(r object) { at(r, "command")["key"] = fsmtest.Key("agent") })
	}
	overlapOf := func(name string, ms int64) func(forger) {
		return func(f forger) {
			f.Do(name, api.OpIdentityRotate, api.NamedKey{Name: name, Key: fsmtest.Key("next")}).OK()
			f.edit(func(r object) { at(r, "command.body.args")["overlap_ms"] = ms })
		}
	}
	oldKeyAfter := func(meanwhile func(forger)) func(forger) {
		return func(f forger) {
			rotate(f)
			meanwhile(f)
			f.admit("next", 1)
			byOldKey(f)
		}
	}
	for _, forgery := range []struct {
		name, reason string
		forge        func(forger)
	}{
		{"the old key in time", "", oldKeyAfter(func(f forger) { f.Wait(minute - 1) })},
		{"the old key too late", "SIGNER", oldKeyAfter(func(f forger) { f.Wait(minute) })},
		{"the old key after the overlap was ended", "SIGNER", oldKeyAfter(func(f forger) {
			f.Do("operator", api.OpIdentityEndOverlap, api.NameArgs{Name: "agent"}).OK()
		})},
		{"a rotation by the old key", "FORBIDDEN", func(f forger) {
			rotate(f)
			f.Do("next", api.OpIdentityRotate, api.NamedKey{Name: "agent", Key: fsmtest.Key("third")}).OK()
			byOldKey(f)
		}},
		{"too long an overlap", "MALFORMED", overlapOf("agent", api.MaxOverlapMS+1)},
		{"a person's overlap", "FORBIDDEN", overlapOf("bob", minute)},
		{"an operator's cancellation for a revoked principal", "", func(f forger) {
			f.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "alice"}).OK()
			f.Cancel("operator", "m").OK()
		}},
		{"an operator's cancellation for a principal who is there", "SIGNER", func(f forger) {
			cancellation := f.Sign("operator", contract.DomainCancellation, contract.Cancellation{Approver: "operator", Cancel: "dev/m"})
			f.Cancel("alice", "m").OK()
			f.take() // the tombstone
			f.edit(func(r object) { at(r, "command.body.args")["cancellation"] = cancellation })
		}},
	} {
		t.Run(forgery.name, func(t *testing.T) { tryForgery(t, fsmtest.New(t), forgery.reason, forgery.forge) })
	}
}
