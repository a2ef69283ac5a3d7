package launch

import (
	"syscall"
	"unsafe"
)

const (
	capabilityVersion3 = 0x20080522
	// KeptCapabilities are CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and
	// NET_BIND_SERVICE: what a build that runs as root relies on.
	KeptCapabilities = capChown | 1<<1 | 1<<3 | 1<<4 | 1<<5 | 1<<6 | 1<<7 | 1<<10
	capChown         = 1 << 0
	// ownerCapabilities are CHOWN, DAC_OVERRIDE and FOWNER.
	ownerCapabilities = capChown | 1<<1 | 1<<3
)

// dropBoundingSet needs CAP_SETPCAP.
func dropBoundingSet(kept uint32) error {
	for capability := uintptr(0); ; capability++ {
		if kept>>capability&1 != 0 {
			continue
		}
		if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capability, 0); errno == syscall.EINVAL {
			return nil // past the last one
		} else if errno != 0 {
			return failed("prctl", errno)
		}
	}
}

// dropCapabilities removes the capabilities with which root could bypass Landlock, such
// as loading a module or reading another process's environment. Under
// no_new_privs, running a program does not bring them back.
func dropCapabilities(kept uint32) error {
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var sets [2][3]uint32 // effective, permitted and inheritable; low bits, then high
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return failed("capget", errno)
	}
	sets = [2][3]uint32{{sets[0][0] & kept, sets[0][1] & kept, sets[0][2] & kept}}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return failed("capset", errno)
	}
	return nil
}
