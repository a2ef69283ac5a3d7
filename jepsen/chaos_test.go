package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/linearizability"
)

func TestAShortRunPassesAndItsHistoryIsCheckedAgain(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	o := options{sizes: []int{3}, runs: 1,
		runConfig: runConfig{seed: 3, faults: must(parseFaults("kill-leader, partition, pause")), out: t.TempDir(), verbose: t.Output()}}
	if err := o.run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	dir := must(filepath.Glob(filepath.Join(o.out, "seed-3-*")))[0]
	for name, want := range map[string]string{"history.html": "kill-leader", "latency.svg": "partition", "n3.log": "started", "harness.log": "pause"} {
		if !bytes.Contains(must(os.ReadFile(filepath.Join(dir, name))), []byte(want)) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	if err := recheck(&out, dir); err != nil {
		t.Error(err)
	}

	path := filepath.Join(dir, historyFile)
	h := must(linearizability.Load(bytes.NewReader(must(os.ReadFile(path)))))
	read := slices.IndexFunc(h.Operations, func(o linearizability.Operation) bool { return o.View.Used > 0 })
	h.Operations[read].View.Used = -1
	if err := writeFile(path, h.Save); err != nil {
		t.Fatal(err)
	}
	if err := recheck(&out, path); err == nil || !strings.Contains(err.Error(), "not linearizable") {
		t.Errorf("with a read changed: %v", err)
	}
}

func TestAReleaseBuildHasNoCrashPointsOrPlantedBugs(t *testing.T) {
	t.Parallel()
	const module = "github.com/cain42/cain/"
	files := string(must(exec.Command("go", "list", "-f", "{{.GoFiles}}", module+"cmd/cainnode", module+"cmd/cainctl", module+"internal/failpoint").Output()))
	if strings.Contains(files, "_on.go") || strings.Contains(files, "planted") || strings.Count(files, "_off.go") != 3 {
		t.Errorf("it is built from %s", files)
	}
}

func TestASeedFixesTheScheduleWhichReachesEveryFault(t *testing.T) {
	t.Parallel()
	generate := func(seed uint64) (primaries []string, seeds []uint64) {
		s := newSchedule(seed, faults)
		for range len(faults) + 1 {
			next := s.next()
			primaries = append(primaries, next[0].name)
			for i, f := range next {
				if seeds = append(seeds, f.seed); i > 0 && f.class == classExclusive && next[0].class != classBenign {
					t.Errorf("%s runs with %s", f.name, next[0].name)
				}
			}
		}
		return primaries, seeds
	}
	primaries, seeds := generate(1)
	again, sameSeeds := generate(1)
	other, _ := generate(2)
	if !slices.Equal(primaries, again) || !slices.Equal(seeds, sameSeeds) || slices.Equal(primaries, other) {
		t.Errorf("seed 1 gives %v and %v, and seed 2 %v", primaries, again, other)
	}
	if primaries[0] != "snapshot" || !slices.Equal(slices.Sorted(slices.Values(primaries[1:])), slices.Sorted(slices.Values(faultNames(faults)))) {
		t.Errorf("the steps' primary faults are %v", primaries)
	}
}

func TestFaultListsIgnoreCaseSpacingAndDuplicates(t *testing.T) {
	t.Parallel()
	if got := faultNames(must(parseFaults(" Pause, clock pause,"))); !slices.Equal(got, []string{"pause", "clock"}) {
		t.Errorf("got %v", got)
	}
	if got := faultNames(must(parseFaults("fork,damage,bit-flip"))); !slices.Equal(got, append([]string{"fork"}, faultNames(damageFaults)...)) {
		t.Errorf("got %v", got)
	}
	if _, err := parseFaults("pauze"); err == nil || !strings.Contains(err.Error(), "pause") {
		t.Errorf("got %v", err)
	}
}

func TestAnUpgradeGoesBackAndEndsWithEveryNodeUpgraded(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		size := 3 + 2*int(seed%2)
		names := faultNames(planUpgrade(seed, size))
		upgraded := 0
		for _, name := range names[:len(names)-1] {
			upgraded += map[string]int{"roll-forward": 1, "roll-back": -1}[name]
		}
		if upgraded != size || !slices.Contains(names, "roll-back") || slices.Index(names, raiseName) != len(names)-1 {
			t.Errorf("seed %d, %d nodes: %v", seed, size, names)
		}
	}
}
