package launch

import (
	"runtime"
	"syscall"
)

// A tracer keeps threads stopped. Unlike a stop by a signal, one by ptrace does not end at a SIGCONT,
// which a process can arrange for itself. Only the thread that began to trace may go on, so it has one of its own.
type tracer chan func()

func newTracer() tracer {
	t := make(tracer)
	go func() {
		runtime.LockOSThread()
		for do := range t {
			do()
		}
	}()
	return t
}

// hold fails for a thread that has a tracer already, and where the system forbids tracing.
func (t tracer) hold(thread int) error {
	const seize, interrupt = 0x4206, 0x4207
	done := make(chan error)
	t <- func() {
		_, err := result(syscall.Syscall6(syscall.SYS_PTRACE, seize, uintptr(thread), 0, 0, 0, 0))
		if err == nil {
			_, err = result(syscall.Syscall6(syscall.SYS_PTRACE, interrupt, uintptr(thread), 0, 0, 0, 0))
		}
		done <- err
	}
	return <-done
}

// release ends the tracer's thread, upon which the kernel lets go of all, even those that have yet to stop.
func (t tracer) release() {
	own := make(chan int)
	t <- func() { own <- syscall.Gettid() }
	thread := <-own
	for close(t); syscall.Tgkill(1, thread, 0) == nil; {
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1e6}, nil)
	}
}
