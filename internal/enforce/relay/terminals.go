// Package relay gives an isolated command pseudo-terminals in place of the user's terminals, and
// copies between them. The command then holds nothing through which it could type into the user's
// shell, or read what is typed there.
//
// The user's terminal is left as it is until the command reads its own or changes its modes. So a
// pager in the same pipeline keeps the keyboard, and a job in the background is not stopped.
package relay

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Terminals are the terminals of one command. Their methods are for one goroutine.
type Terminals struct {
	// Streams are the command's: those that are not terminals are the originals.
	Streams [3]*os.File
	// Controlling stands in for this process's controlling terminal or, without one, for a terminal
	// that is a stream. It is nil if there is neither.
	Controlling *os.File

	// The first link is that of Controlling.
	links   []*link
	blocked chan struct{}
}

// Open makes a terminal with newTerminal for each one that the streams are on, and for /dev/tty.
func Open(streams [3]*os.File, newTerminal func() (master, slave *os.File, err error)) (*Terminals, error) {
	t := &Terminals{Streams: streams, blocked: make(chan struct{}, 1)}
	if err := t.open(newTerminal); err != nil {
		t.Close(false)
		return nil, fmt.Errorf("make a terminal for the command: %w", err)
	}
	return t, nil
}

func (t *Terminals) open(newTerminal func() (master, slave *os.File, err error)) error {
	add := func(outer int, controlling bool) (*link, error) {
		l, err := newLink(outer, controlling, newTerminal)
		if err == nil {
			l.blocked, t.links = t.blocked, append(t.links, l)
		}
		return l, err
	}
	var controlling *link
	if fd, err := unix.Open("/dev/tty", openFlags, 0); err == nil {
		if controlling, err = add(fd, true); err != nil {
			return err
		}
	}
	byDevice := map[uint64]*link{}
	var on [3]*link
	for i, stream := range t.Streams {
		if stream == nil || !term.IsTerminal(int(stream.Fd())) {
			continue
		}
		fd := int(stream.Fd())
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return err
		}
		device := uint64(stat.Rdev) //nolint:unconvert // its type differs between systems
		if on[i] = byDevice[device]; controlling != nil && isControlling(fd) {
			on[i] = controlling
		}
		if on[i] == nil {
			own, err := reopen(fd)
			if err != nil {
				return err
			}
			if on[i], err = add(own, false); err != nil {
				return err
			}
			byDevice[device] = on[i]
		}
		t.Streams[i] = on[i].slave
	}
	for _, l := range t.links {
		l.isStdin, l.interactive = l == on[0], l == on[0] && l == on[1]
		if err := l.copyModes(l == on[1]); err != nil {
			return err
		}
	}
	if len(t.links) > 0 {
		t.Controlling = t.links[0].slave
	}
	return nil
}

func isControlling(fd int) bool {
	_, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil
}

// Start begins to copy, or goes on after Stop. It must follow the command's start, because children inherit ignored signals.
func (t *Terminals) Start() {
	for _, l := range t.links {
		// If the terminal stopped this process alone, the command would run unsupervised.
		signal.Ignore(syscall.SIGTTOU, syscall.SIGTTIN)
		l.start()
	}
}

// Stop shows what the command has written so far, and gives the user's terminals back as they were.
func (t *Terminals) Stop() {
	for _, l := range t.links {
		l.stop()
		l.drain(briefly)
		l.release()
	}
	select {
	case <-t.blocked:
	default:
	}
}

// Close is Stop for good, once the command's processes are gone. killed says that they had no chance to tidy the screen.
func (t *Terminals) Close(killed bool) {
	for _, l := range t.links {
		l.stop()
		l.finish(killed)
	}
}

// Blocked has a value when the command needs the keyboard while this process is in the background.
func (t *Terminals) Blocked() <-chan struct{} { return t.blocked }

// HasKeyboard reports whether the keys of the controlling terminal, Ctrl-Z among them, go to the command alone.
func (t *Terminals) HasKeyboard() bool {
	return len(t.links) > 0 && t.links[0].controlling && t.links[0].raw.Load()
}

// Signal passes on a signal that terminals send, as the command's terminal would send it.
// It returns false for other signals, and if there is no terminal.
func (t *Terminals) Signal(sig syscall.Signal) bool {
	if len(t.links) == 0 {
		return false
	}
	switch l := t.links[0]; sig {
	case syscall.SIGWINCH:
		return l.withMaster(l.resize)
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP:
		return l.withMaster(func() error { return unix.IoctlSetInt(l.master, unix.TIOCSIG, int(sig)) })
	}
	return false
}

// Notices returns a writer for this process's own messages, whose lines start at the margin even while f is a raw terminal.
func Notices(f *os.File) io.Writer { return notices{f} }

type notices struct{ *os.File }

func (n notices) Write(text []byte) (int, error) {
	if modes, err := getModes(int(n.Fd())); err != nil || addsReturns(modes) {
		return n.File.Write(text)
	}
	if _, err := n.File.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))); err != nil {
		return 0, err
	}
	return len(text), nil
}
