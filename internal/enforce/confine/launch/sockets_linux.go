package launch

import (
	"runtime"
	"syscall"
	"unsafe"
)

const (
	load, and, equals, atLeast, verdict = 0x20, 0x54, 0x15, 0x35, 0x06 // classic BPF
	number, arch, family, kind          = 0, 4, 16, 24                 // offsets in seccomp_data
	allow, refuse                       = 0x7fff0000, 0x00050000 | uint32(syscall.EACCES)

	kindMask, anyKind         = 0xf, 0          // the other bits are flags
	x32Calls, sysIOURingSetup = 0x40000000, 425 // both are other ways to open a socket
	prSetSeccomp, modeFilter  = 22, 2
)

// forbidSockets refuses, with seccomp, the sockets that Landlock would miss.
func forbidSockets(unix, tcp bool) error {
	native, known := native()
	if !known {
		return failed("filter sockets on "+runtime.GOARCH, syscall.ENOSYS)
	}
	filter := []syscall.SockFilter{
		{Code: load, K: arch},
		{Code: equals, K: native.audit, Jf: 3},
		{Code: load, K: number},
		{Code: atLeast, K: x32Calls, Jt: 1},
		{Code: equals, K: sysIOURingSetup, Jf: 1},
		{Code: verdict, K: refuse},
	}
	if unix {
		// A filter cannot see a socket's path. A socket of a datagram pair can send to
		// any path, and a raw pair is the same thing; other pairs still work.
		filter = appendRefusal(filter, native.socket, syscall.AF_UNIX, anyKind)
		filter = appendRefusal(filter, native.pair, syscall.AF_UNIX, syscall.SOCK_DGRAM)
		filter = appendRefusal(filter, native.pair, syscall.AF_UNIX, syscall.SOCK_RAW)
	}
	if tcp {
		// Landlock does not restrict Multipath TCP, which can connect to any TCP server.
		filter = appendRefusal(filter, native.socket, syscall.AF_INET, syscall.SOCK_STREAM)
		filter = appendRefusal(filter, native.socket, syscall.AF_INET6, syscall.SOCK_STREAM)
	}
	return installFilter(append(filter, answer(allow)))
}

func installFilter(filter program) error {
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetSeccomp, modeFilter, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return failed("seccomp", errno)
	}
	return nil
}

func appendRefusal(filter []syscall.SockFilter, call, ofFamily, ofKind uint32) []syscall.SockFilter {
	mask := uint32(kindMask)
	if ofKind == anyKind {
		mask = 0
	}
	return append(filter, []syscall.SockFilter{
		{Code: load, K: number},
		{Code: equals, K: call, Jf: 6},
		{Code: load, K: family},
		{Code: equals, K: ofFamily, Jf: 4},
		{Code: load, K: kind},
		{Code: and, K: mask},
		{Code: equals, K: ofKind, Jf: 1},
		{Code: verdict, K: refuse},
	}...)
}
