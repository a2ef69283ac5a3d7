package server_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/util/disk"
)

// announceAfterTrim announces a node that can get the log's start only from a snapshot.
func (s *scenario) announceAfterTrim() int {
	joiner := s.Announce()
	s.Await("the new node to be among Raft's members", func() bool {
		return len(s.Node(s.Leader()).Raft().Servers()) == s.Size()
	})
	assertFact(s.t, s.Client("alice"), "f") // after a change of members, Raft takes no snapshot until a command
	s.Converge()
	for _, i := range s.Live() {
		s.Snapshot(i)
	}
	return joiner
}

func TestANodeThatRestoresSlowerThanTheLogIsTrimmedCatchesUpWithALongerLog(t *testing.T) {
	const writesPerRestore = 20
	var trailing atomic.Uint64
	trailing.Store(1)
	s := newScenario(t, func(_ int, config *server.Config) { config.TrailingEntries = trailing.Load() })
	founders, joiner := s.Live(), s.announceAfterTrim()
	load := s.startLoad()
	var restores atomic.Int64
	moveOn := func() {
		load.awaitMore(writesPerRestore)
		for _, i := range founders {
			_ = s.Node(i).Snapshot(t.Context()) // it may be restarting
		}
	}
	s.before(joiner, disk.StepJournalRestore, func() error { restores.Add(1); moveOn(); return nil })
	s.Restart(joiner)

	s.Await("one snapshot to follow another", func() bool { return restores.Load() > 4 })
	s.awaitLagShown(joiner, writesPerRestore)

	// Isolated meanwhile, or a restart that skips a trim could end the loop by luck.
	s.Isolate(joiner)
	moveOn()
	trailing.Store(100_000)
	for _, i := range founders {
		s.Restart(i)
		s.Await(s.ID(i)+" to be back", func() bool { return s.Node(i).Ready() == nil })
	}
	s.Heal()
	s.awaitCatchUp(joiner, load)
	looped := restores.Load()
	load.awaitMore(3 * writesPerRestore)
	if more := restores.Load() - looped; more > 0 {
		t.Errorf("%d more restores with the longer log", more)
	}
	s.Promote(joiner)
	wantJournaled(t, s.Cluster, load.finish()...)
	s.wantNoFault()
}

func TestARestoreThatOutlastsTheLeadersTimeoutIsNotRepeated(t *testing.T) {
	const restoreTime = 3500 * time.Millisecond // the leader waits 3 s for the answer to a small snapshot
	s := newScenario(t, func(i int, config *server.Config) {
		firstNodeTimeout(time.Minute)(i, config)
		config.SnapshotInterval = time.Hour
	})
	s.makeLeader(0)
	joiner := s.announceAfterTrim()
	load := s.startLoad()
	var restores atomic.Int64
	s.before(joiner, disk.StepJournalRestore, func() error {
		if restores.Add(1) == 2 {
			t.Error("the node was sent the snapshot again")
		}
		time.Sleep(restoreTime)
		return nil
	})
	s.Restart(joiner)
	s.awaitCatchUp(joiner, load)
	s.Promote(joiner)
	wantJournaled(t, s.Cluster, load.finish()...)
	if restores.Load() == 0 {
		t.Error("the node needed no snapshot")
	}
	s.wantNoFault()
}
