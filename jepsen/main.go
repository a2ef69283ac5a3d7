// Jepsen runs clusters of real cainnode processes through faults, and checks
// that they keep CAIN's guarantees. docs/reference/guarantees.md describes it.
//
//	go run ./jepsen -seed 7 -duration 20s -nodes 5 -faults pause,partition
//	go run ./jepsen -workload gateway
//	go run ./jepsen -planted
//	go run ./jepsen -soak -pace 200ms -duration 1m
//	go run ./jepsen -check jepsen/out/seed-7-nodes-5-123
//
// A seed fixes the faults and the clients' choices, but not the timing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/previous"
)

type options struct {
	runConfig
	sizes         []int
	runs          int
	planted, race bool
	soak          bool
	plan          soakPlan
	check         string
}

func main() {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer release()
	if err := parseFlags().run(ctx, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

func parseFlags() *options {
	o := &options{sizes: []int{3}, runConfig: runConfig{seed: rand.Uint64N(1_000_000), verbose: os.Stdout}}
	flag.Func("seed", "the first run's `number` (default: a new one)", func(text string) (err error) {
		o.seed, err = strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		return err
	})
	flag.DurationVar(&o.duration, "duration", 20*time.Second, "how long each run keeps injecting faults")
	flag.Func("nodes", "the cluster's `size`: 3, 5, or 3,5 for each in turn (default 3)", func(text string) (err error) {
		o.sizes, err = parseSizes(text)
		return err
	})
	flag.Func("faults", "a `list` of faults that must each fire, or all, or damage: "+strings.Join(faultNames(knownFaults), ", "), func(text string) (err error) {
		o.faults, err = parseFaults(text)
		return err
	})
	flag.Func("log-store", "the nodes' Raft log `store`: bolt (the default) or segments; it leaves out the upgrade, which starts on segments, unless -faults has it", func(text string) error {
		o.logStore = text
		return clusterdir.Tuning{LogStore: text}.Validate()
	})
	flag.Func("workload", "the clients' `kind`: missions (the default), or gateway for model calls through 'cainctl llm'", func(text string) error {
		if o.kind = strings.ToLower(strings.TrimSpace(text)); o.kind != workloadMissions && o.kind != workloadGateway {
			return errors.New("choose missions or gateway")
		}
		return nil
	})
	flag.IntVar(&o.runs, "runs", 1, "how many seeds to run, counting up")
	flag.StringVar(&o.out, "out", filepath.Join("jepsen", "out"), "the `folder` for reports")
	flag.BoolVar(&o.race, "race", false, "build the nodes and gateways with the race detector")
	flag.BoolVar(&o.planted, "planted", false, "show that each planted bug is caught")
	flag.StringVar(&o.check, "check", "", "check a saved `history` again, and run nothing")
	flag.DurationVar((*time.Duration)(&o.pace), "pace", 0, "have more clients begin an operation each, together, at this `interval`, which takes less processor time")
	flag.BoolVar(&o.soak, "soak", false, "make runs of every size, store and workload, and upgrades, until they reach the totals; keep only the reports of failures")
	flag.IntVar(&o.plan.faults, "total-faults", 10_000, "how many faults a soak must reach")
	flag.IntVar(&o.plan.operations, "total-operations", 3_000_000, "how many operations a soak must reach")
	flag.IntVar(&o.plan.parallel, "parallel", runtime.NumCPU()+1, "how many runs a soak makes at a time")
	flag.Parse()
	flag.Visit(func(f *flag.Flag) {
		if o.soak && slices.Contains([]string{"nodes", "faults", "log-store", "workload", "runs", "planted"}, f.Name) {
			fmt.Fprintf(os.Stderr, "jepsen: -soak chooses its own runs, so it does not take -%s\n", f.Name)
			os.Exit(2)
		}
	})
	if flag.NArg() > 0 || o.runs < 1 || o.plan.parallel < 1 || o.duration < 0 || o.pace < 0 {
		fmt.Fprintln(os.Stderr, "jepsen: it takes only flags, at least one run, and no negative duration")
		os.Exit(2)
	}
	return o
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parseSizes(text string) (sizes []int, err error) {
	for _, word := range splitList(text) {
		size, _ := strconv.Atoi(word)
		if size != 3 && size != 5 {
			return nil, errors.New("a cluster has 3 or 5 nodes")
		}
		sizes = append(sizes, size)
	}
	if len(sizes) == 0 {
		return nil, errors.New("it is empty")
	}
	return sizes, nil
}

func (o *options) run(ctx context.Context, out io.Writer) error {
	if o.check != "" {
		return recheck(out, o.check)
	}
	chosen, err := faultsFor(o.kind, o.faults)
	if err != nil {
		return err
	}
	o.faults = chosen
	dir, err := os.MkdirTemp("", "cain-chaos-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	o.binary, o.nodes = filepath.Join(dir, "cainnode"), o.sizes[0]
	if err := errors.Join(os.MkdirAll(o.out, 0o755), o.build(ctx, o.binary)); err != nil {
		return err
	}
	if o.kind == workloadGateway || o.soak {
		o.cainctl = filepath.Join(dir, "cainctl")
		if err := o.build(ctx, o.cainctl); err != nil {
			return err
		}
	}
	if o.planted || o.runs > 1 {
		o.verbose = io.Discard
	}
	if o.planted {
		fmt.Fprintf(out, "seed %d, %d nodes\n", o.seed, o.nodes)
		return catchPlanted(ctx, out, o.runConfig)
	}
	if err := o.buildPrevious(ctx, out, dir); err != nil {
		return err
	}
	if o.soak {
		s := &soak{soakPlan: o.plan, base: o.runConfig, execute: execute, out: out}
		return s.run(ctx, dir)
	}
	return o.runSeeds(ctx, out)
}

// buildPrevious sets oldBinary if the runs are to upgrade. Without the git history they go on
// without an upgrade, unless it was asked for by name, or they are a soak.
func (o *options) buildPrevious(ctx context.Context, out io.Writer, dir string) error {
	named := slices.ContainsFunc(o.faults, isUpgrade)
	all := len(o.faults) == 0 && o.logStore == "" || named && len(o.faults) >= len(allFaults)
	if !all && !named {
		return nil
	}
	if err := previous.Available(ctx); err != nil && all && !o.soak {
		fmt.Fprintln(out, "leaving out the fault upgrade:", err)
		return nil
	}
	source := filepath.Join(dir, "previous")
	if err := previous.Extract(ctx, source); err != nil {
		return err
	}
	o.oldBinary = filepath.Join(dir, "cainnode-previous")
	return previous.Build(ctx, source, "-tags", "chaos", "-o", o.oldBinary, "./cmd/cainnode")
}

// build builds the program that path is named after.
func (o *options) build(ctx context.Context, path string) error {
	program := filepath.Base(path)
	tags := "chaos"
	if o.planted {
		tags += ",planted"
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-tags", tags, "-race="+strconv.FormatBool(o.race), "-o", path, "github.com/cain42/cain/cmd/"+program)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s, which takes a clone of CAIN as the working directory: %w\n%s", program, err, output)
	}
	return nil
}

func (o *options) runSeeds(ctx context.Context, out io.Writer) error {
	var total tally
	for i := range o.runs {
		s := o.runConfig
		s.seed, s.nodes = o.seed+uint64(i), o.sizes[i%len(o.sizes)]
		r, err := execute(ctx, s)
		if err != nil {
			return err
		}
		var one tally
		one.add(r)
		total.add(r)
		var summary fmt.Stringer = &one
		if s.kind == workloadGateway {
			summary = &r.spend
		}
		fmt.Fprintf(out, "seed %d, %d nodes: %s: %s\n", s.seed, s.nodes, one.verdict(), summary)
		if printViolations(out, r.violations.all()); o.runs == 1 || one.failed > 0 {
			fmt.Fprintln(out, "  report:", r.dir)
		}
	}
	if o.runs > 1 && o.kind != workloadGateway {
		fmt.Fprintf(out, "%d runs: %s\n  reports: %s\n", total.runs, &total, o.out)
	}
	fmt.Fprintf(out, "  faults: %s\n", total.byFault())
	if total.failed > 0 {
		return fmt.Errorf("%d of %d runs failed", total.failed, total.runs)
	}
	return nil
}

func printViolations(out io.Writer, list []violation) {
	for _, f := range list {
		fmt.Fprintf(out, "  %s: %s\n", f.check, f.detail)
	}
}
