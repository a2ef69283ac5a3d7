package launch

import (
	"runtime"
	"syscall"
	"unsafe"
)

// forbidUnixSockets stands in, with seccomp, for what Landlock can do only from
// ABI 9. A filter cannot see a socket's path, so it refuses them all. Socket
// pairs still work.
func forbidUnixSockets() error {
	const (
		load, equals, atLeast, verdict = 0x20, 0x15, 0x35, 0x06 // classic BPF
		number, arch, firstArgument    = 0, 4, 16               // offsets in seccomp_data
		allow, refuse                  = 0x7fff0000, 0x00050000 | uint32(syscall.EACCES)

		x32Calls, sysIOURingSetup = 0x40000000, 425 // both are other ways to a socket
		prSetSeccomp, modeFilter  = 22, 2
	)
	native, known := map[string]struct{ audit, socket uint32 }{"amd64": {0xc000003e, 41}, "arm64": {0xc00000b7, 198}}[runtime.GOARCH]
	if !known {
		return failed("hide the ssh-agent on "+runtime.GOARCH, syscall.ENOSYS)
	}
	filter := []syscall.SockFilter{
		{Code: load, K: arch},
		{Code: equals, K: native.audit, Jf: 6},
		{Code: load, K: number},
		{Code: atLeast, K: x32Calls, Jt: 4},
		{Code: equals, K: sysIOURingSetup, Jt: 3},
		{Code: equals, K: native.socket, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: equals, K: syscall.AF_UNIX, Jf: 1},
		{Code: verdict, K: refuse},
		{Code: verdict, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetSeccomp, modeFilter, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return failed("seccomp", errno)
	}
	return nil
}
