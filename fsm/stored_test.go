package fsm_test

import (
	"flag"
	"os"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

var update = flag.Bool("update", false, "rewrite the stored snapshot; never for a format that was released")

func TestAStoredSnapshotStillRefusesWhatIsSpent(t *testing.T) {
	const path = "testdata/snapshot-format-1"
	approved := []func(*mission){needs("bob", "*"), limit(contract.MaxTokens, 100)}
	if *update {
		w := fsmtest.New(t)
		w.RunRandom(1, 200, nil)
		w.AddTenant("kept")
		w.Install(w.Mission("m", approved...)).OK()
		w.Update("m", limit(contract.MaxTokens, 50)).OK()
		w.Do("bob", api.OpActionApprove, requestOf(w.Invoke("agent", "m", spend(20)))).OK()
		w.Invoke("agent", "m", spend(20)).OK()
		w.Install(w.Mission("gone")).OK()
		w.Cancel("alice", "gone").OK()
		w.Must(os.WriteFile(path, w.State.Snapshot(), 0o644))
	}
	w := &world{T: t, Tenant: "kept"}
	data, err := os.ReadFile(path)
	w.Must(err)
	w.State, err = fsm.Restore(data)
	w.Must(err)
	w.Now, w.Records = w.State.Now(), make([]*api.Record, w.State.JournalSize())
	w.Must(w.State.CheckTotals())

	w.Install(w.Mission("m", approved...)).Is(api.CodeVersionRollback)
	w.Invoke("agent", "m", spend(20)).Is(api.CodeApprovalRequired)
	w.Invoke("agent", "m", spend(31)).Is(api.CodeBudgetExhausted)
	w.Invoke("agent", "gone", spend(1)).Is(api.CodeMissionCancelled)
}
