// Package disk names a node's disk operations, stops the node when one of them
// hangs, and lets tests inject faults into them.
package disk

import (
	"fmt"
	"syscall"
	"time"
)

// The disk operations, as Hooks and error messages name them.
const (
	StepLogAppend      = "append to the Raft log"
	StepLogTrim        = "trim the Raft log"
	StepMarksSync      = "sync the high-water marks"
	StepJournalAppend  = "append to the journal"
	StepJournalSync    = "sync the journal"
	StepJournalRestore = "move the journal to a snapshot"
	StepSnapshotCreate = "create a snapshot"
	StepSnapshotWrite  = "write a snapshot"
	StepSnapshotSave   = "save a snapshot"
	StepSnapshotOpen   = "open a snapshot"
	StepSnapshotRead   = "read a snapshot"
)

// Hooks let a test make the node's disk fail, hang or fill up.
type Hooks struct {
	// Around, if set, is called in place of each step, and calls do to carry it out.
	Around func(step string, do func() error) error
	// Free, if set, replaces the measurement of free bytes.
	Free func() uint64
}

// A Watchdog runs disk operations, and reports any that takes too long.
type Watchdog struct {
	Hooks
	StallLimit time.Duration
	// Fatal stops the node.
	Fatal func(error)
}

// Offline returns a watchdog for tools that work on a stopped node's folder,
// where errors are returned and there is no node to stop.
func Offline() Watchdog { return Watchdog{StallLimit: time.Minute, Fatal: func(error) {}} }

// Do runs one step. A stalled step is never abandoned, since its write could
// still reach the disk later.
func (w Watchdog) Do(step string, do func() error) (err error) {
	timer := time.AfterFunc(w.StallLimit, func() { w.Fatal(fmt.Errorf("%s: the disk has not answered for %v", step, w.StallLimit)) })
	defer timer.Stop()
	if w.Around != nil {
		err = w.Around(step, do)
	} else {
		err = do()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}

// FreeBytes returns how much of dir's file system an ordinary user can still fill.
func (w Watchdog) FreeBytes(dir string) (uint64, error) {
	if w.Free != nil {
		return w.Free(), nil
	}
	var stat syscall.Statfs_t
	err := w.Do("measure the free space", func() error { return syscall.Statfs(dir, &stat) })
	return stat.Bavail * uint64(stat.Bsize), err
}
