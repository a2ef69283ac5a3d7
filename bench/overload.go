package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/client"
)

const (
	cancelTarget    = 250 * time.Millisecond // at p99
	memoryTargetMiB = 400
	cancelPause     = 20 * time.Millisecond
)

// A sender makes one request of a load, and says how it ended.
type sender struct {
	kind string
	send func(context.Context) (result string)
}

// measureOverload times one tenant's cancellations under a load from others.
func (b *bench) measureOverload(ctx context.Context, name string) error {
	prepare := map[string]func(cain, context.Context) ([]sender, error){"commands": cain.costlyCommands, "bodies": cain.largeBodies}[name]
	if prepare == nil {
		return fmt.Errorf("there is no load %q; use commands or bodies", name)
	}
	return b.withCAIN(ctx, b.nodes, func(c cain) error {
		senders, err := prepare(c, ctx)
		if err != nil {
			return err
		}
		_, before, err := c.leader(ctx)
		if err != nil {
			return err
		}
		stop := startSending(ctx, senders)
		times, err := c.timeCancellations(ctx, b.duration)
		results := stop()
		if err != nil {
			return err
		}
		fmt.Printf("%s, for %v:\n", name, b.duration)
		for _, result := range slices.Sorted(maps.Keys(results)) {
			fmt.Printf("%8d  %s\n", results[result], result)
		}
		slices.Sort(times)
		p99 := times[(len(times)*99+99)/100-1]
		fmt.Printf("%d cancellations: p50 %.1f ms, p99 %.1f ms, longest %.1f ms\n", len(times), milliseconds(times[len(times)/2]), milliseconds(p99), milliseconds(times[len(times)-1]))
		for i, s := range c.servers {
			fmt.Printf("%s: peak %.0f MiB\n", c.nodes[i].ID, s.memory(residentPeak))
		}
		_, after, err := c.leader(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("leader %s, after %d elections\n", after.ID, after.Term-before.Term)
		switch {
		case c.memory(residentPeak) > memoryTargetMiB:
			return fmt.Errorf("the target is %d MiB", memoryTargetMiB)
		case name == "commands" && p99 > cancelTarget: // callers with no key have no rate limit, and can delay others
			return fmt.Errorf("the target is %v at p99", cancelTarget)
		}
		return nil
	})
}

// startSending repeats each sender's request until stop, which counts how they ended.
func startSending(ctx context.Context, senders []sender) (stop func() map[string]int) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		results = map[string]int{}
	)
	for _, s := range senders {
		running.Go(func() {
			for result := s.send(ctx); ctx.Err() == nil; result = s.send(ctx) {
				mu.Lock()
				results[s.kind+": "+result]++
				mu.Unlock()
			}
		})
	}
	return func() map[string]int {
		cancel()
		running.Wait()
		return results
	}
}

// timeCancellations installs and cancels missions, through each node in turn.
func (c cain) timeCancellations(ctx context.Context, duration time.Duration) (times []time.Duration, err error) {
	var principals []*client.Client
	for i := range c.nodes {
		config := c.profile.Config(c.Approver)
		config.Endpoints = config.Endpoints[i : i+1]
		principal, err := client.New(config)
		if err != nil {
			return nil, err
		}
		defer principal.Close()
		principals = append(principals, principal)
	}
	for end := time.Now().Add(duration); len(times) == 0 || time.Now().Before(end); time.Sleep(cancelPause) {
		mission := fmt.Sprint("quiet-", len(times))
		err := c.InstallIn(ctx, mission, "file:/app")
		began := time.Now()
		if err == nil {
			_, err = principals[len(times)%len(principals)].Cancel(ctx, c.PrincipalName, mission, "stop")
		}
		if err != nil {
			return nil, errors.Join(errors.New("the quiet tenant was refused"), err)
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}
