package fsm_test

import (
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/quorum"
)

func TestLeavingActiveVoidsWhatWasAdmitted(t *testing.T) {
	m := api.MissionArgs{MissionID: "m"}
	for status, deactivate := range map[api.MissionStatus]func(*world){
		"SUSPENDED": func(w *world) { w.Do("operator", api.OpMissionSuspend, m).OK() },
		"COMPLETED": func(w *world) { w.Do("alice", api.OpMissionComplete, m).OK() },
		"CANCELLED": func(w *world) { w.Cancel("alice", "m").OK() },
		"EXPIRED":   func(w *world) { w.Wait(1000) },
		"REVOKED":   func(w *world) { observed(w, "ls", "delete") },
	} {
		w := start(t, func(m *mission) { m.ExpiresAt = fsmtest.Start + 1000 })
		w.SetPolicy(func(p *policy) { p.OnMaterialDivergence = "revoke" }).OK()
		id := w.Admit("agent", "m", spend(5)).ID()
		deactivate(w)
		equal(t, []any{w.View("m").Status, tokens(w).Held}, []any{status, int64(0)})
		w.Dispatch("agent", "m", id).Is("MISSION_" + api.Code(status))
		if resumed := w.Do("alice", api.OpMissionResume, m); status == "SUSPENDED" {
			resumed.OK()
			w.Dispatch("agent", "m", id).Is("ADMISSION_VOID")
		} else {
			resumed.Is("MISSION_" + api.Code(status))
		}
	}
}

func TestACancellingFactCancelsInItsOwnRecord(t *testing.T) {
	w := start(t, func(m *mission) { m.CancellationConditions = []string{"breach"} })
	record := w.Do("executor", api.OpFactAssert, api.Fact{Name: "breach"}).OK().Record
	equal(t, record.Events, []api.Event{{Type: api.EventMissionStatus, MissionID: "m", Status: "CANCELLED", Cause: "CANCELLATION_CONDITION"}})
}

func TestACancellationListsUnknownActionsAsInFlight(t *testing.T) {
	w := start(t)
	id := w.Invoke("agent", "m", spend(1)).ID()
	w.Wait(60_000)
	equal(t, w.View("m").UnknownActions, 1)
	equal(t, fsmtest.Result[api.StopResult](w.Cancel("alice", "m").OK()).InFlight, []string{id})
	w.Do("bob", api.OpReconcile, api.ReconcileArgs{MissionID: "m", AuthorizationID: id, Status: api.Succeeded}).OK()
}

func TestASuccessionIsValidForOneVersionOnly(t *testing.T) {
	w := start(t)
	draft := w.Draft(w.Mission("m", limit(contract.MaxActions, 9)))
	byPlanner, ofAnother := w.Signed(draft), w.Signed(draft)
	byPlanner.Succession = w.Sign("planner", contract.DomainSuccession, draft.Succession)
	ofAnother.Succession = w.Signed(w.Draft(w.Mission("m", limit(contract.MaxActions, 8)))).Succession
	for _, args := range []api.InstallArgs{byPlanner, ofAnother} {
		w.Do("authority", api.OpMissionInstall, args).Is("SUCCESSION_INVALID")
	}
	unbound := draft
	unbound.Plan.MissionDigest = w.View("m").Digest
	w.Do("authority", api.OpMissionInstall, w.Signed(unbound)).Is("PLAN_INVALID")
	w.Do("authority", api.OpMissionInstall, w.Signed(draft)).OK()
}

func TestAStartedStepIsStillCheckedAgainstTheCurrentContract(t *testing.T) {
	w := start(t)
	w.Invoke("agent", "m", spend(1)).OK()
	w.Update("m", func(m *mission) { m.AllowedActionClasses = []string{"exec"} }).OK()
	equal(t, w.View("m").Steps["file.read"].Started, true)
	w.Invoke("agent", "m", spend(1)).Is("CLASS_NOT_ALLOWED")
}

