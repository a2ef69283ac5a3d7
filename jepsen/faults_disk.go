package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/server/journal"
)

func (t *turn) failDisk() error {
	step := pick(t.random, server.StepLogAppend, server.StepLogTrim, server.StepJournalAppend, server.StepJournalSync, server.StepSnapshotWrite, server.StepSnapshotSave)
	onLeader := t.random.IntN(2) == 0
	if t.random.IntN(4) == 0 {
		return t.stopBy("hung at: "+step, onLeader, control.Orders{HangAt: step})
	}
	return t.stopBy("out of space at: "+step, onLeader, control.Orders{FailAt: step})
}

// cutPower loses what the journal had not synced, on some nodes or on all.
func (t *turn) cutPower() error {
	minority, _ := t.split()
	return t.spoilTails(pick(t.random, minority, t.everyone()), func(tail []byte) []byte { return nil })
}

// tearFiles leaves the journal's unsynced writes as a disk may: a part of them,
// with sectors that never arrived.
func (t *turn) tearFiles() error {
	const sector = 512
	minority, _ := t.split()
	return t.spoilTails(minority, func(tail []byte) []byte {
		tail = tail[:t.random.IntN(len(tail))]
		for part := range slices.Chunk(tail, sector) {
			if t.random.IntN(8) == 0 {
				clear(part)
			}
		}
		return tail
	})
}

// spoilTails kills the members, and changes each journal file beyond its last sync.
func (t *turn) spoilTails(members []*member, spoil func(tail []byte) []byte) error {
	var failure error
	err := await(t.ctx, "unsynced writes to lose", func() bool {
		sleep(t.ctx, between(t.random, 50*time.Millisecond, 300*time.Millisecond))
		kill(members...)
		lost := 0
		for _, m := range members {
			count, err := spoilTail(filepath.Join(m.dataDir(), "journal"), spoil)
			lost, failure = lost+count, errors.Join(failure, err)
		}
		t.describef("%v, %d bytes lost", members, lost)
		failure = errors.Join(failure, startAll(members))
		if lost == 0 && failure == nil {
			failure = t.cluster.awaitWhole(t.ctx)
		}
		return lost > 0 || failure != nil
	})
	return errors.Join(err, failure)
}

func spoilTail(dir string, spoil func(tail []byte) []byte) (lost int, err error) {
	lengths, err := journal.SyncedLengths(dir)
	if err != nil {
		return 0, err
	}
	for _, path := range slices.Sorted(maps.Keys(lengths)) {
		data, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		if synced := lengths[path]; int64(len(data)) > synced {
			left := append(data[:synced], spoil(data[synced:])...)
			lost += len(data) - len(left)
			if err := os.WriteFile(path, left, 0o600); err != nil {
				return 0, err
			}
		}
	}
	return lost, nil
}

// flipBit damages a stopped node, which may then refuse to run, and replaces it
// as an operator would.
func (t *turn) flipBit() error {
	m := t.lineUp()[0]
	if err := t.cluster.awaitWhole(t.ctx); err != nil {
		return err
	}
	kill(m)
	pattern := pick(t.random, "raft/*.log", "raft/*.log", "raft/state", "snapshots/*[0-9]/*", "journal/[rih]*", "journal/state")
	paths, err := filepath.Glob(filepath.Join(m.dataDir(), pattern))
	if len(paths) == 0 {
		return errors.Join(fmt.Errorf("%s has no %s", m, pattern), err)
	}
	path := pick(t.random, paths...)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	at := t.random.IntN(len(data))
	for at > 0 && data[at] == 0 { // most zeros are space that is not in use
		at--
	}
	data[at] ^= 1 << t.random.IntN(8)
	if err := errors.Join(os.WriteFile(path, data, 0o600), m.start(true)); err != nil {
		return err
	}
	fate := "runs"
	if within(t.ctx, t.hold, func() bool { return !m.running() }) {
		fate = "stops: " + m.lastWords()
	}
	t.describef("%s, byte %d of %s; it %s", m, at, filepath.Base(path), fate)
	_, err = t.cluster.replace(t.ctx, m)
	return err
}
