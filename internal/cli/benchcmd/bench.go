// Package benchcmd is "cainctl bench", which measures a cluster's throughput and latency.
package benchcmd

import (
	"context"
	"errors"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/load"
)

const (
	maxBenchCallers  = 4096
	maxBenchMissions = 100_000
)

type benchOptions struct {
	load.Plan
	missions                      int
	cycle                         bool
	principal, authority, planner string
}

// Command returns "cainctl bench".
func Command(a *app.App) *cobra.Command {
	var o benchOptions
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure how many decisions a cluster certifies, and how fast",
		Long: `Have concurrent callers request everyday shell commands, one after another, and
check each certificate. No command is run. The first refusal ends the run.

bench installs missions of its own, and cancels them afterwards. It needs the
keys of an agent (--as), a human, an authority and a planner. Every decision
stays in the journal and counts against the tenant's limits, so give it a
tenant of its own on a cluster that is in use.`,
		Example: `  cainctl bench
  cainctl bench --callers 256 --duration 1m --missions 1000
  cainctl bench --callers 1 --count 500 --cycle --json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case o.Callers < 1 || o.Callers > maxBenchCallers:
				return app.Usagef("--callers must be from 1 to %d", maxBenchCallers)
			case o.missions < 1 || o.missions > maxBenchMissions:
				return app.Usagef("--missions must be from 1 to %d", maxBenchMissions)
			case o.Duration <= 0 || cmd.Flags().Changed("count") && o.Count <= 0:
				return app.Usagef("--duration and --count must be above zero")
			case o.Count > 0 && !cmd.Flags().Changed("duration"):
				o.Duration = 0
			}
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Callers, "callers", 64, "the number of concurrent callers")
	flags.DurationVar(&o.Duration, "duration", 10*time.Second, "how long to run")
	flags.Int64Var(&o.Count, "count", 0, "stop after `N` operations instead")
	flags.IntVar(&o.missions, "missions", 1, "how many missions share the load")
	flags.BoolVar(&o.cycle, "cycle", false, "time admit, dispatch and outcome together, in place of invoke")
	flags.StringVar(&o.principal, "principal", "alice", "the principal of the missions")
	flags.StringVar(&o.authority, "authority", "authority", "who signs the missions")
	flags.StringVar(&o.planner, "planner", "planner", "who signs their plans")
	return cmd
}

func (o *benchOptions) fleet(a *app.App) (*load.Fleet, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, err
	}
	f := &load.Fleet{Tenant: profile.Tenant, AgentName: a.As("agent"), PrincipalName: o.principal}
	if f.Agent, err = a.ClientFor(f.AgentName); err != nil {
		return nil, err
	}
	if f.Principal, err = a.ClientFor(o.principal); err != nil {
		return nil, err
	}
	if f.Approver, err = a.Signer(o.principal); err != nil {
		return nil, err
	}
	if f.Authority, err = a.Signer(o.authority); err != nil {
		return nil, err
	}
	f.Planner, err = a.Signer(o.planner)
	return f, err
}

func (o *benchOptions) run(ctx context.Context, a *app.App) error {
	fleet, err := o.fleet(a)
	if err != nil {
		return err
	}
	name, operation := "invoke", fleet.Invoke
	if o.cycle {
		name, operation = "cycle", fleet.Cycle
	}
	live, release := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer release()
	if err := fleet.Install(live, o.missions); err != nil {
		return err
	}
	update, erase := a.Progress("measuring")
	o.Progress = func(done int64, elapsed time.Duration) {
		if o.Duration == 0 {
			update(done, o.Count)
		} else {
			update(min(elapsed, o.Duration).Milliseconds(), o.Duration.Milliseconds())
		}
	}
	result, err := load.Run(live, o.Plan, operation)
	erase()
	if live.Err() != nil {
		err = nil // report what was measured before the signal
	}
	release()
	if err := errors.Join(err, fleet.Cancel(ctx)); err != nil {
		return err
	}
	return printBench(a, name, o.Callers, result)
}

type benchResult struct {
	Operation string           `json:"operation"`
	Callers   int              `json:"callers"`
	Count     int64            `json:"count"`
	ElapsedMS int64            `json:"elapsed_ms"`
	PerSecond int64            `json:"per_second"`
	LatencyUS map[string]int64 `json:"latency_us"`
	Histogram []benchBar       `json:"histogram"`
}

type benchBar struct {
	BelowUS int64 `json:"below_us"`
	Count   int64 `json:"count"`
}

func printBench(a *app.App, operation string, callers int, r load.Result) error {
	out := benchResult{Operation: operation, Callers: callers, Count: r.Count(), ElapsedMS: r.Elapsed.Milliseconds(),
		PerSecond: int64(r.PerSecond()), LatencyUS: map[string]int64{}}
	for name, q := range map[string]float64{"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1} {
		out.LatencyUS[name] = r.Quantile(q).Microseconds()
	}
	var tallest int64
	for _, bar := range r.Bars() {
		out.Histogram, tallest = append(out.Histogram, benchBar{bar.Below.Microseconds(), bar.Count}), max(tallest, bar.Count)
	}
	ms := func(us int64) float64 { return float64(us) / 1000 }
	return a.Result(out, func() {
		const width = 40
		a.Printf("%s: %d a second (%d in %.1f s, callers: %d)\n", operation, out.PerSecond, out.Count, r.Elapsed.Seconds(), callers)
		l := out.LatencyUS
		a.Printf("latency: p50 %.1f ms, p90 %.1f ms, p99 %.1f ms, max %.1f ms\n\n", ms(l["p50"]), ms(l["p90"]), ms(l["p99"]), ms(l["max"]))
		for _, bar := range out.Histogram {
			a.Printf("< %8.2f ms %8d %s\n", ms(bar.BelowUS), bar.Count, strings.Repeat("█", int((bar.Count*width+tallest-1)/tallest)))
		}
	})
}
