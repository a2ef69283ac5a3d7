// Package keyboard reads single keys from a terminal, without Enter.
//
// It turns off only line editing and echo. Raw mode would also stop Ctrl-C
// from sending its signal, and line feeds from returning the cursor.
package keyboard

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// quietTime is longer than the gap within a double press, or between the repeats of a held key.
	quietTime = 250 * time.Millisecond
	// checkInterval is how soon the end of a context is noticed.
	checkInterval = 100 * time.Millisecond
	escape        = 0x1b
)

// A Keyboard is a terminal that delivers each key at once. It reads only while
// a method runs, so a prompt for a passphrase can use the terminal in between.
type Keyboard struct {
	fd    int
	saved *unix.Termios
}

// Open changes the terminal's mode until Close.
func Open(terminal *os.File) (*Keyboard, error) {
	fd := int(terminal.Fd())
	saved, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	modes := *saved
	modes.Lflag &^= unix.ICANON | unix.ECHO
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	return &Keyboard{fd, saved}, unix.IoctlSetTermios(fd, setModes, &modes)
}

// EndLinesAt keeps line editing, and makes key end a line as Enter does, until restore is called.
func EndLinesAt(terminal *os.File, key byte) (restore func(), err error) {
	fd := int(terminal.Fd())
	saved, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	modes := *saved
	modes.Cc[unix.VEOL] = key
	return func() { _ = unix.IoctlSetTermios(fd, setModes, saved) }, unix.IoctlSetTermios(fd, setModes, &modes)
}

// Close restores the mode. Keys that were not read are dropped, and so do not reach the shell.
func (k *Keyboard) Close() error { return unix.IoctlSetTermios(k.fd, flushAndSetModes, k.saved) }

// Discard drops what was typed, until the typing has paused.
func (k *Keyboard) Discard(ctx context.Context) error {
	for {
		if typed, err := k.read(ctx, quietTime); len(typed) == 0 {
			return err
		}
	}
}

// Key waits up to limit for a key, and returns it in lower case, or 0. Several bytes at once
// are pasted text or an escape sequence, and give 0: the up arrow ends in "A".
func (k *Keyboard) Key(ctx context.Context, limit time.Duration) (byte, error) {
	typed, err := k.read(ctx, limit)
	switch typed = bytes.TrimRight(typed, "\r\n"); {
	case len(typed) == 0:
		return 0, err
	case len(typed) > 1 || typed[0] == escape:
		return 0, k.Discard(ctx)
	}
	return bytes.ToLower(typed)[0], nil
}

// read uses select, since poll does not work on the terminals of macOS.
func (k *Keyboard) read(ctx context.Context, limit time.Duration) ([]byte, error) {
	for end := time.Now().Add(limit); ctx.Err() == nil && time.Now().Before(end); {
		var readable unix.FdSet
		readable.Set(k.fd)
		timeout := unix.NsecToTimeval(int64(max(0, min(time.Until(end), checkInterval))))
		ready, err := unix.Select(k.fd+1, &readable, nil, nil, &timeout)
		if errors.Is(err, unix.EINTR) || err == nil && ready == 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		typed := make([]byte, 256)
		n, err := unix.Read(k.fd, typed)
		if err != nil {
			return nil, err
		} else if n == 0 {
			return nil, io.EOF
		}
		return typed[:n], nil
	}
	return nil, ctx.Err()
}
