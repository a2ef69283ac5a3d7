package fsm_test

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func toCluster(w *fsmtest.World, signer string, op api.Op, args any) fsmtest.Answer {
	defer func(tenant string) { w.Tenant = tenant }(w.Tenant)
	w.Tenant = ""
	return w.Do(signer, op, args)
}

func reportFork(w *fsmtest.World, signer string, otherSize, ownSize int64) fsmtest.Answer {
	return toCluster(w, signer, api.OpForkReport, fsmtest.Fork(w.T, w.State.Trust().Current(), fsmtest.Signer, otherSize, ownSize))
}

func clearFork(w *fsmtest.World, signer string) fsmtest.Answer {
	open := fsmtest.Result[api.ForkView](w.Read("agent", api.Query{Route: api.RouteFork})).Open
	return toCluster(w, signer, api.OpForkClear, api.ForkClearArgs{ID: open.ID})
}

func TestAForkStopsAdmissionsUntilAnAdminClearsIt(t *testing.T) {
	w := start(t)
	w.Install(w.Mission("other")).OK()
	first := w.Command("agent", api.OpInvoke, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m", Action: spend(1)}})
	running, admitted := w.Send(first, nil).ID(), w.Admit("agent", "m", spend(1)).ID()
	reportFork(w, "n2", 3, 3).OK()
	w.State = must(fsm.Restore(w.State.Snapshot()))

	w.Invoke("agent", "m", spend(1)).Is(api.CodeForkDetected)
	w.Admit("agent", "m", spend(1)).Is(api.CodeForkDetected)
	w.Dispatch("agent", "m", admitted).Is(api.CodeForkDetected)
	w.Send(first, nil).Is(api.CodeReplay)
	w.Report("agent", "m", running, api.Succeeded).OK()
	w.Cancel("alice", "other").OK()

	clearFork(w, "n2").Is(api.CodeUnknownKey)
	clearFork(w, "operator").Is(api.CodeUnknownKey)
	toCluster(w, "admin", api.OpForkClear, api.ForkClearArgs{ID: contract.Digest(nil)}).Is(api.CodeForkNotFound)
	w.Invoke("agent", "m", spend(1)).Is(api.CodeForkDetected)
	clearFork(w, "admin").OK()
	w.Dispatch("agent", "m", admitted).OK()
}

func TestAClearedForkCoversItsOtherCheckpointsButNoLaterOne(t *testing.T) {
	w := start(t)
	far := w.State.JournalSize() + 100
	reportFork(w, "n1", 3, 3).OK()
	reportFork(w, "n1", far, 3).OK()
	clearFork(w, "admin").OK()
	cleared := w.State.JournalSize() - 1
	for _, size := range []int64{3, 4, cleared, far} {
		reportFork(w, "n1", size, size).OK()
		w.Invoke("agent", "m", spend(1)).OK()
	}
	reportFork(w, "n1", cleared+1, cleared+1).OK()
	w.Invoke("agent", "m", spend(1)).Is(api.CodeForkDetected)
}

func TestOnlyAProofStopsAdmissions(t *testing.T) {
	w := start(t)
	roster := w.State.Trust().Current()
	reportFork(w, "agent", 3, 3).Is(api.CodeUnknownKey)
	reportFork(w, "n1", w.State.JournalSize(), 3).Is(api.CodeForkInvalid) // the journal may continue own
	reportFork(w, "n1", 3, 4).Is(api.CodeForkInvalid)                     // no consistency proof

	same := fsmtest.Fork(t, roster, fsmtest.Signer, 3, 3)
	same.Fork.Other = same.Fork.Own
	foreign, minority := roster, roster
	foreign.Cluster, minority.Nodes = "other", roster.Nodes[:1]
	for _, args := range []api.ForkReportArgs{same, fsmtest.Fork(t, foreign, fsmtest.Signer, 3, 3), fsmtest.Fork(t, minority, fsmtest.Signer, 3, 3)} {
		toCluster(w, "n1", api.OpForkReport, args).Is(api.CodeForkInvalid)
	}
	w.Invoke("agent", "m", spend(1)).OK()
}
