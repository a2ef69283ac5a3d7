package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

// inNewProcess runs the calling test again in a process of its own, whose heap is new, and reports whether this is that process.
func inNewProcess(t *testing.T) bool {
	t.Helper()
	const variable = "CAIN_TEST_NEW_PROCESS"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1", "GOGC=", "GOMEMLIMIT=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return false
}

// hugeMappings returns the address ranges that may have huge pages, and how many of their bytes are resident.
func hugeMappings(t *testing.T) (ranges [][2]uintptr, resident int) {
	t.Helper()
	text, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	var start, end uintptr
	var kB int
	for line := range strings.Lines(string(text)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"):
			_, err = fmt.Sscanf(fields[0], "%x-%x", &start, &end)
		case fields[0] == "Rss:":
			_, err = fmt.Sscan(fields[1], &kB)
		case fields[0] == "VmFlags:" && slices.Contains(fields, "hg"):
			ranges, resident = append(ranges, [2]uintptr{start, end}), resident+kB<<10
		}
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
	}
	return ranges, resident
}

func TestTheHeapGrowsIntoHugePagesThatCostNothingUntilThen(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip("this kernel has no transparent huge pages")
	}
	if !inNewProcess(t) {
		return
	}
	useHugePages()
	ranges, resident := hugeMappings(t)
	if resident > hugeHeapBytes/8 {
		t.Errorf("%d bytes are resident before they are used", resident)
	}
	blocks, inside := make([][]byte, maxGarbageBytes>>20), 0
	for i := range blocks {
		blocks[i] = make([]byte, 1<<20)
		address := uintptr(unsafe.Pointer(&blocks[i][0]))
		if slices.ContainsFunc(ranges, func(r [2]uintptr) bool { return r[0] <= address && address < r[1] }) {
			inside++
		}
	}
	runtime.KeepAlive(blocks)
	if inside < len(blocks)*9/10 {
		t.Errorf("only %d of %d blocks may have huge pages", inside, len(blocks))
	}
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.NumGC == stats.NumForcedGC {
		t.Error("the garbage collector was left off")
	}
}
