package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/linearizability"
)

const checkTimeout = 5 * time.Minute

// runConfig configures one run.
type runConfig struct {
	kind     string // of workload
	logStore string // or "" for the nodes' default
	seed     uint64
	nodes    int
	duration time.Duration
	pace     pace
	faults   []fault // if empty, as many of all the faults as the duration allows
	bug      failpoint.Bug
	binary   string
	cainctl  string // built only for the gateway workload
	// oldBinary, if set, is the previous release. The run starts on it, and upgrades.
	oldBinary string
	out       string // gets a folder for the run
	verbose   io.Writer
	// viewsOnFailure saves and draws the history only if the run fails.
	viewsOnFailure bool
}

// A run is one cluster tested under one seed.
type run struct {
	runConfig
	dir        string
	log        *log.Logger
	violations *violations
	cluster    *cluster
	now        func() time.Duration // since the workload began
	workload   *workload
	history    linearizability.History
	// The gateway workload has these instead, and only the history's faults.
	gateways *gatewayWorkload
	spend    spendHistory

	forked     bool   // the harness has tried to cause a fork
	forkResult string // what came of that
}

// execute returns a run that has ended. An error means that the harness failed, and is not
// a violation; the run then has what had been found before.
func execute(ctx context.Context, s runConfig) (r *run, err error) {
	live, abort := context.WithCancel(ctx)
	defer abort()
	r = &run{runConfig: s, violations: &violations{abort: abort}, cluster: &cluster{}}
	if r.dir, err = os.MkdirTemp(s.out, fmt.Sprintf("seed-%d-nodes-%d-", s.seed, s.nodes)); err != nil {
		return r, err
	}
	file, err := os.Create(filepath.Join(r.dir, "harness.log"))
	if err != nil {
		return r, err
	}
	defer file.Close()
	r.log = log.New(io.MultiWriter(file, s.verbose), "", log.Ltime|log.Lmicroseconds)

	if s.kind == workloadGateway {
		r.pace = 0
	}
	r.cluster = &cluster{binary: s.binary, oldBinary: s.oldBinary, bug: s.bug, dir: filepath.Join(r.dir, "cluster"), logDir: r.dir,
		flags: nodeFlags(r.pace.snapshotEntries(s.seed)), violations: r.violations, logf: r.logf}
	if s.logStore != "" && s.oldBinary == "" { // the previous release has only segments, and no such flag
		r.cluster.flags = append(r.cluster.flags, "--log-store", s.logStore)
	}
	if s.kind == workloadGateway {
		r.cluster.flags = append(r.cluster.flags, gatewayNodeFlags...)
	}
	err = r.exercise(live)
	r.cluster.close()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return r, err
	}
	return r, r.conclude()
}

func (r *run) logf(format string, args ...any) { r.log.Printf(format, args...) }

// failOn ends the run if err is set, and reports whether the run has ended.
func (r *run) failOn(ctx context.Context, c check, err error) bool {
	if err != nil && ctx.Err() == nil {
		r.violations.fatalf(c, "%v", err)
	}
	return ctx.Err() != nil
}

func (r *run) exercise(ctx context.Context) (err error) {
	r.logf("seed %d, %d nodes, %v", r.seed, r.nodes, r.cluster.flags)
	if r.failOn(ctx, checkProgress, r.cluster.open(ctx, r.nodes)) {
		return nil
	}
	if r.kind == workloadGateway {
		r.exerciseGateways(ctx)
		return nil
	}
	if r.workload, err = newWorkload(r.cluster, r.seed, r.pace); err != nil {
		return err
	}
	r.now = r.workload.now
	r.workload.start(ctx)
	r.workload.failWithoutProgress(ctx)
	r.runNemesis(ctx)
	r.goOnUntil(ctx, r.workload.coverageGap)
	r.workload.stop()
	r.history.Operations = r.workload.operations
	r.addRaise()
	if ctx.Err() == nil {
		r.audit(ctx, r.workload.commands)
	}
	if ctx.Err() == nil && len(r.violations.all()) == 0 && slices.ContainsFunc(r.faults, isFork) {
		r.failOn(ctx, checkFork, r.fork(ctx))
	}
	return nil
}

// conclude makes the checks that need no cluster, and writes the report.
func (r *run) conclude() (err error) {
	for _, m := range r.cluster.all {
		err = errors.Join(err, auditLog(r.violations, m.log.Name(), r.forked))
	}
	if r.kind == workloadGateway {
		err = errors.Join(err, r.concludeGateways())
	} else {
		err = errors.Join(err, r.concludeHistory())
	}
	for _, f := range r.violations.all() {
		r.logf("FAILED %s: %s", f.check, f.detail)
	}
	if len(r.violations.all()) == 0 {
		err = errors.Join(err, os.RemoveAll(r.cluster.dir))
	}
	return err
}

func (r *run) concludeHistory() error {
	result, checkErr := r.history.Check(checkTimeout)
	if err := result.Err(); err != nil {
		r.violations.addf(checkLinearizable, "%v", err)
	}
	if r.viewsOnFailure && checkErr == nil && len(r.violations.all()) == 0 {
		return nil
	}
	return errors.Join(checkErr, writeFile(filepath.Join(r.dir, historyFile), r.history.Save), writeViews(r.dir, &r.history, result))
}
