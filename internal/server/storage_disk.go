package server

import (
	"fmt"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/consensus/segments"
)

// The steps that touch the disk, as DiskHooks and faults name them.
const (
	StepLogAppend      = segments.StepAppend
	StepLogTrim        = segments.StepTrim
	StepJournalAppend  = "append to the journal"
	StepJournalSync    = "sync the journal"
	StepJournalRestore = "move the journal to a snapshot"
	StepSnapshotCreate = "create a snapshot"
	StepSnapshotWrite  = "write a snapshot"
	StepSnapshotSave   = "save a snapshot"
	StepSnapshotOpen   = "open a snapshot"
	StepSnapshotRead   = "read a snapshot"
)

// DiskHooks let a test make the node's disk fail, hang or fill up.
type DiskHooks struct {
	// Around, if set, is called in place of each step, and calls do to carry it out.
	Around func(step string, do func() error) error
	// Free, if set, takes the place of the data folder's free bytes.
	Free func() uint64
}

func (h DiskHooks) run(step string, do func() error) error {
	if h.Around == nil {
		return do()
	}
	return h.Around(step, do)
}

// onDisk runs a step on the journal or a snapshot, and stops the node if that
// takes too long. The step is never abandoned, since it could still land later.
func (n *Node) onDisk(step string, do func() error) error {
	limit := n.config.DiskStallLimit
	watchdog := time.AfterFunc(limit, func() { n.fatal(fmt.Errorf("%s: the disk has not answered for %v", step, limit)) })
	defer watchdog.Stop()
	if err := n.config.Disk.run(step, do); err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}

// freeBytes returns what the data folder's disk has left for an ordinary user.
func (n *Node) freeBytes() (uint64, error) {
	if n.config.Disk.Free != nil {
		return n.config.Disk.Free(), nil
	}
	var disk syscall.Statfs_t
	err := n.onDisk("measure the free space", func() error { return syscall.Statfs(n.config.DataDir, &disk) })
	return disk.Bavail * uint64(disk.Bsize), err
}
