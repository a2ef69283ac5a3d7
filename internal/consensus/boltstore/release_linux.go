package boltstore

import "syscall"

// release unmaps a shared mapping's pages until they are next read. A failure only costs memory.
func release(address uintptr, length int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, uintptr(length), syscall.MADV_DONTNEED)
}
