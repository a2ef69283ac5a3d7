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
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/util/disk"
)

func (in *injection) failDisk() error {
	step := pick(in.random, disk.StepLogAppend, disk.StepLogTrim, disk.StepJournalAppend, disk.StepJournalSync, disk.StepSnapshotWrite, disk.StepSnapshotSave)
	onLeader := in.random.IntN(2) == 0
	if in.random.IntN(4) == 0 {
		return in.stopWith("hung at: "+step, onLeader, control.Settings{HangAt: step})
	}
	return in.stopWith("out of space at: "+step, onLeader, control.Settings{FailAt: step})
}

// cutPower loses what the journal had not synced, on some nodes or on all.
func (in *injection) cutPower() error {
	minority, _ := in.split()
	return in.corruptTails(pick(in.random, minority, in.allMembers()), func(tail []byte) []byte { return nil })
}

// tearFiles leaves the journal's unsynced writes as a disk may: a part of them,
// with sectors that never arrived.
func (in *injection) tearFiles() error {
	const sector = 512
	minority, _ := in.split()
	return in.corruptTails(minority, func(tail []byte) []byte {
		tail = tail[:in.random.IntN(len(tail))]
		for part := range slices.Chunk(tail, sector) {
			if in.random.IntN(8) == 0 {
				clear(part)
			}
		}
		return tail
	})
}

// corruptTails kills the members, and changes each journal file beyond its last sync.
func (in *injection) corruptTails(members []*member, corrupt func(tail []byte) []byte) error {
	var failure error
	err := await(in.ctx, "unsynced writes to lose", func() bool {
		sleep(in.ctx, between(in.random, 50*time.Millisecond, 300*time.Millisecond))
		kill(members...)
		lost := 0
		for _, m := range members {
			count, err := corruptTail(filepath.Join(m.dataDir(), "journal"), corrupt)
			lost, failure = lost+count, errors.Join(failure, err)
		}
		in.describef("%v, %d bytes lost", members, lost)
		failure = errors.Join(failure, startAll(members))
		if lost == 0 && failure == nil {
			failure = in.cluster.awaitCaughtUp(in.ctx)
		}
		return lost > 0 || failure != nil
	})
	return errors.Join(err, failure)
}

func corruptTail(dir string, corrupt func(tail []byte) []byte) (lost int, err error) {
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
			left := append(data[:synced], corrupt(data[synced:])...)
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
func (in *injection) flipBit() error {
	m := in.targetOrder()[0]
	if err := in.cluster.awaitCaughtUp(in.ctx); err != nil {
		return err
	}
	kill(m)
	const logFiles = "raft/*.[ld][ob]*" // NUMBER.log or raft.db
	pattern := pick(in.random, logFiles, logFiles, "raft/state", "snapshots/*[0-9]/*", "journal/[rih]*", "journal/state")
	paths, err := filepath.Glob(filepath.Join(m.dataDir(), pattern))
	if len(paths) == 0 {
		return errors.Join(fmt.Errorf("%s has no %s", m, pattern), err)
	}
	path := pick(in.random, paths...)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	at := in.random.IntN(len(data))
	for at > 0 && data[at] == 0 { // most zeros are space that is not in use
		at--
	}
	data[at] ^= 1 << in.random.IntN(8)
	if err := errors.Join(os.WriteFile(path, data, 0o600), m.start(true)); err != nil {
		return err
	}
	result := "runs"
	if within(in.ctx, in.duration, func() bool { return !m.running() }) {
		result = "stops: " + m.exitMessage()
	}
	in.describef("%s, byte %d of %s; it %s", m, at, filepath.Base(path), result)
	_, err = in.cluster.replace(in.ctx, m)
	return err
}
