// Package launch is the short-lived process between cainctl and a confined command.
// Landlock restricts only the thread that calls it, so the program runs itself again
// with Variable set, waits for an Order, applies its rulesets, and execs the command.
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

// Variable lists inherited descriptors and the options below, each with a comma after it. The first is a socket
// to the parent. The launcher sends a Message on it when it is ready, with the seccomp listener if there is one,
// and a Message with one word, the reason, if it fails.
const Variable = "CAIN_LAUNCH"

// NoListener says that the parent cannot answer the command's changes of metadata.
const NoListener = "nolistener"

// Isolated says that the parent is init, which sends no Order, and gets a Message only on failure. The other
// descriptors are then the rulesets, and the launcher's arguments are the program's path and its argv. AnyOwner
// lets root keep its capabilities over other users' files, and NoSockets is as in Order.
const (
	Isolated  = "isolated"
	AnyOwner  = "anyowner"
	NoSockets = "nosockets"
)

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
		if field == NoSockets || field == NoListener || field == Isolated || field == AnyOwner {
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
		_ = Message{Words: []string{awaitAndExec(fds[0], !asked[NoListener]).Error()}}.Send(fds[0])
	}
	syscall.Exit(exitFailed)
}

// awaitAndExec returns only if it fails.
func awaitAndExec(parent int, listen bool) error {
	if err := forbidNewPrivileges(); err != nil {
		return err
	}
	listener, err := filterMetadata(listen)
	if err != nil {
		return err
	}
	if err := sendListener(parent, listener); err != nil {
		return err
	}
	order, err := receiveOrder(parent)
	if err != nil {
		return err
	}
	if order.Dir != "" {
		if err := syscall.Chdir(order.Dir); err != nil {
			return err
		}
	}
	kept := uint32(KeptCapabilities)
	if listener == noListener {
		kept &^= capChown // nothing else would keep it to the scope
	}
	if err := dropCapabilities(kept); err != nil {
		return err
	}
	if err := restrict(order.Rulesets, order.NoSockets, order.NoTCP); err != nil {
		return err
	}
	return syscall.Exec(order.Program, order.Argv, order.Env)
}

func forbidNewPrivileges() error {
	_, err := result(syscall.RawSyscall6(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0, 0, 0, 0))
	return failed("prctl", err)
}

// restrict applies the filter for sockets, if it is asked for, and the rulesets.
func restrict(rulesets []int, noSockets, noTCP bool) error {
	if noSockets || noTCP {
		if err := forbidSockets(noSockets, noTCP); err != nil {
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
