package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/backup"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/ports"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/verify"
)

func journaledOps() []string {
	return slices.DeleteFunc(apiConstants("Op"), func(op string) bool { return op == string(api.OpPreview) })
}

func (f fixture) wantRoot(j *journal.Journal) {
	f.t.Helper()
	root := must(j.RootAt(f.Size))
	if got := base64.StdEncoding.EncodeToString(root[:]); got != f.Root {
		f.t.Fatalf("the root of %d records is %s, and was %s", f.Size, got, f.Root)
	}
}

// replay applies the whole log to a new state and a new journal. It returns what
// the records use, as namesIn gives it, up to the snapshot and after it.
func (f fixture) replay(cluster string) (state *fsm.State, used [2][]string) {
	data := filepath.Join(cluster, "n1", "data")
	store := must(consensus.OpenStopped(data))
	defer store.Close()
	j := must(journal.Open(f.t.TempDir()))
	defer j.Close()
	snapshot := must(store.SnapshotIndex())
	state = fsm.New()
	must(0, store.Entries(1, func(index uint64, entry []byte) error {
		applied, part := must(state.Apply(must(fsm.DecodeEntry(entry)))), 0
		must(j.Append(j.Size(), applied.Bytes))
		if index > snapshot {
			part = 1
		}
		for _, record := range applied.Records {
			used[part] = append(used[part], namesIn(record)...)
		}
		return nil
	}))
	f.wantRoot(j)
	return state, used
}

func TestTheLogReplaysToItsRootAndHasEveryOp(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		_, used := f.replay(f.cluster())
		for i, round := range rounds {
			for _, op := range f.Ops {
				if !slices.Contains(used[i], "op "+op) {
					t.Errorf("%s: no %s succeeded", round, op)
				}
			}
		}
	})
}

func TestEveryCurrentOpIsInSomeFixture(t *testing.T) {
	missing := journaledOps()
	eachFixture(t, func(_ *testing.T, f fixture) {
		missing = slices.DeleteFunc(missing, func(op string) bool { return slices.Contains(f.Ops, op) })
	})
	if len(missing) > 0 {
		t.Errorf("no fixture has %v; add them to the scenario, and generate the next version's", missing)
	}
}

func TestANodeOpensTheDataAndKeepsEnforcing(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		for name, years := range map[string]int{"at once": 0, "after 30 years": 30} {
			t.Run(name, func(t *testing.T) {
				f.t = t
				dir := f.cluster()
				state, _ := f.replay(f.cluster())
				n := start(t, dir, time.UnixMilli(f.At).AddDate(years, 0, 0), state.Trust(), must(client.LoadProfile(dir)))
				n.checkStillEnforced(f.Rules)
				f.wantRoot(n.Journal())
				if dropped := n.Journal().Pruned() > 0; dropped != (f.Archived > 0) {
					t.Errorf("records below %d are archived; the node has dropped some: %t", f.Archived, dropped)
				}
			})
		}
	})
}

func TestTheBackupRestoresAndKeepsEnforcing(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		file := must(os.Open(filepath.Join(f.unpack("backup.zip"), "cluster.backup")))
		defer file.Close()
		dir, port, at := filepath.Join(t.TempDir(), "restored"), testcluster.ReservePorts(t, 2), time.UnixMilli(f.At).AddDate(1, 0, 0)
		nodes := []clusterdir.Node{{ID: "n1", API: ports.Address(port), Peer: ports.Address(port + 1)}}
		profile := must(must(backup.Open(file, must(quorum.ParseTrust(f.trust())))).Restore(dir, nodes, clusterdir.Options{}, at))
		if _, err := os.Stat(filepath.Join(dir, "n1", "data", "raft", "raft.db")); (err == nil) != (f.Rules >= 2) {
			t.Errorf("a backup of rules version %d got the wrong log store: %v", f.Rules, err)
		}
		n := start(t, dir, at, profile.Config(nil).Trust, must(client.LoadProfile(f.cluster())))
		for _, round := range rounds {
			n.want(api.CodeOK, "alice", api.OpMissionResume, api.MissionArgs{MissionID: round + "-open"})
			if f.Rules >= 2 {
				n.want(api.CodeOK, "alice", api.OpMissionResume, api.MissionArgs{MissionID: round + "-overdrawn"})
			}
		}
		n.checkStillEnforced(f.Rules)
		f.wantRoot(n.Journal())
	})
}

func TestTheExportVerifies(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		dir := f.unpack("export.zip")
		read := func(path string) io.Reader { return bytes.NewReader(must(os.ReadFile(path))) }
		export := read(filepath.Join(dir, "export.jsonl"))
		var report *verify.Report
		if f.Archived == 0 {
			report = must(verify.Export(export, f.trust(), verify.Options{}))
		} else {
			whole := []verify.File{{Reader: export}}
			for _, path := range must(filepath.Glob(dir + "/archive/*/*.jsonl.gz")) {
				if file := (verify.File{Name: path, Reader: must(gzip.NewReader(read(path)))}); filepath.Base(path) == "dev.jsonl.gz" {
					whole = append(whole, file)
				} else {
					must(verify.Parts([]verify.File{file}, f.trust(), verify.Options{}))
				}
			}
			if report = must(verify.Parts(whole, f.trust(), verify.Options{})); report.First != 1 {
				t.Errorf("the archive and the export start at the tenant's record %d", report.First)
			}
		}
		if report.CheckpointSize != f.Size || report.CheckpointRoot != f.Root {
			t.Errorf("its checkpoint is %s, at %d", report.CheckpointRoot, report.CheckpointSize)
		}
		if f.Rules >= 2 && report.Erased == 0 {
			t.Error("no record's details are erased")
		}
	})
}

func TestTheNewestFixturesHaveBothLogStores(t *testing.T) {
	var bolt []bool
	eachFixture(t, func(_ *testing.T, f fixture) {
		if f.Rules == fsm.Rules {
			_, err := os.Stat(filepath.Join(f.unpack("cluster.zip"), "n1", "data", "raft", "raft.db"))
			bolt = append(bolt, err == nil)
		}
	})
	if !slices.Contains(bolt, true) || !slices.Contains(bolt, false) {
		t.Errorf("whether each has a bolt store: %v", bolt)
	}
}