func TestStateDoesNotGrowWithSettledActions(t *testing.T) {
	w := start(t)
	sizeAfter := func(actions int) int {
		for range actions {
			observed(w, "ls")
		}
		w.Wait(5 * minute) // until their nonces may be forgotten
		return len(w.State.Snapshot())
	}
	// Counters and ids gain digits, but that is less than a byte an action.
	const more = 300
	if before, after := sizeAfter(200), sizeAfter(more); after-before >= more {
		t.Errorf("the snapshot grew from %d to %d bytes", before, after)
	}
}

func TestAWideningFromBeforeARestoreMustBeConfirmed(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 10))
	w.Install(w.Mission("renewed")).OK()
	seen, lost := w.View("m").Digest, w.Signed(w.Draft(w.Mission("m", limit(contract.MaxTokens, 1000))))
	w.Wait(1000)
	roster := quorum.Roster{Cluster: "restored", Seq: 1, Admins: []contract.Key{fsmtest.Key("admin")}, Nodes: []quorum.Node{{ID: "n1", Key: fsmtest.Key("n1")}}}
	applied := must(w.State.Refound(w.Sign("admin", contract.DomainRoster, roster), api.Origin{Cluster: fsmtest.Cluster, Size: w.State.JournalSize()}, w.Now))
	w.Records, w.Journal = append(w.Records, applied.Records...), append(w.Journal, applied.Bytes...)
	w.Wait(1000)
	do := func(name string, op api.Op, args any) fsmtest.Answer {
		return w.Send(resigned(w, name, w.Command(name, op, args), func(c *api.Command) { c.Cluster = "restored" }), nil)
	}
	do("operator", api.OpMissionInstall, lost).OK()
	equal(t, w.View("m").Cause, api.CauseWidenedAfterRestore)
	do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).Is(api.CodeStaleBase)
	do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m", Head: seen}).Is(api.CodeStaleBase)
	do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m", Head: w.View("m").Digest}).OK()

	do("authority", api.OpMissionInstall, w.Signed(w.Draft(w.Mission("renewed", func(m *mission) { m.ExpiresAt++ })))).OK()
	do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "renewed"}).OK()
}

func TestAWideningFromBeforeARestoreSuspendsAMissionThatWasResumed(t *testing.T) {
	w := start(t, limit(contract.MaxTokens, 10))
	lost := w.Signed(w.Draft(w.Mission("m", limit(contract.MaxTokens, 1000))))
	w.Wait(1000)
	w.Refound()
	w.Wait(1000)
	w.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).OK()
	w.Do("operator", api.OpMissionInstall, lost).OK()
	w.Invoke("agent", "m", spend(500)).Is(api.CodeMissionSuspended)
	w.Do("alice", api.OpMissionResume, api.MissionArgs{MissionID: "m"}).Is(api.CodeStaleBase)
}

func TestARepeatedReportIsRecognizedAfterTheMissionIsRetired(t *testing.T) {
	w := start(t)
	var running []string
	for range 6 {
		running = append(running, w.Invoke("agent", "m", free).ID())
	}
	w.Cancel("alice", "m").OK()
	for _, id := range running {
		w.Report("agent", "m", id, api.Succeeded).OK()
	}
	w.Report("agent", "m", running[0], api.Succeeded).Is(api.CodeAlreadySettled)
}

func TestARetractionSaysWhereTheFactStillHolds(t *testing.T) {
	w := start(t)
	own, shared := api.Fact{Name: "green", MissionID: "m"}, api.Fact{Name: "green"}
	retract := func(f api.Fact, want string, still ...api.Fact) {
		t.Helper()
		answer := w.Do("bob", api.OpFactRetract, f).OK()
		var got []api.Fact
		for _, view := range fsmtest.Result[api.RetractResult](answer).StillHolds {
			got = append(got, view.Fact)
		}
		if equal(t, got, still); !strings.HasSuffix(answer.Message, want) {
			t.Errorf("got %q", answer.Message)
		}
	}
	assert(w, own)
	assert(w, shared)
	retract(own, `still holds in the mission, because "bob" asserted it for the whole tenant`, shared)
	assert(w, own)
	retract(shared, `asserted separately: "m"`, own)
	retract(own, "done")
}
