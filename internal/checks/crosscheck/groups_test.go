package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

// twoOfFour makes a large spend in the mission need two of alice, ann, bob and eve.
func twoOfFour(w *fsmtest.World, id string) {
	w.AddIdentity("ann", api.RoleHuman)
	w.AddIdentity("eve", api.RoleHuman)
	w.Install(w.Mission(id, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{When: "cost:tokens>=5", AnyOf: contract.GroupOf("alice", "ann", "bob", "eve"), Count: 2}}
		m.ApprovalTimeoutMS = 1_000_000
	})).OK()
}

func TestGroupsVerify(t *testing.T) {
	w := fsmtest.New(t)
	twoOfFour(w, "m")
	request(w, "agent", 5, "ann", "bob")
	w.Admit("agent", "m", fsmtest.Spend(5)).OK()
	surplus, reopened := request(w, "agent", 6, "ann", "bob"), request(w, "agent", 7, "ann", "bob")
	w.Do("eve", api.OpActionReject, request(w, "agent", 8, "ann")).OK()
	request(w, "agent", 9)
	for _, name := range []string{"ann", "bob", "eve"} {
		w.Wait(10_000)
		w.Do("eve", api.OpActionApprove, surplus)
		w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: name}).OK()
		w.Do("alice", api.OpActionApprove, reopened)
		if name == "ann" {
			for range 100 {
				w.Wait(10_000)
			}
			request(w, "agent", 10, "bob")
		}
	}
	accept(t, w, mark(w))
}

func TestTooFewOfAGroupFail(t *testing.T) {
	tryForgery(t, fsmtest.New(t), "APPROVAL", func(f forger) {
		twoOfFour(f.World, "n")
		args := api.RequestArgs{MissionID: "n", RequestID: f.Admit("agent", "n", fsmtest.Spend(5)).Record.RequestID}
		f.Do("ann", api.OpActionApprove, args).OK()
		f.Do("bob", api.OpActionApprove, args).OK()
		f.take()
		f.Admit("agent", "n", fsmtest.Spend(5)).OK()
		f.edit(func(object) {})
	})
}

func TestADelegationHasWorktreesAndAnyDirectoryOnlyIfItsScopeDoes(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", func(m *contract.Mission) {
		m.ResourceScope = []string{"file:/app/**", "read:" + contract.AnyDirectory, contract.WorktreesOf("/app")}
	})).OK()
	w.Credential("agent", "m", "whole")
	w.Credential("agent", "m", "plain", func(d *api.DelegationCreateArgs) { d.Scope = []string{"file:/app/**"} })
	w.Credential("agent", "m", "docs", func(d *api.DelegationCreateArgs) {
		d.Scope = []string{"file:/app/docs/**", contract.WorktreesOf("/app")}
	})
	for _, c := range []struct {
		who, dir, line string
		want           api.Code
	}{
		{"whole", "/pr", "touch a", api.CodeOK}, {"whole", "/usr", "ls", api.CodeOK}, {"whole", "/usr", "touch a", api.CodeOutOfScope},
		{"plain", "/pr", "touch a", api.CodeOutOfScope}, {"plain", "/usr", "ls", api.CodeOutOfScope},
		{"docs", "/pr/docs", "touch a", api.CodeOK}, {"docs", "/pr/docs", "touch ../a", api.CodeOutOfScope},
	} {
		w.Ask(c.who, api.OpAdmit, api.AdmitArgs{MissionID: "m", Stakes: &forecast.Stakes{Paths: forecast.Paths{Worktree: "/pr", Main: "/app"}},
			Action: api.Action{Class: contract.ClassExec, Resource: "file:" + c.dir, InputDigest: contract.Digest([]byte(c.line))}}, c.line).Is(c.want)
	}
	accept(t, w, mark(w))
}
