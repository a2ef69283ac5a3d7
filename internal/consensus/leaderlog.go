package consensus

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/bigstack"
)

// A leaderLog lets a leader write entries to its disk while the followers write them to theirs.
// Raft would send them only afterwards.
//
// Raft counts the leader's copy as soon as StoreLogs returns, so it may find an entry committed
// that is on too few disks. Nothing acts on that until the write has ended: the state machine
// and the transport call awaitStored, and every other change of the log or the vote waits too.
type leaderLog struct {
	markedLog
	// leads must be exact when Raft's main loop calls it. A follower answers once StoreLogs returns.
	leads func() bool
	// expect is told of an entry that a follower gets by itself: a caller may be waiting for it.
	expect func(index uint64, entry []byte)
	// latest is the last write that ran in the background. Only the main loop starts one.
	latest atomic.Pointer[logWrite]
}

type logWrite struct {
	entries []*raft.Log
	done    chan struct{}
	stored  bool // set before done is closed
}

// awaitStored returns once no entry up to index is still being written. If the write
// failed, the node is stopping, and the calling goroutine ends as it would at any storage fault.
func (l *leaderLog) awaitStored(index uint64) {
	w := l.latest.Load()
	if w == nil || index < w.entries[0].Index {
		return
	}
	if <-w.done; !w.stored {
		runtime.Goexit()
	}
}

func (l *leaderLog) awaitAll() { l.awaitStored(^uint64(0)) }

// awaitIdle is for closing the store: it returns whether or not the write succeeded.
func (l *leaderLog) awaitIdle() {
	if w := l.latest.Load(); w != nil {
		<-w.done
	}
}

func (l *leaderLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *leaderLog) StoreLogs(entries []*raft.Log) error {
	l.awaitAll()
	leads := l.leads()
	if only := entries[0]; !leads && len(entries) == 1 && only.Type == raft.LogCommand {
		l.expect(only.Index, only.Data)
	}
	// Raft acts on the commit of its own entries, such as barriers, without the state machine.
	if !leads || slices.ContainsFunc(entries, func(entry *raft.Log) bool { return entry.Type != raft.LogCommand }) {
		l.latest.Store(nil)
		return l.markedLog.StoreLogs(entries)
	}
	w := &logWrite{entries: entries, done: make(chan struct{})}
	l.latest.Store(w)
	go func() {
		defer close(w.done)
		bigstack.Grow()
		w.stored = l.markedLog.StoreLogs(entries) == nil
	}()
	return nil
}

func (l *leaderLog) GetLog(index uint64, entry *raft.Log) error {
	if w := l.latest.Load(); w != nil {
		select {
		case <-w.done:
		default:
			if at := index - w.entries[0].Index; at < uint64(len(w.entries)) {
				*entry = *w.entries[at]
				return nil
			}
		}
	}
	return l.markedLog.GetLog(index, entry)
}

func (l *leaderLog) LastIndex() (uint64, error) {
	l.awaitAll()
	return l.markedLog.LastIndex()
}

func (l *leaderLog) DeleteRange(first, last uint64) error {
	l.awaitAll()
	return l.markedLog.DeleteRange(first, last)
}

func (l *leaderLog) Set(key, value []byte) error {
	l.awaitAll()
	return l.markedLog.Set(key, value)
}

func (l *leaderLog) SetUint64(key []byte, value uint64) error {
	l.awaitAll()
	return l.markedLog.SetUint64(key, value)
}
