package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/testkit/fsmtest"
	"github.com/cain42/cain/quorum"
)

// stepMS is the log time between actions: slow enough for the default autonomy budget.
const stepMS = 10_000

var commandLines = []string{"go test ./pkg%d/...", "cat src/file%d.go", "grep -rn TODO%d src | wc -l", "git diff HEAD~%d", "ls -l src/dir%d"}

type fatal struct{}

func (fatal) Helper()                           {}
func (fatal) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// A diskWorld is an fsmtest.World that keeps its records in a journal, and none in memory.
type diskWorld struct {
	*fsmtest.World
	dir     string
	journal *journal.Journal
	index   *index.Index
}

func openDiskWorld(dir string, state *fsm.State) *diskWorld {
	w := &fsmtest.World{T: fatal{}, State: state, Tenant: "dev", ModelSet: assess.Digest()}
	j, err := journal.Open(filepath.Join(dir, "journal"))
	w.Must(err)
	return &diskWorld{w, dir, j, index.New(filepath.Join(dir, "summaries"), j, index.SegmentRecords)}
}

func (d *diskWorld) flush() {
	first := d.journal.Size()
	_, err := d.journal.Append(first, d.Journal)
	d.Must(err)
	clear(d.Records[len(d.Records)-len(d.Journal):])
	d.Log, d.Journal = nil, nil
}

func (d *diskWorld) save() {
	d.Must(d.journal.Sync())
	d.Must(os.WriteFile(filepath.Join(d.dir, "state"), d.State.Snapshot(), 0o600))
}

// generate leaves in dir a folder for each size, in ascending order. Each
// journal is a prefix of the next, and ends in the past, so that a client's
// mark can follow it.
func generate(dir string, sizes []int64) {
	largest := sizes[len(sizes)-1]
	folder := func(size int64) string { return filepath.Join(dir, strconv.FormatInt(size, 10)) }
	d := openDiskWorld(folder(largest), fsm.New())
	d.bootstrap(time.Now().UnixMilli() - (largest+1)*stepMS)
	step := 0
	for _, size := range sizes {
		for ; d.journal.Size() < size; step++ {
			d.Now += stepMS
			id := d.Exec("agent", "build", fmt.Sprintf(commandLines[step%len(commandLines)], step%1000)).ID()
			d.Report("agent", "build", id, api.OutcomeStatus("SUCCEEDED")).OK()
			d.flush()
		}
		if d.save(); size != largest {
			d.Must(os.CopyFS(folder(size), os.DirFS(d.dir)))
		}
	}
	d.Must(d.journal.Close())
}

// bootstrap creates the cluster, its tenant and a mission at the given time.
func (d *diskWorld) bootstrap(at int64) {
	d.Now = at
	roster := quorum.Roster{Cluster: fsmtest.Cluster, Seq: 1, Admins: []contract.Key{fsmtest.Key("admin")}}
	for _, id := range []string{"n1", "n2", "n3"} {
		roster.Nodes = append(roster.Nodes, quorum.Node{ID: id, Key: fsmtest.Key(id)})
	}
	d.Apply(fsm.Item{At: at, Genesis: new(d.Sign("admin", contract.DomainRoster, roster))})
	d.AddTenant("dev")
	d.Install(d.Mission("build", func(m *contract.Mission) { m.ExpiresAt = time.Now().Add(24 * time.Hour).UnixMilli() })).OK()
	d.flush()
}
