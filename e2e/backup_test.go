package e2e

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/metrics"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/verify"
)

func (tn *tenant) backUp() []byte {
	var file bytes.Buffer
	wantCode(tn.t, tn.as("admin").Backup(tn.t.Context(), &file), api.CodeOK)
	return file.Bytes()
}

// restored starts a new cluster from a backup of tn's, with the same identities' keys.
func (tn *tenant) restored(file []byte) *tenant {
	t, dir := tn.t, filepath.Join(tn.t.TempDir(), "restored")
	port, nodes := testcluster.ReservePorts(t, 6), make([]clusterdir.Node, 3)
	address := func(i int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port+i)) }
	for i := range nodes {
		nodes[i] = clusterdir.Node{ID: "r" + strconv.Itoa(i), API: address(2 * i), Peer: address(2*i + 1)}
	}
	b := must(backup.Open(bytes.NewReader(file), tn.profile.Config(nil).Trust))
	profile := must(b.Restore(dir, nodes, clusterdir.Options{}, time.Now()))
	for _, name := range []string{"agent", "alice", "auditor"} {
		must(0, os.WriteFile(profile.KeyPath(name), must(os.ReadFile(tn.profile.KeyPath(name))), 0o600))
	}
	for _, member := range nodes {
		config := must(server.LoadConfig(clusterdir.NodeConfigPath(dir, member.ID), io.Discard, hclog.Off))
		config.HeartbeatTimeout = 500 * time.Millisecond
		n := must(server.Start(config, metrics.New))
		t.Cleanup(func() { must(0, errors.Join(n.Close(), n.Err())) })
	}
	return &tenant{t, profile}
}

func (tn *tenant) resume() {
	must(tn.as("alice").Do(tn.t.Context(), api.OpMissionResume, api.MissionArgs{MissionID: missionID}))
}

func TestARestoredMissionAdmitsNothingUntilItsPrincipalResumesIt(t *testing.T) {
	t.Parallel()
	old := &tenant{t, startCluster(t).Profile}
	old.install(100)
	must(old.as("agent").Invoke(t.Context(), pay(30), nil))
	admission := must(old.as("agent").Admit(t.Context(), payment(20), nil))
	captured := must(old.as("agent").Prepare(api.OpInvoke, pay(1), nil))
	file := old.backUp()
	must(old.as("alice").Cancel(t.Context(), "alice", missionID, "after the backup"))

	// The second restore is of the restored cluster, so its journal spans three cluster ids.
	for tn, round := old, 0; round < 2; round++ {
		tn = tn.restored(file)
		agent := tn.as("agent")
		_, err := agent.Invoke(t.Context(), pay(1), nil)
		wantCode(t, err, api.CodeMissionSuspended)
		tn.wantBudget(api.Usage{Limit: 100, Used: 30 + int64(round)})
		tn.resume()
		_, err = agent.Dispatch(t.Context(), dispatchOf(admission))
		wantCode(t, err, api.CodeAdmissionVoid)
		if code := post(t, tn.profile.Endpoints[0], string(captured.Bytes())).Code; code != api.CodeWrongCluster {
			t.Errorf("a command for the old cluster got %s", code)
		}
		must(agent.Invoke(t.Context(), pay(1), nil))

		var export bytes.Buffer
		must(tn.as("auditor").Export(t.Context(), &export, client.ExportOptions{}))
		trust := must(os.ReadFile(filepath.Join(filepath.Dir(tn.profile.Path()), "trust.json")))
		if report := must(verify.Export(&export, trust, verify.Options{})); report.Kinds["RESTORE"] != int64(round+1) {
			t.Errorf("the export has %v", report.Kinds)
		}
		file = tn.backUp()
	}
}

func TestABackupUnderLoadVerifiesAndADamagedOneDoesNot(t *testing.T) {
	t.Parallel()
	tn := &tenant{t, startCluster(t).Profile}
	tn.install(1000)
	agent, trust := tn.as("agent"), tn.profile.Config(nil).Trust
	var load sync.WaitGroup
	defer load.Wait()
	load.Go(func() {
		for range 100 {
			must(agent.Invoke(t.Context(), pay(1), nil))
		}
	})
	var file []byte
	for range 4 {
		if file = tn.backUp(); !must(backup.Verify(bytes.NewReader(file), trust)).Origin().Certified {
			t.Fatal("no majority signed it")
		}
	}
	for at := 0; at < len(file); at += len(file)/20 + 1 {
		flipped := bytes.Clone(file)
		flipped[at] ^= 1
		for _, bad := range [][]byte{flipped, file[:at]} {
			if _, err := backup.Verify(bytes.NewReader(bad), trust); err == nil {
				t.Fatalf("a file damaged at byte %d verifies", at)
			}
		}
	}
	wantCode(t, tn.as("operator").Backup(t.Context(), io.Discard), api.CodeForbidden)
}

func TestRecoveryFromOneSurvivingNode(t *testing.T) {
	t.Parallel()
	for _, store := range []string{clusterdir.StoreBolt, clusterdir.StoreSegments} {
		t.Run(store, func(t *testing.T) { recoverFromOneNode(t, store) })
	}
}

func recoverFromOneNode(t *testing.T, store string) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Tuning: clusterdir.Tuning{LogStore: store}})
	tn := &tenant{t, c.Profile}
	tn.install(100)
	must(tn.as("agent").Invoke(t.Context(), pay(30), nil))
	c.Converge()
	c.Snapshot(1)
	must(tn.as("agent").Invoke(t.Context(), pay(40), nil)) // only in the log
	c.Converge()
	for i := range c.Size() {
		c.Stop(i)
	}
	path := filepath.Join(t.TempDir(), "last")
	if must(backup.Salvage(c.Config(1).NodeIdentity, c.Config(1).DataDir, path)).Origin().Certified {
		t.Error("a backup from a single node counts as certified")
	}
	tn = tn.restored(must(os.ReadFile(path)))
	tn.resume()
	_, err := tn.as("agent").Invoke(t.Context(), pay(31), nil)
	wantCode(t, err, api.CodeBudgetExhausted)
	must(tn.as("agent").Invoke(t.Context(), pay(30), nil))
}
