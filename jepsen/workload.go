package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/linearizability"
	"github.com/cain42/cain/quorum"
)

const (
	// Each lane runs one mission after another, and its writers race on it.
	writersPerLane = 5
	readInterval   = 10 * time.Millisecond
	// progressDecisions is how many decisions show progress, beyond the one that each writer may have had before.
	progressDecisions = 90
)

// A workload is the clients of a run, and all that they have seen.
type workload struct {
	cluster    *cluster
	violations *violations
	began      time.Time
	pace       pace
	signers    map[string]contract.Signer
	// preparers sign commands, by the signer's name. Any client can send them.
	preparers map[string]*client.Client

	stopping       atomic.Bool
	clients        sync.WaitGroup
	acknowledged   atomic.Int64
	replays        atomic.Int64
	lateDispatches atomic.Int64
	refusedCharges atomic.Int64
	latest         atomic.Pointer[quorum.Receipt]

	mu         sync.Mutex
	random     *rand.Rand
	active     []*missionRun  // by lane
	shared     *client.Client // of the newest mission
	missions   int
	operations []linearizability.Operation
	successes  map[linearizability.Kind]int
	commands   []sent
}

func newWorkload(c *cluster, seed uint64, p pace) (*workload, error) {
	w := &workload{cluster: c, violations: c.violations, random: rand.New(rand.NewPCG(seed, 1)),
		pace: p, active: make([]*missionRun, p.lanes()), successes: map[linearizability.Kind]int{},
		signers: map[string]contract.Signer{}, preparers: map[string]*client.Client{}}
	for _, name := range []string{"authority", "planner", "alice", "executor", "agent"} {
		signer, err := c.profile.Signer(name, nil)
		if err != nil {
			return nil, err
		}
		w.signers[name], w.preparers[name] = signer, w.newClient(signer, c.endpoints)
	}
	return w, nil
}

func (w *workload) newClient(signer contract.Signer, endpoints []string) *client.Client {
	config := w.cluster.profile.Config(signer)
	config.Endpoints, config.AttemptTimeout, config.Timeout = endpoints, requestTimeout+requestTimeout/5, 2*requestTimeout
	config.StateFile = "" // each worker starts at a node of its own
	return must(client.New(config))
}

// must is for what fails only by a mistake in the harness.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *workload) now() time.Duration { return time.Since(w.began) }

func (w *workload) start(ctx context.Context) {
	w.began = time.Now()
	count := 0
	run := func(work func(*worker)) {
		k := &worker{workload: w, ctx: ctx, id: count, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
		count++
		w.clients.Go(func() { work(k) })
	}
	w.mu.Lock() // for w.random
	defer w.mu.Unlock()
	lanes := len(w.active)
	for i := range lanes * writersPerLane {
		run(func(k *worker) { k.write(i % lanes) })
	}
	for _, endpoint := range w.cluster.endpoints {
		run(func(k *worker) { k.readFrom(endpoint) })
	}
	run((*worker).replay)
	run((*worker).chargeEgress)
}

// stop lets each client finish its operation.
func (w *workload) stop() {
	w.stopping.Store(true)
	w.clients.Wait()
}

// expectProgress returns a condition that is true after more decisions than can have been made before the call.
func (w *workload) expectProgress() func() bool {
	target := w.acknowledged.Load() + int64(len(w.active)*writersPerLane+progressDecisions)
	return func() bool { return w.acknowledged.Load() >= target }
}

func (w *workload) awaitProgress(ctx context.Context) error {
	return await(ctx, "the cluster to decide commands", w.expectProgress())
}

// failWithoutProgress ends the run unless the cluster decides commands, and reports whether the run has ended.
func (w *workload) failWithoutProgress(ctx context.Context) bool {
	if err := w.awaitProgress(ctx); err != nil && ctx.Err() == nil {
		w.violations.fatalf(checkProgress, "%v", err)
	}
	return ctx.Err() != nil
}

// currentMission returns a lane's mission, which is a new one if the last is over.
func (w *workload) currentMission(lane int) *missionRun {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.active[lane] == nil || w.active[lane].over() {
		w.missions++
		w.active[lane] = newMissionRun(w, fmt.Sprintf("m%05d", w.missions), 80+w.random.IntN(120))
		if w.pace == 0 || lane == 0 || w.shared == nil { // with a pace, one batch has commands of several missions
			w.shared = w.shuffledClient(w.random, w.cluster.endpoints)
		}
		w.active[lane].shared = w.shared
	}
	return w.active[lane]
}

// A worker is one client, which has one operation open at a time.
type worker struct {
	*workload
	ctx    context.Context
	id     int
	random *rand.Rand
	client *client.Client
}

func (k *worker) working() bool { return !k.stopping.Load() && k.ctx.Err() == nil }

// shuffledClient returns a client that starts at a random node, since a client soon
// switches to the leader.
func (w *workload) shuffledClient(random *rand.Rand, endpoints []string) *client.Client {
	endpoints = slices.Clone(endpoints)
	random.Shuffle(len(endpoints), func(i, j int) { endpoints[i], endpoints[j] = endpoints[j], endpoints[i] })
	return w.newClient(w.signers["alice"], endpoints)
}

func (k *worker) connect(endpoints []string) { k.client = k.shuffledClient(k.random, endpoints) }

func (k *worker) write(lane int) {
	for k.working() {
		r := k.currentMission(lane)
		// The writers that share a client have their commands sent in batches.
		if k.client = r.shared; k.random.IntN(2*len(k.active)) == 0 {
			k.connect(k.cluster.endpoints)
		}
		for k.awaitTurn(0) && !r.over() {
			if op := r.nextOp(k.random); op.Kind == linearizability.Read {
				k.read(r)
			} else {
				k.command(r, op)
			}
		}
		k.client.Close()
	}
}

func (k *worker) readFrom(endpoint string) {
	k.connect([]string{endpoint})
	defer k.client.Close()
	for k.awaitTurn(readInterval) {
		k.read(k.currentMission(k.random.IntN(len(k.active))))
	}
}
