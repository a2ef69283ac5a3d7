package fsm_test

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func anyOf(count int64, when string, names ...string) func(*mission) {
	return func(m *mission) {
		m.RequiredApprovals = append(m.RequiredApprovals, contract.RequiredApproval{AnyOf: contract.GroupOf(names...), Count: count, When: when})
	}
}

func startWithManagers(t *testing.T, edits ...func(*mission)) *world {
	t.Helper()
	w := fsmtest.New(t)
	for _, name := range []string{"ann", "eve", "joe"} {
		w.AddIdentity(name, api.RoleHuman)
	}
	w.Install(w.Mission("m", edits...)).OK()
	return w
}

func viewOf(w *world, r api.RequestArgs) *api.RequestView {
	return new(fsmtest.Result[api.RequestView](w.Read("alice", api.Query{Route: api.RouteRequest, Mission: "m", ID: r.RequestID}).OK()))
}

func revokeIdentity(w *world, name string) {
	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: name}).OK()
}

func TestEveryRuleThatAsksMustBeMet(t *testing.T) {
	w := startWithManagers(t, anyOf(2, "*", "ann", "eve", "joe"), anyOf(1, "*", "alice", "ann"), needs("bob", "*"))
	r := requestOf(w.Admit("agent", "m", spend(1)))
	for _, c := range []struct{ needs, next string }{
		{"bob and any 1 of alice, ann and any 2 of ann, eve, joe", "ann"},
		{"bob and any 1 of eve, joe", "ann"}, {"bob and any 1 of eve, joe", "bob"}, {"any 1 of eve, joe", "joe"},
	} {
		denied := w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRequired)
		equal(t, []string{viewOf(w, r).Needs(), new(fsmtest.Result[api.AdmitResult](denied)).Needs()}, []string{c.needs, c.needs})
		w.Do(c.next, api.OpActionApprove, r).OK()
	}
	w.Admit("agent", "m", spend(1)).OK()
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRequired)
}

func TestMembersMayOnlyAnswer(t *testing.T) {
	w := startWithManagers(t, anyOf(1, "*", "ann", "eve"))
	r := requestOf(w.Admit("agent", "m", spend(1)))
	for _, outsider := range []string{"alice", "joe", "agent"} {
		w.Do(outsider, api.OpActionApprove, r).Is(api.CodeForbidden)
	}
	w.Cancel("ann", "m").Is(api.CodeCancellationInvalid)
	digest := w.View("m").Digest
	draft := w.Draft(fsmtest.Edited(w.View("m").Mission, func(m *mission) { m.RequiredApprovals = nil }))
	draft.Approver, draft.Approval.Approver = "ann", "ann"
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	equal(t, w.View("m").Digest, digest)
}

func TestOneMembersRejectionLastsAsLongAsARequest(t *testing.T) {
	const hour = 3_600_000
	w := startWithManagers(t, anyOf(1, "*", "ann", "eve"), func(m *mission) { m.ApprovalTimeoutMS, m.ExpiresAt = 7*hour, m.ExpiresAt+24*hour })
	r := requestOf(w.Admit("agent", "m", spend(1)))
	w.Do("ann", api.OpActionApprove, r).OK()
	w.Do("eve", api.OpActionReject, r).OK()
	w.Do("ann", api.OpActionApprove, r).Is(api.CodeApprovalRejected)
	revokeIdentity(w, "eve")
	w.Wait(6 * hour)
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRejected)
	w.Wait(hour)
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRequired)
}

func TestARevokedMembersApprovalNoLongerCounts(t *testing.T) {
	w := startWithManagers(t, anyOf(2, "*", "ann", "bob", "eve", "joe"))
	r := requestOf(w.Admit("agent", "m", spend(1)))
	w.Do("ann", api.OpActionApprove, r).OK()
	w.Do("bob", api.OpActionApprove, r).OK()
	revokeIdentity(w, "ann")
	equal(t, []string{string(viewOf(w, r).Status), viewOf(w, r).Needs()}, []string{"PENDING", "any 1 of eve, joe"})
	w.Admit("agent", "m", spend(1)).Is(api.CodeApprovalRequired)
	w.Do("eve", api.OpActionApprove, r).OK()
	admitted, other := w.Admit("agent", "m", spend(1)).ID(), requestOf(w.Admit("agent", "m", spend(2)))
	revokeIdentity(w, "eve")
	w.Dispatch("agent", "m", admitted).Is(api.CodeAdmissionVoid)
	equal(t, viewOf(w, other).Needs(), "bob and joe")
	revokeIdentity(w, "joe")
	w.Do("bob", api.OpActionApprove, other).Is(api.CodeRequestNotFound)
	w.Admit("agent", "m", spend(2)).Is(api.CodeIdentityNotFound)
}

func TestGroupsNeedRules2(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m", anyOf(1, "*", "alice", "bob"))).Is(api.CodeUpgradeRequired)
}

func TestNoTicketCrowdsOutAnother(t *testing.T) {
	t.Parallel()
	const perTicket, perMission = 32, 2048
	w := start(t, needs("bob", "*"))
	ask := func(ticket string, n int) fsmtest.Answer { return w.Admit(ticket, "m", spend(int64(n))) }
	own := requestOf(ask("agent", 0))
	w.Credential("agent", "m", "quiet")
	quiet := requestOf(ask("quiet", 0))

	w.Credential("agent", "m", "busy")
	for n := range perTicket + 5 {
		requestOf(ask("busy", n))
	}
	equal(t, w.View("m").PendingRequests, 2+perTicket)
	codes := map[api.Code]bool{}
	// A credential gains no share by making more of them.
	for i := range perMission / perTicket {
		child := fmt.Sprint("child", i)
		w.Credential("busy", "m", child)
		for n := range perTicket {
			codes[ask(child, n).Code] = true
		}
	}
	equal(t, w.View("m").PendingRequests, 1+perMission)
	equal(t, codes[api.CodeCapacityExceeded], true)
	w.Credential("agent", "m", "late")
	late := requestOf(ask("late", 0))
	equal(t, w.View("m").PendingRequests, 1+perMission)
	for _, r := range []api.RequestArgs{own, quiet, late} {
		w.Do("bob", api.OpActionApprove, r).OK()
	}
}

// The approver would still be asked, but could no longer cancel the mission.
func TestOnlyThePrincipalTurnsAnApproverIntoAMember(t *testing.T) {
	w := startWithManagers(t, needs("bob", "*"))
	draft := w.Draft(fsmtest.Edited(w.View("m").Mission, func(m *mission) { m.RequiredApprovals = nil }, anyOf(1, "*", "bob")))
	draft.Approver = ""
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).Is(api.CodeWideningNotApproved)
	w.Cancel("bob", "m").OK()
}
