package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cain42/cain/internal/cli/load"
)

const (
	fullLoad           = 256 // callers
	actionsPerInterval = 100_000
	loadDuration       = 5 * time.Minute
	idleDuration       = 20 * time.Second
)

// measureLong measures what may change with time and size: idle cost, a long run, and many missions.
func (b *bench) measureLong(ctx context.Context) error {
	if err := b.withCAIN(ctx, b.nodes, func(c cain) error { return c.longRun(ctx) }); err != nil {
		return err
	}
	f := samples{}
	for range 3 {
		for _, count := range []int{1000, 10_000} {
			if err := b.withCAIN(ctx, b.nodes, func(c cain) error {
				if err := c.Install(ctx, count-1); err != nil {
					return err
				}
				result, err := load.Run(ctx, load.Plan{Callers: fullLoad, Count: actionsPerInterval}, c.Invoke)
				f.add(fmt.Sprint(count), result.PerSecond())
				fmt.Printf("%d live missions: %.0f a second, peak %.0f MiB\n", count, result.PerSecond(), c.memory(residentPeak))
				return err
			}); err != nil {
				return err
			}
		}
	}
	fmt.Printf("10,000 missions against 1,000, by medians: %.2f×\n", f.median("10000")/f.median("1000"))
	return nil
}

func (c cain) longRun(ctx context.Context) error {
	idle, err := percentOfCore(idleDuration, c.pids()...)
	if err != nil {
		return err
	}
	fmt.Printf("idle: %.1f%% of a core for all nodes, largest node %.0f MiB\n", idle, c.memory(resident))
	leader, before, err := c.leader(ctx)
	if err != nil {
		return err
	}
	follower := (leader + 1) % len(c.nodes)
	fmt.Printf("%9s %9s %11s %13s %11s\n", "actions", "a second", "memory MiB", "snapshot MiB", "restart ms")
	var loaded time.Duration
	for done := actionsPerInterval; loaded < loadDuration || done <= 10*actionsPerInterval; done += actionsPerInterval {
		result, err := load.Run(ctx, load.Plan{Callers: fullLoad, Count: actionsPerInterval}, c.Invoke)
		if err != nil {
			return err
		}
		loaded += result.Elapsed
		fmt.Printf("%9d %9.0f %11.0f %13.1f", done, result.PerSecond(), c.memory(resident), bytesIn(c.data(leader, "snapshots"))/(1<<20))
		if done == actionsPerInterval || done%(5*actionsPerInterval) == 0 {
			took, err := c.restart(ctx, follower)
			if err != nil {
				return err
			}
			fmt.Printf(" %11.0f", milliseconds(took))
		}
		fmt.Println()
	}
	_, after, err := c.leader(ctx)
	fmt.Printf("%v at full load: %d elections, peak %.0f MiB\n", loaded.Round(time.Second), after.Term-before.Term, c.memory(residentPeak))
	return err
}

// restart returns how long a killed node takes to be ready again.
func (c cain) restart(ctx context.Context, node int) (time.Duration, error) {
	c.servers[node].kill()
	began := time.Now()
	if err := c.servers[node].start(); err != nil {
		return 0, err
	}
	err := retry(ctx, func() error {
		if !c.Principal.Status(ctx)[node].Status.Ready {
			return errors.New("the node is not ready again")
		}
		return nil
	})
	return time.Since(began), err
}
