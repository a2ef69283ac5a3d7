package main

import (
	"os"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	// timerSlack is how late the kernel may end a thread's sleep. Linux's default is 50 µs. This is one
	// tick of a usual kernel, so that on a busy processor a sleep needs no interrupt of its own.
	timerSlack = 4 * time.Millisecond
	// hugeHeapBytes is about what the heap of a busy node grows to.
	hugeHeapBytes = maxGarbageBytes + 32<<20
)

// relaxTimers lets the kernel wake the process less often. Whenever a node has work, Go's monitor thread
// polls every 20 µs, and on a virtual machine those timers take up to a fifth of the node's processor time.
func relaxTimers() {
	// A program built with cgo cannot make this call, and keeps the default.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}

// useHugePages asks for huge pages where the heap will grow, unless GOGC is set. Without them, page faults take up to
// an eighth of a busy node's time on a virtual machine.
//
// Advice lasts only on memory that the runtime has mapped, and it never unmaps any. So this allocates the
// memory, leaves it untouched, and frees it again.
func useHugePages() {
	if os.Getenv("GOGC") != "" {
		return
	}
	defer debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const piece = 4 << 20 // the runtime clears the whole of an allocation if any of its pages was used before
	for range hugeHeapBytes / piece {
		_ = syscall.Madvise(make([]byte, piece), syscall.MADV_HUGEPAGE) // it fails on a kernel that has none
	}
}
