package relay

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// unclaimedAfter is how long a typed line waits before it goes to a command that is not seen to read.
// The command may be waiting in poll(2), which does not show; and one that ends sooner leaves the line to the shell.
const unclaimedAfter = 300 * time.Millisecond

const keyModes = unix.ICANON | unix.ECHO | unix.ISIG

// keyboard is the state by which a link decides whether to take the outer terminal's input.
type keyboard struct {
	// saved are the outer terminal's modes from before it was made raw.
	saved unix.Termios
	// usual are the inner terminal's key modes while the command has not asked for others.
	usual uint64
	// typed is when a line was first seen to wait, and sized when the size was last copied.
	typed, sized time.Time
}

func addsReturns(modes *unix.Termios) bool {
	return modes.Oflag&unix.OPOST != 0 && modes.Oflag&unix.ONLCR != 0
}

// copyModes gives the inner terminal the outer one's modes, unless they are the passing ones of a shell's prompt or a pager.
func (l *link) copyModes(isStdout bool) error {
	modes, err := getModes(l.outer)
	if err == nil && modes.Lflag&unix.ICANON == 0 && (!isStdout || !l.inForeground()) {
		modes, err = getModes(l.probe)
		if err == nil {
			modes.Iflag |= unix.IUTF8
		}
	}
	if err != nil {
		return err
	}
	l.usual = uint64(modes.Lflag&keyModes) | unix.ICANON //nolint:unconvert // its type differs between systems
	return setModes(l.probe, modes)
}

// inForeground is also true of a terminal that is not, or no longer, subject to job control.
func (l *link) inForeground() bool {
	owner, err := unix.IoctlGetInt(l.outer, unix.TIOCGPGRP)
	return !l.controlling || err != nil || owner == unix.Getpgrp()
}

func (l *link) changedModes() bool {
	modes, err := getModes(l.probe)
	return err == nil && uint64(modes.Lflag&keyModes) != l.usual //nolint:unconvert // as above
}

// isRead reports whether a process waits in a read of the inner terminal. Linux lets one
// reader in at a time, and turns away another that must not block, even if it asks for no bytes.
func (l *link) isRead() bool {
	_, err := unix.Read(l.probe, nil)
	return errors.Is(err, unix.EAGAIN)
}

// look takes the keyboard if the command needs it, and gives it back if another program may.
func (l *link) look() {
	if time.Since(l.sized) > rawLookInterval { // a job in the background gets no SIGWINCH
		l.sized = time.Now()
		l.withMaster(l.resize)
	}
	raw := l.raw.Load()
	needed := raw && l.interactive || l.changedModes() || l.isRead()
	switch {
	case l.gone || l.master < 0:
		if needed { // otherwise it may run on, as under nohup
			l.hangUp()
		}
		l.toInner = nil
		l.release()
	case !l.inForeground():
		l.raw.Store(false) // whoever has the terminal now has set its modes
		if needed {
			select {
			case l.blocked <- struct{}{}:
			default:
			}
		}
	case raw && !needed:
		l.release()
	case !raw && (needed || l.hasUnclaimedLine()):
		l.take()
	}
}

func (l *link) hasUnclaimedLine() bool {
	if !l.isStdin || len(l.toInner) > 0 || !l.hasLine() {
		l.typed = time.Time{}
		return false
	}
	if l.typed.IsZero() {
		l.typed = time.Now()
	}
	return time.Since(l.typed) > unclaimedAfter
}

func (l *link) hasLine() bool {
	fds := []unix.PollFd{{Fd: int32(l.outer), Events: unix.POLLIN}}
	if _, _ = unix.Poll(fds, 0); fds[0].Revents != unix.POLLIN {
		return false
	}
	modes, err := getModes(l.outer)
	return err == nil && modes.Lflag&unix.ICANON != 0
}

// take makes the outer terminal raw, so that the inner one does the editing, the echo and the signals.
func (l *link) take() {
	modes, err := getModes(l.outer)
	if err != nil {
		return
	}
	// Whole lines are read first, because the switch would turn a Ctrl-D among them into a NUL.
	for len(l.toInner) < len(l.buffer) && l.hasLine() {
		n, err := unix.Read(l.outer, l.buffer)
		if err != nil {
			break
		}
		if l.toInner = append(l.toInner, l.buffer[:n]...); n == 0 || l.buffer[n-1] != '\n' {
			l.toInner = append(l.toInner, modes.Cc[unix.VEOF])
		}
	}
	l.saved, l.typed = *modes, time.Time{}
	modes.Iflag &^= unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	modes.Lflag &^= keyModes | unix.ECHONL | unix.IEXTEN
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	if l.interactive { // otherwise the rest of the pipeline writes there too
		modes.Oflag &^= unix.OPOST
	}
	l.raw.Store(setModes(l.outer, modes) == nil)
}

func (l *link) release() {
	if l.raw.Swap(false) && l.inForeground() {
		_ = setModes(l.outer, &l.saved) // it fails only if the terminal has hung up
	}
}
