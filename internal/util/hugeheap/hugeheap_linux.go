package hugeheap

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"unsafe"
)

const (
	// chunk is how much the runtime maps at a time, at a multiple of that size: see grow in runtime/mheap.go.
	// The heap starts at a random place in its first chunk.
	chunk = 4 << 20
	// large is a size that comes from the end of the heap, and not from a processor's cache of pages.
	large = 128 << 10
	// firstGCPercent puts off the first collection until the skipped part and the next chunk are used.
	firstGCPercent = 300
)

// servers are the commands that run for long. They would gain nothing, and in time touch the part that is skipped.
var servers = []string{"llm", "mcp"}

// advised is the address of the chunk that is to have huge pages.
var advised uintptr

// The kernel gives a huge page only where no page has been touched. So this skips the rest of the first chunk, by
// allocating it unused, and advises the second. Should the runtime come to allocate otherwise, only speed is lost.
func init() {
	if len(os.Args) > 1 && slices.Contains(servers, os.Args[1]) {
		return
	}
	usual := debug.SetGCPercent(firstGCPercent)
	skipped := allocate(chunk - end(allocate(large))%chunk + large)
	runtime.AddCleanup(&skipped[0], func(percent int) { debug.SetGCPercent(percent) }, usual)
	advised = end(skipped) &^ (chunk - 1)
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, advised, chunk, syscall.MADV_HUGEPAGE) // it fails on a kernel that has none
}

// allocate is not inlined, so that its result is on the heap.
//
//go:noinline
func allocate(size uintptr) []byte { return make([]byte, size) }

func end(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) + uintptr(len(b)) }
