// Package launch is the short-lived process between cainctl and a confined command.
// Landlock restricts only the thread that calls it, so the program runs itself again
// with Variable set, applies the rulesets, and execs the command.
//
// Restricting one thread of cainctl and forking from it would be quicker, but
// the command could then trace that thread and read the key.
//
// The same program is also process 1 of an isolated command's namespaces: see Init.
//
// The package imports neither os nor strings, so that its init runs well before
// the others, which would add 5 ms to each command.
package launch

import (
	"strconv"
	"syscall"
)

// Variable lists inherited descriptors, each with a comma after it: the first is a socket that
// receives Ready or the reason for a failure, and the others are rulesets. The options
// below may be among them. The launcher's arguments are the program's path, and then its argv.
const Variable = "CAIN_LAUNCH"

// These ask that the command be unable to open a Unix socket, or a TCP socket.
const (
	NoSockets = "nosockets"
	NoTCP     = "notcp"
)

// NoListener says that the parent cannot answer the command's changes of metadata.
const NoListener = "nolistener"

// Isolated says that the parent is init, which gets a Message, and only on failure. AnyOwner then
// lets root keep its capabilities over other users' files.
const (
	Isolated = "isolated"
	AnyOwner = "anyowner"
)

// Ready is the message that carries the seccomp listener, if there is one. A failure can still follow it.
const Ready = "\x00"

const (
	prSetNoNewPrivs         = 38
	sysLandlockRestrictSelf = 446
	exitFailed              = 125
)

// Initialisers run on the main thread, which is the one that must be restricted.
func init() {
	list, launching := syscall.Getenv(Variable)
	if !launching {
		return
	}
	_ = syscall.Unsetenv(Variable) // it cannot fail
	if list == Init {
		runInit()
		syscall.Exit(exitFailed)
	}
	var fds []int
	asked := map[string]bool{}
	for _, field := range fields(list, ',') {
		if field == NoSockets || field == NoTCP || field == NoListener || field == Isolated || field == AnyOwner {
			asked[field] = true
			continue
		}
		fd, err := strconv.Atoi(field)
		if err != nil {
			syscall.Exit(exitFailed)
		}
		syscall.CloseOnExec(fd)
		fds = append(fds, fd)
	}
	if asked[Isolated] {
		execIsolated(fds[0], fds[1:], asked)
	} else {
		_, _ = syscall.Write(fds[0], []byte(restrictAndExec(fds[0], fds[1:], asked).Error()))
	}
	syscall.Exit(exitFailed)
}

// restrictAndExec returns only if it fails.
func restrictAndExec(report int, rulesets []int, asked map[string]bool) error {
	args, err := arguments()
	if err != nil {
		return err
	}
	if err := forbidNewPrivileges(); err != nil {
		return err
	}
	listener, err := filterMetadata(!asked[NoListener])
	if err != nil {
		return err
	}
	if err := sendListener(report, listener); err != nil {
		return err
	}
	kept := uint32(KeptCapabilities)
	if listener == noListener {
		kept &^= capChown // nothing else would keep it to the scope
	}
	if err := dropCapabilities(kept); err != nil {
		return err
	}
	if err := restrict(rulesets, asked); err != nil {
		return err
	}
	return syscall.Exec(args[0], args[1:], syscall.Environ())
}

func forbidNewPrivileges() error {
	_, err := result(syscall.RawSyscall6(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0, 0, 0, 0))
	return failed("prctl", err)
}

// restrict applies the filter for sockets, if it is asked for, and the rulesets.
func restrict(rulesets []int, asked map[string]bool) error {
	if asked[NoSockets] || asked[NoTCP] {
		if err := forbidSockets(asked[NoSockets], asked[NoTCP]); err != nil {
			return err
		}
	}
	for _, fd := range rulesets {
		if _, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, uintptr(fd), 0, 0); errno != 0 {
			return failed("landlock_restrict_self", errno)
		}
	}
	return nil
}

func arguments() ([]string, error) {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	var text []byte
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		if n, err = syscall.Read(fd, chunk); n == 0 {
			return fields(string(text), 0), nil
		}
		text = append(text, chunk[:max(n, 0)]...)
	}
	return nil, failed("read the arguments", err)
}

// fields returns the pieces of text that end in terminator.
func fields(text string, terminator byte) (pieces []string) {
	for start, i := 0, 0; i < len(text); i++ {
		if text[i] == terminator {
			pieces, start = append(pieces, text[start:i]), i+1
		}
	}
	return pieces
}
