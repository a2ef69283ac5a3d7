package exec

import (
	"fmt"
	"io"
	osexec "os/exec"
	"syscall"
)

// A watchdog kills a command's process group if this process dies first, whatever the
// cause. It is a shell that waits for its input to end. All methods accept nil.
type watchdog struct {
	shell *osexec.Cmd
	input io.Writer
}

// startWatchdog returns nil on a system with no shell, where commands must still run.
func startWatchdog() *watchdog {
	shell := osexec.Command("/bin/sh", "-c", `read -r group && { read -r rest; kill -s KILL -- "-$group"; }`)
	// In a group of its own, it survives a signal to this process's whole job.
	shell.Env, shell.Dir, shell.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return nil
	}
	return &watchdog{shell, input}
}

func (w *watchdog) watch(group int) {
	if w != nil {
		_, _ = fmt.Fprintln(w.input, group) // it fails only if somebody killed the shell
	}
}

// stop ends the watchdog before its input, so that it kills nothing.
func (w *watchdog) stop() {
	if w != nil {
		_ = w.shell.Process.Kill() // it may have been stopped already
	}
}

// close stops the watchdog, and waits until it is gone.
func (w *watchdog) close() {
	if w.stop(); w != nil {
		_ = w.shell.Wait() // it was killed
	}
}
