package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/linearizability"
)

const historyFile = "history.jsonl"

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func writeViews(dir string, h *linearizability.History, result linearizability.Result) error {
	return errors.Join(
		writeFile(filepath.Join(dir, "history.html"), func(w io.Writer) error { return h.WriteHTML(w, result) }),
		writeFile(filepath.Join(dir, "latency.svg"), func(w io.Writer) error { return plotLatency(w, h) }),
	)
}

// recheck checks a saved history, given as its file or its run's folder, and draws it again.
func recheck(out io.Writer, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if text, err := os.ReadFile(filepath.Join(path, spendFile)); err == nil {
			return recheckSpend(out, text)
		}
		path = filepath.Join(path, historyFile)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	h, err := linearizability.Load(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(h.Operations) == 0 {
		return fmt.Errorf("%s has no operations", path)
	}
	result, err := h.Check(checkTimeout)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := errors.Join(result.Err(), writeViews(filepath.Dir(path), h, result)); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d operations are linearizable\n", len(h.Operations))
	return nil
}

// A tally adds up runs.
type tally struct {
	runs, failed                            int
	operations, answered, open, unavailable int
	replays                                 int64
	installs, trims                         int
	faults                                  map[string]int
	loaded                                  time.Duration
}

func (t *tally) add(r *run) {
	if t.runs++; len(r.violations.all()) > 0 {
		t.failed++
	}
	if t.faults == nil {
		t.faults = map[string]int{}
	}
	for _, f := range r.history.Faults {
		t.faults[f.Name]++
	}
	if r.forkResult != "" {
		t.faults[fmt.Sprintf("%s (%s)", forkFault.name, r.forkResult)]++
	}
	var end time.Duration
	for _, o := range r.history.Operations {
		if !sentByClient(&o) {
			continue
		}
		t.operations++
		end = max(end, o.Return)
		switch o.Code {
		case linearizability.Unknown:
			t.open++
		case linearizability.Unavailable:
			t.unavailable++
		default:
			t.answered++
		}
	}
	for _, c := range r.spend.Calls {
		if c.Ending == broken && c.Arrivals == 0 { // it may have met only a dead gateway
			continue
		}
		t.operations++
		switch end = max(end, c.Ended); c.Ending {
		case broken, hungUp:
			t.open++
		case unavailable:
			t.unavailable++
		default:
			t.answered++
		}
	}
	if t.loaded += end; r.workload != nil {
		t.replays += r.workload.replays.Load()
	}
	for _, m := range r.cluster.all {
		t.installs, t.trims = t.installs+m.count(control.Received), t.trims+m.count(control.Trimmed)
	}
}

func (t *tally) faultCount() (total int) {
	for _, count := range t.faults {
		total += count
	}
	return total
}

func (t *tally) damageCount() (total int) {
	for _, f := range damageFaults {
		total += t.faults[f.name]
	}
	return total
}

func (t *tally) verdict() string {
	if t.failed > 0 {
		return "FAILED"
	}
	return "passed"
}

func (t *tally) String() string {
	return fmt.Sprintf("%v under load, %d faults (%d of damage), %d operations (%d answered, %d unknown, %d unavailable), %d replays, %d log trims, %d snapshot installs",
		t.loaded.Round(time.Second), t.faultCount(), t.damageCount(), t.operations, t.answered, t.open, t.unavailable, t.replays, t.trims, t.installs)
}

func (t *tally) byFault() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		parts = append(parts, fmt.Sprint(name, " ", t.faults[name]))
	}
	return strings.Join(parts, ", ")
}
