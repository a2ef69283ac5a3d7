package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func rotate(w *fsmtest.World, signer, name, key string, overlapMS int64) fsmtest.Answer {
	return w.Do(signer, api.OpIdentityRotate, api.RotateArgs{Name: name, Key: fsmtest.Key(key), OverlapMS: overlapMS})
}

// changeKeys leaves a backup key, and an overlap that later steps outlast. Under rules 1 its commands are refused.
func changeKeys(w *fsmtest.World) {
	for _, name := range []string{"fleet1", "fleet2"} {
		w.AddIdentity(name, api.RoleAgent)
		rotate(w, name, name, name+"+", 1000)
		toCluster(w, "admin", api.OpBackupKeyAdd, api.NamedKey{Name: name, Key: fsmtest.Key(name + "-backup")})
	}
	w.Do("operator", api.OpIdentityEndOverlap, api.NameArgs{Name: "fleet1"})
	toCluster(w, "admin", api.OpBackupKeyRemove, api.NameArgs{Name: "fleet1"})
}

func reload(w *fsmtest.World) {
	state, err := fsm.Restore(w.State.Snapshot())
	w.Must(err)
	w.State = state
}

func TestBothKeysWorkUntilTheOverlapEnds(t *testing.T) {
	name := api.NameArgs{Name: "agent"}
	for how, end := range map[string]func(*fsmtest.World){
		"its time":         func(w *fsmtest.World) { w.Wait(1) },
		"the new key":      func(w *fsmtest.World) { w.Do("next", api.OpIdentityEndOverlap, name).OK() },
		"an operator":      func(w *fsmtest.World) { w.Do("operator", api.OpIdentityEndOverlap, name).OK() },
		"another rotation": func(w *fsmtest.World) { rotate(w, "next", "agent", "third", minute).OK() },
		"revocation":       func(w *fsmtest.World) { w.Do("operator", api.OpIdentityRevoke, name).OK() },
	} {
		t.Run(how, func(t *testing.T) {
			w := start(t)
			rotate(w, "agent", "agent", "next", minute).OK()
			reload(w)
			w.Wait(minute - 1)
			w.Dispatch("next", "m", w.Admit("agent", "m", fsmtest.Spend(1)).ID()).OK()
			rotate(w, "agent", "agent", "stolen", 0).Is(api.CodeKeyRetired)
			w.Do("agent", api.OpIdentityEndOverlap, name).Is(api.CodeKeyRetired)
			w.Read("agent", api.Query{Route: api.RouteTenant}).OK()
			end(w)
			w.Admit("agent", "m", fsmtest.Spend(1)).Is(api.CodeKeyRetired)
			w.Read("agent", api.Query{Route: api.RouteTenant}).Is(api.CodeKeyRetired)
		})
	}
}

func TestAnOverlapIsBoundedAndNotForPeople(t *testing.T) {
	w := start(t)
	rotate(w, "agent", "agent", "next", api.MaxOverlapMS+1).Is(api.CodeMalformed)
	rotate(w, "agent", "agent", "next", -1).Is(api.CodeMalformed)
	for _, name := range []string{"alice", "operator", "authority"} {
		rotate(w, name, name, "next", minute).Is(api.CodeForbidden)
	}
	rotate(w, "executor", "executor", "next", api.MaxOverlapMS).OK()
	rotate(fsmtest.NewUnder(t, 1), "agent", "agent", "next", minute).Is(api.CodeUpgradeRequired)
}

func TestAnOperatorCancelsOnlyARevokedPrincipalsMission(t *testing.T) {
	for rules, want := range map[int64]api.Code{1: api.CodeCancellationInvalid, 2: api.CodeOK} {
		w := fsmtest.NewUnder(t, rules)
		w.Install(w.Mission("m")).OK()
		w.Cancel("operator", "m").Is(api.CodeCancellationInvalid)
		w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "alice"}).OK()
		w.Cancel("bob", "m").Is(api.CodeCancellationInvalid)
		w.Cancel("operator", "m").Is(want)
	}
}

func TestABackupKeyCanDoNothingElse(t *testing.T) {
	w, nightly := start(t), api.NamedKey{Name: "nightly", Key: fsmtest.Key("nightly")}
	toCluster(w, "operator", api.OpBackupKeyAdd, nightly).Is(api.CodeUnknownKey)
	toCluster(w, "admin", api.OpBackupKeyAdd, nightly).OK()
	toCluster(w, "admin", api.OpBackupKeyAdd, nightly).Is(api.CodeNameTaken)
	for _, taken := range []string{"admin", "n1", "nightly"} {
		toCluster(w, "admin", api.OpBackupKeyAdd, api.NamedKey{Name: "other", Key: fsmtest.Key(taken)}).Is(api.CodeKeyTaken)
	}
	if reload(w); !w.State.MayBackUp(nightly.Key) {
		t.Fatal("the key may not take a backup")
	}
	toCluster(w, "nightly", api.OpBackupKeyAdd, api.NamedKey{Name: "other", Key: fsmtest.Key("other")}).Is(api.CodeUnknownKey)
	w.Do("nightly", api.OpTenantCreate, api.TenantCreateArgs{Operator: nightly}).Is(api.CodeUnknownKey)
	for _, route := range api.Routes() {
		if answer := w.Read("nightly", api.Query{Route: route}); route != api.RouteMembers {
			answer.Is(api.CodeUnknownKey)
		} else if view := fsmtest.Result[api.MembersView](answer); len(view.Members) > 0 {
			t.Errorf("it sees the members %v", view.Members)
		}
	}
	if w.Refound(); w.State.MayBackUp(nightly.Key) {
		t.Fatal("the key outlived a restore")
	}
	toCluster(fsmtest.NewUnder(t, 1), "admin", api.OpBackupKeyAdd, nightly).Is(api.CodeUpgradeRequired)
}
