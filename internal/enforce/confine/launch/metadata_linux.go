package launch

import (
	"syscall"
	"unsafe"
)

const (
	anyBits              = 0x45 // classic BPF
	firstArgument        = 16   // in seccomp_data; each takes 8 bytes, low half first
	notify               = 0x7fc00000
	notPermitted, absent = 0x00050000 | uint32(syscall.EPERM), 0x00050000 | uint32(syscall.ENOSYS)

	setModeFilter             = 1
	newListener, waitKillable = 1 << 3, 1 << 5
	noListener                = -1
)

// filterMetadata closes two gaps in Landlock with seccomp. It refuses to set another
// process's limits, by which a command could end its supervisor. And it hands changes of
// metadata to whoever holds the listener that it returns.
//
// A process can be under only one listener, and some containers have their own. If there
// can be none, it refuses the set-user-id bit everywhere.
func filterMetadata(listen bool) (listener int, err error) {
	calls, known := native()
	if !known {
		return noListener, nil
	}
	install := func(flags uintptr) (uintptr, syscall.Errno) {
		filter := metadataFilter(calls, flags != 0)
		program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		fd, _, errno := syscall.RawSyscall(uintptr(calls.seccomp), setModeFilter, flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	if listen {
		for _, flags := range []uintptr{newListener | waitKillable, newListener} { // the first needs Linux 5.19
			if fd, errno := install(flags); errno == 0 {
				return int(fd), nil
			}
		}
	}
	if _, errno := install(0); errno != 0 {
		return noListener, failed("seccomp", errno)
	}
	return noListener, nil
}

type program = []syscall.SockFilter

// when runs then, which must end in a verdict, if the loaded word equals value.
func when(value uint32, then ...syscall.SockFilter) program {
	return append(program{{Code: equals, K: value, Jf: uint8(len(then))}}, then...)
}

func answer(action uint32) syscall.SockFilter { return syscall.SockFilter{Code: verdict, K: action} }

func metadataFilter(calls nativeCalls, listening bool) program {
	own := append(commonRules(calls.prlimit), syscall.SockFilter{Code: atLeast, K: x32Calls, Jf: 1}, answer(absent))
	for number, call := range MetadataCalls() {
		if listening {
			own = append(own, when(number, answer(notify))...)
		} else if call.Change == Mode {
			own = append(own, when(number, program{
				{Code: load, K: firstArgument + 8*uint32(call.Values())},
				{Code: anyBits, K: syscall.S_ISUID, Jf: 1},
				answer(notPermitted), answer(allow),
			}...)...)
		}
	}
	i386 := commonRules(prlimitI386)
	for _, number := range metadataCallsI386 {
		i386 = append(i386, when(number, answer(notPermitted))...)
	}
	filter := append(program{{Code: load, K: arch}}, when(calls.audit, append(own, answer(allow))...)...)
	filter = append(filter, when(auditI386, append(i386, answer(allow))...)...)
	return append(filter, answer(refuse))
}

// commonRules leaves the call's number loaded.
func commonRules(prlimit uint32) program {
	const pid, newLimit = firstArgument, firstArgument + 2*8
	rules := append(program{{Code: load, K: number}}, when(prlimit, program{
		{Code: load, K: pid},
		{Code: equals, K: 0, Jt: 4},
		{Code: load, K: newLimit},
		{Code: equals, K: 0, Jf: 3},
		{Code: load, K: newLimit + 4},
		{Code: equals, K: 0, Jf: 1},
		answer(allow), answer(notPermitted),
	}...)...)
	for _, number := range absentCalls {
		rules = append(rules, when(number, answer(absent))...)
	}
	return rules
}

// sendListener tells the parent that the filter is in place, and passes it the listener, if any.
func sendListener(parent, listener int) error {
	var ready Message
	if listener != noListener {
		ready.FDs = []int{listener} // the kernel made it close-on-exec
	}
	return failed("sendmsg", ready.Send(parent))
}
