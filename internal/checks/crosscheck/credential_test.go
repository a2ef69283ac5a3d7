package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// credential names the key after the credential, which is where put looks for it.
func (f forger) credential(maker, executor string) string {
	key := api.CredentialName("ticket", f.tenantSeq()+1)
	return f.Credential(maker, "m", key, func(d *api.DelegationCreateArgs) { d.Executor = executor })
}

func TestForgedCredentialsFail(t *testing.T) {
	// reuseKey registers the key of a revoked credential, after its action has ended or not.
	reuseKey := func(f forger, report bool) {
		name := f.credential("agent", "")
		id := f.Invoke(name, "m", fsmtest.Spend(1)).ID()
		f.Do("agent", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "m", Name: name}).OK()
		if report {
			f.Report(name, "m", id, api.Succeeded).OK()
		}
		f.Delegate("agent", "m", "next").OK()
		f.edit(func(r object) { at(r, "command.body.args")["key"] = fsmtest.Key(name) })
	}
	for _, forgery := range []struct {
		name, reason string
		forge        func(forger)
	}{
		{"another name", "BINDING", func(f forger) {
			f.credential("agent", "")
			f.edit(func(r object) { at(r, "result")["name"] = "ticket~1" })
		}},
		{"without its maker's executor", "BINDING", func(f forger) {
			f.credential(f.credential("agent", "executor"), "")
			f.edit(func(r object) { delete(at(r, "result"), "executor") })
		}},
		{"an action with another executor", "DELEGATION", func(f forger) {
			f.admit(f.credential("agent", "executor"), 1)
			f.edit(func(r object) { at(r, "command.body.args")["executor"] = "other" })
		}},
		{"a key that an action still needs", "IDENTITY", func(f forger) { reuseKey(f, false) }},
		{"a key that has left the state", "", func(f forger) { reuseKey(f, true) }},
	} {
		t.Run(forgery.name, func(t *testing.T) { tryForgery(t, fsmtest.New(t), forgery.reason, forgery.forge) })
	}
}
