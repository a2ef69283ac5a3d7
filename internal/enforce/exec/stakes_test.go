package exec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func askOnHighRisk(m *contract.Mission) {
	m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "risk:high"}}
}

func folderWith(t *testing.T, name string) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte("work"), 0o600))
	return dir
}

func TestARestorePointSparesTheApproval(t *testing.T) {
	f := newFixtureOn(t, testcluster.Options{Nodes: 1}, askOnHighRisk)
	f.runner.RestoreStore = t.TempDir()
	if seen := f.runIn(folderWith(t, "notes"), "rm notes").Observed; !slices.Equal(seen.Changed, []string{"notes"}) || !slices.Equal(seen.Effects, []string{"delete"}) {
		t.Errorf("observed %+v", seen)
	}

	// A store that cannot be written stops only what would be lost.
	f.runner.RestoreStore = folderWith(t, "file") + "/file"
	dir := folderWith(t, "notes")
	if result := f.runIn(dir, "touch made"); result.Unsaved == nil || !slices.Equal(result.Observed.Changed, []string{"made"}) {
		t.Errorf("got %+v", result)
	}
	c, err := Shell("rm notes")
	check(t, err)
	c.Dir = dir
	if _, err := f.runner.Run(t.Context(), c); client.CodeOf(err) != api.CodeApprovalRequired || !strings.Contains(err.Error(), "there is no restore point") {
		t.Errorf("got %v", err)
	}
}

func TestAnActionWhoseRestorePointIsNotRecordedIsDecidedAgain(t *testing.T) {
	f := newFixtureOn(t, testcluster.Options{Nodes: 1}, askOnHighRisk)
	f.runner.RestoreStore = t.TempDir()
	c, err := Shell("rm notes")
	check(t, err)
	c.Dir = folderWith(t, "notes")
	w := &permit.Workspace{Dir: c.Dir, Store: f.runner.RestoreStore}
	asker := permit.Asker{Agent: f.runner.Agent, Workspace: w, BeforeAsking: func() { check(t, os.RemoveAll(f.runner.RestoreStore)) }}
	if _, err := asker.Ask(t.Context(), f.runner.invokeArgs(c), &c.line); client.CodeOf(err) != api.CodeApprovalRequired || w.Unsaved == nil {
		t.Errorf("got %v, and for the restore point %v", err, w.Unsaved)
	}
	if slots := f.used(contract.MaxConcurrency); slots != 0 {
		t.Errorf("%d actions are left running", slots)
	}
}

func TestStakesAreMeasuredAgainAfterAnApproval(t *testing.T) {
	f := newFixtureOn(t, testcluster.Options{Nodes: 1}, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	})
	dir := t.TempDir()
	var reasons []string
	f.runner.Wait = testTimeout
	f.runner.OnWait = func(p *permit.Pending) {
		reasons = append(reasons, p.Why)
		check(t, os.WriteFile(filepath.Join(dir, "notes"), []byte("work"), 0o600))
		_, err := f.Client("alice").Do(t.Context(), api.OpActionApprove, api.RequestArgs{MissionID: "work", RequestID: p.RequestID})
		check(t, err)
	}
	f.runIn(dir, "rm -f notes")
	const why = `rule: required_approvals ("*"); hazards: discards-work (one)`
	want := []string{why, why + "; stakes: overwrites or deletes 1 file, which exists nowhere else; there is no restore point"}
	if !slices.Equal(reasons, want) {
		t.Errorf("asked for %q", reasons)
	}
}

func TestARulesOneClusterGetsNoStakes(t *testing.T) {
	f := newFixtureOn(t, testcluster.Options{Nodes: 1, Configure: func(_ int, c *server.Config) { c.MaxRules = 1 }}, nil)
	first, err := client.New(f.Profile.Config(f.Signer("agent")))
	check(t, err)
	defer first.Close()
	f.runner.Agent, f.runner.RestoreStore = first, t.TempDir()
	if result := f.runIn(folderWith(t, "notes"), "rm notes"); result.Unsaved != nil {
		t.Error(result.Unsaved)
	}
	later, err := client.New(f.Profile.Config(f.Signer("agent")))
	check(t, err)
	defer later.Close()
	if rules := later.RecentRules(); rules != 1 {
		t.Errorf("the next process finds rules version %d", rules)
	}
}
