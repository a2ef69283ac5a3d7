package main

import (
	"syscall"
	"time"
)

// timerSlack is how late the kernel may end a thread's sleep. Linux's default is 50 µs.
const timerSlack = 500 * time.Microsecond

// relaxTimers lets the kernel wake the process less often. Whenever a node has work, Go's monitor thread
// polls every 20 µs, and on a virtual machine those timers take up to a fifth of the node's processor time.
func relaxTimers() {
	// A program built with cgo cannot make this call, and keeps the default.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
