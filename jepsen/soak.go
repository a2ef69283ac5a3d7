package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/util/watch"
)

// maxFailedRuns ends a soak whose runs keep failing, and so might never reach its totals.
const maxFailedRuns = 25

// A configuration is one kind of run in a soak. All but the gateway's have every fault, damage included.
type configuration struct {
	kind     string
	nodes    int
	logStore string // or "" to start on the previous release, and upgrade
}

func (c configuration) String() string {
	return fmt.Sprintf("%s, %d nodes, %s", c.kind, c.nodes, cmp.Or(c.logStore, upgradeFault.name))
}

// rotation is the configurations of a soak's runs, in turn. The cheaper ones come more often.
var rotation = func() []configuration {
	const bolt, segments = clusterdir.StoreBolt, clusterdir.StoreSegments
	missions := []configuration{
		{workloadMissions, 3, bolt}, {workloadMissions, 5, segments}, {workloadMissions, 3, ""},
		{workloadMissions, 3, segments}, {workloadMissions, 5, bolt}, {workloadMissions, 3, bolt},
	}
	return slices.Concat(
		missions, []configuration{{workloadGateway, 3, bolt}, {workloadMissions, 5, ""}}, missions,
		missions, []configuration{{workloadGateway, 5, segments}, {workloadMissions, 5, ""}}, missions)
}()

// A soakPlan says how far a soak goes.
type soakPlan struct{ faults, operations, parallel int }

// A soak makes runs of every configuration, several at a time, until they add up to its plan.
type soak struct {
	soakPlan
	base    runConfig // its seed is the first run's, and its out gets the folders of failed runs
	execute func(context.Context, runConfig) (*run, error)
	out     io.Writer
	began   time.Time

	mu       sync.Mutex
	started  int
	total    tally
	byConfig map[string]*tally
}

// run works in scratch, and prints the totals however it ends.
func (s *soak) run(ctx context.Context, scratch string) error {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	s.began, s.byConfig = time.Now(), map[string]*tally{}
	var runners sync.WaitGroup
	for i := range s.parallel {
		runners.Go(func() {
			watch.Sleep(ctx, time.Duration(i)*s.base.duration/time.Duration(4*s.parallel)) // so that they do not all start and end together
			for number, more := s.next(); more && ctx.Err() == nil; number, more = s.next() {
				s.runOne(ctx, number, scratch)
			}
		})
	}
	runners.Wait()
	s.printTotals()
	if s.total.failed > 0 {
		return fmt.Errorf("%d of %d runs failed; their folders are in %s", s.total.failed, s.total.runs, s.base.out)
	}
	return context.Cause(ctx)
}

// next returns the number of a run to start, if another is needed.
func (s *soak) next() (number int, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reached := s.total.faultCount() >= s.faults && s.total.operations >= s.operations && s.started >= len(rotation)
	if reached || s.total.failed >= maxFailedRuns {
		return 0, false
	}
	s.started++
	return s.started - 1, true
}

func (s *soak) runOne(ctx context.Context, number int, scratch string) {
	c, config := rotation[number%len(rotation)], s.base
	config.seed += uint64(number)
	config.kind, config.nodes, config.logStore = c.kind, c.nodes, c.logStore
	config.out, config.verbose, config.viewsOnFailure = scratch, io.Discard, true
	if config.faults = must(faultsFor(c.kind, nil)); c.logStore != "" {
		config.oldBinary = ""
	}
	r, err := s.execute(ctx, config)
	if r.dir != "" {
		defer os.RemoveAll(r.dir)
	}
	if ctx.Err() != nil && len(r.violations.all()) == 0 {
		return // it was not checked, so it does not count
	} else if err != nil && ctx.Err() == nil {
		r.violations.addf(checkHarness, "%v", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byConfig[c.String()] == nil {
		s.byConfig[c.String()] = &tally{}
	}
	var one tally
	for _, t := range []*tally{&one, &s.total, s.byConfig[c.String()]} {
		t.add(r)
	}
	fmt.Fprintf(s.out, "%v: seed %d, %s: %s, %d faults and %d operations; %d and %d so far\n", time.Since(s.began).Round(time.Second),
		config.seed, c, one.verdict(), one.faultCount(), one.operations, s.total.faultCount(), s.total.operations)
	if printViolations(s.out, r.violations.all()); one.failed > 0 && r.dir != "" {
		kept := filepath.Join(s.base.out, filepath.Base(r.dir))
		if err := os.CopyFS(kept, os.DirFS(r.dir)); err != nil {
			fmt.Fprintln(s.out, "  the report is incomplete:", err)
		}
		fmt.Fprintln(s.out, "  report:", kept)
	}
}

func (s *soak) printTotals() {
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nconfiguration\truns\tfailed\tfaults\tof damage\toperations")
	row := func(name string, t *tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", name, t.runs, t.failed, t.faultCount(), t.damageCount(), t.operations)
	}
	for _, name := range slices.Sorted(maps.Keys(s.byConfig)) {
		row(name, s.byConfig[name])
	}
	row("all", &s.total)
	table.Flush()
	fmt.Fprintf(s.out, "\nfaults: %s\nin %v, from seed %d: %s\n", cmp.Or(strings.TrimSpace(s.total.byFault()), "none"), time.Since(s.began).Round(time.Second), s.base.seed, &s.total)
}
