package relay

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	openFlags = unix.O_RDWR | unix.O_NOCTTY | unix.O_NONBLOCK | unix.O_CLOEXEC

	// The kernel announces neither a read of the command's terminal nor a move to the foreground, so a link looks at intervals.
	lookInterval, rawLookInterval = 20 * time.Millisecond, 250 * time.Millisecond
	// How long output waits for a terminal that takes none, as after Ctrl-S.
	briefly, patiently = time.Second, time.Minute
)

// A link copies between one of the user's terminals, the outer one, and the command's inner one.
// Between start and stop its fields belong to its goroutine.
type link struct {
	outer int
	// slave is the command's. probe is the same terminal, opened not to block.
	slave *os.File
	probe int
	// controlling says that outer is subject to job control. isStdin says that it is the
	// command's input, and interactive that it is also its output.
	controlling, isStdin, interactive bool
	blocked                           chan<- struct{}

	// mu guards closing master, which makes it -1.
	mu     sync.Mutex
	master int

	keyboard
	raw              atomic.Bool
	toOuter, toInner []byte
	buffer           []byte
	// gone says that outer has hung up, and alternate that the command has switched to the alternate screen.
	gone, alternate bool

	// Closing quit ends the goroutine, which then closes done.
	quit *os.File
	done chan struct{}
}

// newLink takes over outer.
func newLink(outer int, controlling bool, newTerminal func() (master, slave *os.File, err error)) (*link, error) {
	l := &link{outer: outer, controlling: controlling, master: -1, probe: -1, buffer: make([]byte, 32<<10)}
	master, slave, err := newTerminal()
	if err == nil {
		defer master.Close()
		l.slave = slave
		l.master, err = unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err == nil {
		l.probe, err = openSlave(l.master)
	}
	if err == nil {
		err = errors.Join(unix.SetNonblock(l.master, true), unix.SetNonblock(int(slave.Fd()), false), l.resize())
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) withMaster(do func() error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.master >= 0 && do() == nil
}

// resize makes the kernel send SIGWINCH inside, if the size has changed.
func (l *link) resize() error {
	size, err := unix.IoctlGetWinsize(l.outer, unix.TIOCGWINSZ)
	if err != nil {
		return err
	}
	return unix.IoctlSetWinsize(l.master, unix.TIOCSWINSZ, size)
}

// hangUp closes the inner terminal.
func (l *link) hangUp() {
	l.withMaster(func() error {
		defer func() { l.master = -1 }()
		return unix.Close(l.master)
	})
}

func (l *link) start() {
	wake, quit, err := os.Pipe()
	if err != nil { // better than a command that waits for its terminal for ever
		l.hangUp()
		return
	}
	l.quit, l.done = quit, make(chan struct{})
	l.withMaster(l.resize)
	l.look() // a command that is continued finds its terminal as it left it
	go func() {
		defer close(l.done)
		defer wake.Close()
		for fd := int32(wake.Fd()); l.step(fd); {
		}
	}()
}

func (l *link) stop() {
	if l.quit != nil {
		_ = l.quit.Close()
		<-l.done
		l.quit = nil
	}
}

// step waits for something to copy, and copies it. It returns false once wake is readable.
func (l *link) step(wake int32) bool {
	fds := []unix.PollFd{{Fd: wake, Events: unix.POLLIN}, {Fd: int32(l.master)}, {Fd: int32(l.outer)}}
	inner, outer := &fds[1], &fds[2]
	interval := lookInterval
	if len(l.toOuter) == 0 {
		inner.Events |= unix.POLLIN
	} else {
		outer.Events |= unix.POLLOUT
	}
	if len(l.toInner) > 0 {
		inner.Events |= unix.POLLOUT
	} else if l.raw.Load() {
		outer.Events |= unix.POLLIN
	}
	if l.gone {
		outer.Fd = -1
	}
	if l.raw.Load() && l.interactive {
		interval = rawLookInterval
	}
	if _, _ = unix.Poll(fds, int(interval.Milliseconds())); fds[0].Revents != 0 {
		return false
	}
	l.gone = l.gone || outer.Revents&(unix.POLLHUP|unix.POLLERR) != 0
	l.readInner()
	l.look() // after reading and before writing, so that echo is off by the time that a password prompt shows
	l.writeOuter()
	if outer.Revents&unix.POLLIN != 0 && l.raw.Load() {
		if n, _ := unix.Read(l.outer, l.buffer); n > 0 {
			l.toInner = append(l.toInner, l.buffer[:n]...)
		}
	}
	if len(l.toInner) > 0 {
		n, _ := unix.Write(l.master, l.toInner)
		l.toInner = l.toInner[max(n, 0):]
	}
	return true
}

// readInner reports whether there is output to write.
func (l *link) readInner() bool {
	if len(l.toOuter) > 0 {
		return true
	}
	n, _ := unix.Read(l.master, l.buffer)
	if n <= 0 {
		return false
	}
	l.toOuter = append(l.toOuter, l.buffer[:n]...)
	if l.buffer[n-1] == '\r' { // writeOuter must see a line's end in one piece
		n, _ = unix.Read(l.master, l.buffer[:1])
		l.toOuter = append(l.toOuter, l.buffer[:max(n, 0)]...)
	}
	if on, off := bytes.LastIndex(l.toOuter, []byte(enterAlternate)), bytes.LastIndex(l.toOuter, []byte(leaveAlternate)); on != off {
		l.alternate = on > off
	}
	return true
}

func (l *link) writeOuter() {
	if len(l.toOuter) == 0 {
		return
	}
	modes, err := getModes(l.outer)
	if err != nil {
		l.toOuter = nil
		return
	}
	text := l.toOuter
	strips := addsReturns(modes) // both terminals would add one
	if strips {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	n, err := unix.Write(l.outer, text)
	if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		n = len(text)
	}
	for ; n > 0; n-- {
		if strips && bytes.HasPrefix(l.toOuter, []byte("\r\n")) {
			l.toOuter = l.toOuter[1:]
		}
		l.toOuter = l.toOuter[1:]
	}
}

// drain writes the output of processes that no longer run.
func (l *link) drain(limit time.Duration) {
	for deadline := time.Now().Add(limit); l.readInner() && time.Now().Before(deadline); {
		if l.writeOuter(); len(l.toOuter) > 0 {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(l.outer), Events: unix.POLLOUT}}, int(lookInterval.Milliseconds()))
		}
	}
}

// What full-screen programs switch on, and how to switch it off: colours, a hidden cursor, the cursor
// keys' mode, reports of the mouse and the focus, bracketed paste, and kitty's keyboard protocol.
const (
	enterAlternate, leaveAlternate = "\x1b[?1049h", "\x1b[?1049l"
	resetScreen                    = "\x1b[0m\x1b[?25h\x1b[?1;1000;1002;1003;1004;1006;2004l\x1b[<u"
)

func (l *link) finish(killed bool) {
	if !killed {
		l.drain(patiently)
	} else if l.drain(briefly); l.raw.Load() && l.changedModes() {
		if l.alternate {
			l.toOuter = append(l.toOuter, leaveAlternate...)
		}
		l.toOuter = append(l.toOuter, resetScreen+"\r\n"...)
		l.drain(briefly)
	}
	l.release()
	l.close()
}

func (l *link) close() {
	l.hangUp()
	_, _, _ = l.slave.Close(), unix.Close(l.probe), unix.Close(l.outer)
}
