package main

import (
	"errors"
	"maps"
	"os"
	"slices"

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

// cutPower loses what had not been synced, on some nodes or on all.
func (in *injection) cutPower() error {
	minority, _ := in.split()
	return in.corruptTails(pick(in.random, minority, in.allMembers()), dropTail)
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

// corruptTails cuts the members' power until a journal loses something.
func (in *injection) corruptTails(members []*member, corrupt func(tail []byte) []byte) error {
	var failure error
	err := await(in.ctx, "unsynced writes to lose", func() bool {
		var lost int
		lost, failure = in.powerOff(members, corrupt)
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
