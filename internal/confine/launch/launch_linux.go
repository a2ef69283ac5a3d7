// Package launch is the short-lived process between cainctl and a confined
// command. Landlock binds only whoever asks for it, so the program runs itself
// again under the name Name, enters the rulesets, and becomes the command.
//
// Restricting one thread of cainctl and forking from it would be quicker, but
// the command could then trace that thread and read the key.
//
// The package imports next to nothing, so that its init runs before the others.
package launch

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// Name is the launcher's argv[0]. There follow a list of inherited descriptors,
// the program's path, and its argv. The first descriptor takes the reason for a
// failure, and the others are rulesets.
const Name = "cain-confine"

const (
	prSetNoNewPrivs         = 38
	sysLandlockRestrictSelf = 446
	capabilityVersion3      = 0x20080522
	// kept are CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and
	// NET_BIND_SERVICE: what a build that runs as root relies on.
	kept = 1<<0 | 1<<1 | 1<<3 | 1<<4 | 1<<5 | 1<<6 | 1<<7 | 1<<10
)

// Initialisers run on the main thread, which is the one that must be restricted.
func init() {
	if len(os.Args) < 4 || os.Args[0] != Name {
		return
	}
	var fds []int
	for field := range strings.SplitSeq(os.Args[1], ",") {
		fd, err := strconv.Atoi(field)
		if err != nil {
			os.Exit(125)
		}
		syscall.CloseOnExec(fd)
		fds = append(fds, fd)
	}
	_, _ = syscall.Write(fds[0], []byte(become(fds[1:], os.Args[2], os.Args[3:]).Error()))
	os.Exit(125)
}

// become returns only if it fails.
func become(rulesets []int, path string, argv []string) error {
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0, 0, 0, 0); errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	if err := shedCapabilities(); err != nil {
		return err
	}
	for _, fd := range rulesets {
		if _, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, uintptr(fd), 0, 0); errno != 0 {
			return os.NewSyscallError("landlock_restrict_self", errno)
		}
	}
	return syscall.Exec(path, argv, os.Environ())
}

// shedCapabilities takes from root the powers that reach around Landlock, such
// as loading a module or reading another process's environment. Under
// no_new_privs, running a program does not bring them back.
func shedCapabilities() error {
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var have [2]struct{ effective, permitted, inheritable uint32 }
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&have)), 0); errno != 0 {
		return os.NewSyscallError("capget", errno)
	}
	keep := [2][3]uint32{{have[0].effective & kept, have[0].permitted & kept, have[0].inheritable & kept}}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&keep)), 0); errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}
