package hugeheap

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"
	"unsafe"
)

// next is where the heap went on right after the package's own initialiser.
var next uintptr

func init() { next = uintptr(unsafe.Pointer(&allocate(large)[0])) }

func TestTheHeapGoesOnInTheAdvisedChunk(t *testing.T) {
	if next < advised || next > advised+chunk/4 {
		t.Fatalf("the chunk at %#x was advised, but the heap went on at %#x", advised, next)
	}
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no transparent huge pages")
	}
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(mappings), fmt.Sprintf("\n%x-%x ", advised, advised+chunk))
	_, rest, _ = strings.Cut(rest, "VmFlags:")
	if flags, _, _ := strings.Cut(rest, "\n"); !strings.Contains(flags, " hg") {
		t.Errorf("the chunk's flags are %q", flags)
	}
}

func TestTheFirstCollectionRestoresGOGC(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set")
	}
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		if metrics.Read(percent); percent[0].Value.Uint64() == 100 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("GOGC is still %d", percent[0].Value.Uint64())
		}
	}
}
