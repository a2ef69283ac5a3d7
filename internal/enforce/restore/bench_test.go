package restore

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

// BenchmarkScan times what a runner does before and after an action that edits one file, in a
// repository of 50,000 files with as many in node_modules. It reports the medians, and their
// ratios to that of "git status --ignored", which takes turns with them.
func BenchmarkScan(b *testing.B) {
	s := newScratch(b)
	for i := range 100_000 {
		path := fmt.Sprintf("%s/%s/p%d/d%d/file%d.js", s.dir, []string{"src", "node_modules"}[i/50_000], i/1000, i/50, i)
		if i%50 == 0 {
			s.check(os.MkdirAll(filepath.Dir(path), 0o755))
		}
		s.check(os.WriteFile(path, fmt.Appendf(nil, "export const n = %d\n", i), 0o644))
	}
	s.sh("git init -q; git config gc.auto 0; echo node_modules > .gitignore; git -c core.bigFileThreshold=1 add -A; git commit -qm all; echo new > untracked")
	samples := map[string][]time.Duration{}
	timed := func(name string, do func()) {
		start, used := time.Now(), processorTime()
		do()
		samples[name] = append(samples[name], time.Since(start))
		samples[name+"-cpu"] = append(samples[name+"-cpu"], processorTime()-used)
	}
	// "cainctl hook install" saves a point that belongs to no action.
	timed("install", func() {
		w := s.open()
		scan, err := w.Scan(b.Context())
		s.check(err)
		_, err = w.Save(b.Context(), scan)
		s.check(err)
	})
	for b.Loop() {
		var id string
		timed("git", func() { s.check(exec.Command("git", "-C", s.dir, "status", "--ignored").Run()) })
		timed("before", func() { id = s.begin() })
		s.check(os.WriteFile(s.dir+"/src/p0/d0/file0.js", []byte(id), 0o644))
		timed("after", func() {
			_, err := Finish(b.Context(), s.store, id)
			s.check(err)
		})
	}
	b.ReportMetric(samples["before"][0].Seconds()/samples["git"][0].Seconds(), "first/git")
	median := func(name string) float64 {
		slices.Sort(samples[name])
		return samples[name][len(samples[name])/2].Seconds() * 1000
	}
	for name := range samples {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("before")/median("git"), "before/git")
	b.ReportMetric(median("after")/median("git"), "after/git")
}

// processorTime includes that of the children which have ended. A busy machine disturbs it less than the clock.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
	}
	return total
}
