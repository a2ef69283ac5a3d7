package exec

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is the process's controlling terminal. Only its foreground process
// group may read it, so the command's group is put in the foreground, as a shell would do.
// All methods accept nil, which stands for having none.
type terminal struct {
	fd   int
	lent bool
	// modes are the settings to put back if the command is killed in raw mode.
	modes *term.State
}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

func openTerminal() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	modes, _ := term.GetState(fd)
	return &terminal{fd: fd, modes: modes}
}

func (t *terminal) close() {
	if t != nil {
		t.reclaim()
		_ = unix.Close(t.fd)
	}
}

func (t *terminal) inForeground() bool {
	if t == nil {
		return false
	}
	owner, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	return err == nil && owner == syscall.Getpgrp()
}

// lendAtStart decides whether c starts in the foreground. In a pipeline it does
// not, since a pager in the same pipeline may need the terminal; c gets it when it first uses it.
func (t *terminal) lendAtStart(c Command) bool {
	if !t.inForeground() {
		return false
	}
	t.lent = isTerminal(c.Stdin) && isTerminal(c.Stdout)
	return t.lent
}

// ignoreStopSignals keeps the terminal from stopping this process while it is in the
// background, which would leave the command unsupervised. It must follow the
// command's start, because children inherit ignored signals.
func (t *terminal) ignoreStopSignals() {
	if t != nil {
		signal.Ignore(syscall.SIGTTOU, syscall.SIGTTIN)
	}
}

// lend puts a group in the foreground, if this process is there.
func (t *terminal) lend(pgid int) bool {
	if !t.inForeground() {
		return false
	}
	t.lent = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, pgid) == nil
	return t.lent
}

func (t *terminal) isLent() bool { return t != nil && t.lent }

// reclaim fails only if the terminal has hung up.
func (t *terminal) reclaim() {
	if t.isLent() {
		_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, syscall.Getpgrp())
		t.lent = false
	}
}

func (t *terminal) restoreModes() {
	if t.isLent() && t.modes != nil {
		_ = term.Restore(t.fd, t.modes)
	}
}

// relayed lists the signals to pass on to the command. Those that this process
// was started to ignore, as under nohup, stay ignored.
func relayed() []os.Signal {
	var signals []os.Signal
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGTSTP} {
		if !signal.Ignored(sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}
