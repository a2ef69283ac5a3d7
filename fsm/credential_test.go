package fsm_test

import (
	"fmt"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func revokeDelegation(w *world, name string) {
	w.Do("agent", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "m", Name: name}).OK()
}

func countDelegations(w *world) int {
	return len(fsmtest.Result[api.Page[api.DelegationView]](w.Read("alice", api.Query{Route: api.RouteDelegations, Mission: "m"})).Items)
}

func reportedBy(executor string) func(*delegation) {
	return func(d *delegation) { d.Executor = executor }
}

func TestCredentialLeavesTheStateAfterItsLastAction(t *testing.T) {
	w := start(t)
	first, second := w.Credential("agent", "m", "first"), w.Credential("agent", "m", "second")
	if first == second {
		t.Fatalf("two credentials are called %s", first)
	}
	revokeDelegation(w, second)
	w.Admit("second", "m", spend(1)).Is(api.CodeUnknownKey)

	// The unknown action of a delegate keeps the credential above it, which its outcome is charged to.
	w.Credential("first", "m", "below")
	running := w.Invoke("below", "m", spend(3)).ID()
	w.Admit("first", "m", spend(1)).OK()
	revokeDelegation(w, first)
	w.Wait(api.DefaultLeaseMS)
	w.State = must(fsm.Restore(w.State.Snapshot()))
	equal(t, countDelegations(w), 2)
	w.Admit("first", "m", spend(1)).Is(api.CodeDelegationEnded)
	w.Report("below", "m", running, api.Succeeded, func(o *api.OutcomeArgs) { o.Cost = spend(5).Cost }).OK()
	equal(t, countDelegations(w), 0)
	equal(t, tokens(w).Used, 5)
	w.Admit("first", "m", spend(1)).Is(api.CodeUnknownKey)
}

func TestOtherDelegationsOutliveTheirCredential(t *testing.T) {
	w := start(t)
	name := w.Credential("agent", "m", "holder")
	w.Delegate("holder", "m", "ticket").OK()
	w.Credential("agent", "m", "another")
	revokeDelegation(w, name)
	w.State = must(fsm.Restore(w.State.Snapshot()))
	w.Admit("ticket", "m", spend(1)).Is(api.CodeDelegationEnded)
	w.Delegate("agent", "m", "again", func(d *delegation) { d.Name = "ticket" }).Is(api.CodeNameTaken)
	w.Cancel("alice", "m").OK()
	equal(t, countDelegations(w), 1)
}

func TestAReplayDoesNotBringACredentialBack(t *testing.T) {
	w := start(t)
	create := w.Command("agent", api.OpDelegationCreate, delegation{MissionID: "m", Name: "ticket", Key: fsmtest.Key("holder"), Credential: true})
	revokeDelegation(w, fsmtest.Result[api.CredentialResult](w.Send(create, nil)).Name)
	for _, wait := range []int64{0, 1000, api.MaxCommandLifeMS} {
		w.Wait(wait)
		w.State = must(fsm.Restore(w.State.Snapshot()))
		w.Send(create, nil)
		w.Admit("holder", "m", spend(1)).Is(api.CodeUnknownKey)
	}
}

func TestOnlyACredentialsExecutorReportsItsCosts(t *testing.T) {
	w := start(t)
	w.AddIdentity("other", api.RoleExecutor)
	asCredential := func(d *delegation) { d.Credential = true }
	w.Delegate("agent", "m", "holder", asCredential, reportedBy("alice")).Is(api.CodeIdentityNotFound)
	w.Credential("agent", "m", "holder", reportedBy("executor"))
	w.Delegate("holder", "m", "below", asCredential, reportedBy("other")).Is(api.CodeDelegationTooWide)
	w.Credential("holder", "m", "below")
	w.Delegate("holder", "m", "plain").OK()
	for _, name := range []string{"holder", "below", "plain"} {
		w.Ask(name, api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: spend(1), Executor: "other"}).Is(api.CodeForbidden)
		id := w.Invoke(name, "m", spend(1)).ID()
		w.Report(name, "m", id, api.Succeeded).Is(api.CodeForbidden)
		w.Report("other", "m", id, api.NotRun).Is(api.CodeForbidden)
		w.Report("executor", "m", id, api.Succeeded).OK()
	}
	w.Do("operator", api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: "executor"}).OK()
	w.Invoke("holder", "m", spend(1)).Is(api.CodeIdentityNotFound)
}

func TestCredentialsHaveALimitOfTheirOwn(t *testing.T) {
	t.Parallel()
	w := start(t)
	var last string
	for i := range 4096 {
		last = w.Credential("agent", "m", fmt.Sprint("c", i))
	}
	equal(t, w.Delegate("agent", "m", "more", func(d *delegation) { d.Credential = true }).Is(api.CodeCapacityExceeded).Details.Field, "live credentials")
	w.Delegate("agent", "m", "plain").OK()
	revokeDelegation(w, last)
	w.Credential("agent", "m", "more")
}

// issueCredentials lets n credentials act once and expire, and returns the size of the snapshot then.
func issueCredentials(w *world, n int) int {
	for range n {
		key := fmt.Sprint("c", len(w.Journal))
		w.Credential("agent", "m", key, func(d *delegation) { d.ExpiresAt = new(w.Now + 1) })
		w.Report(key, "m", w.Invoke(key, "m", spend(0)).ID(), api.Succeeded).OK()
		w.Wait(1)
	}
	w.Wait(api.MaxCommandLifeMS + 1000) // for the nonces
	return len(w.State.Snapshot())
}

func TestEndedCredentialsTakeNoRoom(t *testing.T) {
	t.Parallel()
	w := start(t)
	// Only counters get longer: a key alone would add over 50 bytes for each credential.
	if before, after := issueCredentials(w, 300), issueCredentials(w, 300); after-before > 600 {
		t.Errorf("the snapshot grew from %d to %d bytes", before, after)
	}
}

func TestCredentialsNeedRules2(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	w.Install(w.Mission("m")).OK()
	w.Delegate("agent", "m", "holder", func(d *delegation) { d.Credential = true }).Is(api.CodeUpgradeRequired)
	w.Do("agent", api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: "m", Name: "ticket~7"}).Is(api.CodeUpgradeRequired)
}

// BenchmarkStandingMission passes the limit on a mission's other delegations.
func BenchmarkStandingMission(b *testing.B) {
	for b.Loop() {
		w := fsmtest.New(b)
		w.Install(w.Mission("m")).OK()
		b.ReportMetric(float64(issueCredentials(w, 1000)), "bytes-after-1000")
		b.ReportMetric(float64(issueCredentials(w, 59_000)), "bytes-after-60000")
	}
}
