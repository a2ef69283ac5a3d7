package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/internal/cli/load"
	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	warmUp = 500 * time.Millisecond
	// probeInterval is how often a new write is attempted after the leader is killed. The
	// attempts overlap, so that neither client's retry policy affects the result.
	probeInterval = 10 * time.Millisecond
)

// samples has each round's value of each metric.
type samples map[string][]float64

func (f samples) add(name string, value float64) { f[name] = append(f[name], value) }

func (f samples) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(f[name]))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// A trial is an operation at some number of callers. Each call counts as weight operations.
type trial struct {
	name      string
	callers   int
	operation load.Operation
	weight    float64
}

func (b *bench) runTrials(ctx context.Context, f samples, trials ...trial) error {
	for _, t := range trials {
		if _, err := load.Run(ctx, load.Plan{Callers: t.callers, Duration: warmUp}, t.operation); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		result, err := load.Run(ctx, load.Plan{Callers: t.callers, Duration: b.duration}, t.operation)
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		f.add(t.name+"/s", result.PerSecond()*t.weight)
		f.add(t.name+" p50", milliseconds(result.Quantile(0.5)))
	}
	return nil
}

// failover returns the time from killing a leader to the end of a write begun after that.
func failover(ctx context.Context, leader *server, write load.Operation) (gap time.Duration, err error) {
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	var first sync.Once
	var probes sync.WaitGroup
	killed := time.Now()
	leader.kill()
	for n := int64(0); ctx.Err() == nil; n++ {
		probes.Go(func() {
			if write(ctx, n) == nil {
				first.Do(func() { gap = time.Since(killed); stop() })
			}
		})
		time.Sleep(probeInterval)
	}
	if probes.Wait(); gap == 0 {
		return 0, errors.New("no write succeeded after the leader was killed")
	}
	return gap, nil
}

func (b *bench) measureCAIN(ctx context.Context, c cain, f samples) error {
	f.add("idle memory", c.memory(resident))
	if err := b.runTrials(ctx, f, trial{"1", 1, c.Invoke, 1}); err != nil {
		return err
	}
	if err := b.measureExec(ctx, c, f); err != nil {
		return err
	}
	before, invokes := bytesIn(c.data(0, "journal")), new(load.Histogram)
	counted := func(ctx context.Context, n int64) error { invokes.Add(0); return c.Invoke(ctx, n) }
	if err := b.runTrials(ctx, f, trial{"64", 64, counted, 1}, trial{"256", 256, counted, 1}); err != nil {
		return err
	}
	f.add("journal", (bytesIn(c.data(0, "journal"))-before)/float64(invokes.Count()))
	if err := b.runTrials(ctx, f, trial{"cycle", 256, c.Cycle, 1}); err != nil {
		return err
	}
	f.add("peak memory", c.memory(residentPeak))
	leader, _, err := c.leader(ctx)
	if err != nil {
		return err
	}
	gap, err := failover(ctx, c.servers[leader], c.Invoke)
	f.add("failover", milliseconds(gap))
	return err
}

func (b *bench) measureEtcd(ctx context.Context, e etcd, f samples) (err error) {
	f.add("idle memory", e.memory(resident))
	if err := b.runTrials(ctx, f, trial{"1", 1, e.txn, 1}, trial{"64", 64, e.txn, 1}, trial{"256", 256, e.txn, 1},
		trial{"budget", 64, e.spend, 1}, trial{"batch", 4, e.batch, batchSize}); err != nil {
		return err
	}
	f.add("peak memory", e.memory(residentPeak))
	if err := e.findLeader(ctx); err != nil {
		return err
	}
	if e.Client, err = e.etcdClient(slices.Delete(slices.Clone(e.profile.Endpoints), e.leader, e.leader+1)...); err != nil {
		return err
	}
	defer e.Close()
	if err := e.txn(ctx, 0); err != nil {
		return err
	}
	gap, err := failover(ctx, e.servers[e.leader], e.txn)
	f.add("failover", milliseconds(gap))
	return err
}

// rows pairs CAIN's metrics with etcd's. Those with a key go into ratios.json.
var rows = []struct{ label, cain, etcd, key string }{
	{"operations a second, 256 callers", "256/s", "256/s", "throughput_256"},
	{"the same on the segment store", "segments/s", "256/s", "throughput_256_segments"},
	{"operations a second, 64 callers", "64/s", "64/s", "throughput_64"},
	{"the same on one shared budget", "64/s", "budget/s", "shared_budget_64"},
	{"p50 of one caller, ms", "1 p50", "1 p50", "latency_1"},
	{"gap after killing the leader, ms", "failover", "failover", "failover"},
	{"p50 of 256 callers, ms", "256 p50", "256 p50", ""},
	{"receipts a second, etcd writing 64 a Txn", "256/s", "batch/s", ""},
	{"admit, dispatch and outcome cycles a second", "cycle/s", "", ""},
	{"cainctl exec -- true, ms", "exec", "", ""},
	{"a hook call that reads, ms", "PreToolUse", "", ""},
	{"the hook call that reports its outcome, ms", "PostToolUse", "", ""},
	{"an idle local cluster, % of one core", "idle", "", ""},
	{"largest node when idle, MiB", "idle memory", "idle memory", ""},
	{"largest node at its peak, MiB", "peak memory", "peak memory", ""},
	{"journal bytes an invoke", "journal", "", ""},
}

// compare runs the systems in turn, and reverses their order after each round.
func (b *bench) compare(ctx context.Context) error {
	ours, theirs := samples{}, samples{}
	systems := []func() error{
		func() error {
			return b.withCAIN(ctx, b.nodes, func(c cain) error { return b.measureCAIN(ctx, c, ours) })
		},
		func() error {
			return b.withEtcd(ctx, b.nodes, func(e etcd) error { return b.measureEtcd(ctx, e, theirs) })
		},
		func() error {
			return b.withCAIN(ctx, b.nodes, func(c cain) error {
				return b.runTrials(ctx, ours, trial{"segments", 256, c.Invoke, 1})
			}, "--log-store", clusterdir.StoreSegments)
		},
		func() error { return b.measureLocal(ctx, ours) },
	}
	for round := range b.rounds {
		for _, measure := range systems {
			if err := measure(); err != nil {
				return err
			}
		}
		slices.Reverse(systems)
		fmt.Printf("round %d of %d: at 256 callers, CAIN %.0f and etcd %.0f a second\n", round+1, b.rounds, ours["256/s"][round], theirs["256/s"][round])
	}
	fmt.Printf("\n%-46s %9s %9s %7s\n", fmt.Sprintf("%d nodes, medians of %d rounds", b.nodes, b.rounds), "CAIN", "etcd", "ratio")
	ratios := map[string]float64{}
	for _, row := range rows {
		fmt.Printf("%-46s %9.2f", row.label, ours.median(row.cain))
		if row.etcd != "" {
			ratio := ours.median(row.cain) / theirs.median(row.etcd)
			if fmt.Printf(" %9.2f %6.2f×", theirs.median(row.etcd), ratio); row.key != "" {
				ratios[row.key] = ratio
			}
		}
		fmt.Println()
	}
	stops := slices.Sorted(slices.Values(ours["stop"]))
	fmt.Printf("%-46s %9.2f\n", fmt.Sprintf("cancel to a command's end, p99 of %d, ms", len(stops)), stops[(len(stops)*99+99)/100-1])
	text, err := json.MarshalIndent(ratios, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.out, "ratios.json"), append(text, '\n'), 0o644)
}
