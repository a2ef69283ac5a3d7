package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cain42/cain/internal/failpoint"
)

// lostDecisions are the checks that show that a damaged node has undone decisions or stopped a sound node.
var lostDecisions = []check{checkLinearizable, checkReplay, checkReceipts, checkRoots, checkFork, checkStopped}

// A plantedBug pairs a bug with the faults that trigger it, and the checks
// of which one must catch it. Any other failure proves nothing.
type plantedBug struct {
	bug      failpoint.Bug
	faults   string
	duration time.Duration
	checks   []check
}

var plantedGatewayBugs = []plantedBug{
	{"", "kill-gateway", 0, nil},
	{failpoint.FreeHangUp, "kill-gateway", 0, []check{checkLedger}},
	{failpoint.SmallHold, "kill-gateway", 0, []check{checkLedger, checkCap}},
}

var plantedBugs = []plantedBug{
	{"", "kill-all,power-cut,clock,delay", 0, nil}, // the controls: this build passes with no bug on
	{"", "voter-flip,lost-tail-election,older-copy-election", 0, nil},
	{failpoint.StaleRead, "partition", 0, []check{checkLinearizable}},
	{failpoint.SkippedCAS, "delay", 0, []check{checkLinearizable}},
	{failpoint.ForgottenNonce, "kill-all", 4 * time.Second, []check{checkReplay, checkReceipts, checkRoots}},
	{failpoint.DispatchAfterCancel, "delay", 0, []check{checkCancel, checkLinearizable}},
	{failpoint.EarlyAck, "delay", 0, []check{checkCertificate}},
	{failpoint.UnsyncedLog, "kill-all", 4 * time.Second, []check{checkReceipts, checkReplay, checkRoots}},
	{failpoint.OwnClock, "clock", time.Minute, []check{checkRoots, checkTime}},
	{failpoint.UncheckedSnapshotMeta, "voter-flip", time.Minute, []check{checkElection}},
	// About half of the lost tails fail a checksum first. The run ends as soon as the bug shows.
	{failpoint.TrustedDisk, "lost-tail-election", 3 * time.Minute, lostDecisions},
	{failpoint.IgnoredPeerMarks, "older-copy-election", time.Minute, lostDecisions},
}

// catchPlanted runs each planted bug of the workload, and fails unless all are caught. If s has faults, it runs only the bugs that need no others.
func catchPlanted(ctx context.Context, out io.Writer, s runConfig) error {
	var missed []failpoint.Bug
	allowed, ran := faultNames(s.faults), false
	bugs := plantedBugs
	if s.kind == workloadGateway {
		bugs = plantedGatewayBugs
	}
	for _, p := range bugs {
		s.bug, s.faults, s.duration = p.bug, must(parseFaults(p.faults)), p.duration
		if len(allowed) > 0 && slices.ContainsFunc(s.faults, func(f fault) bool { return !slices.Contains(allowed, f.name) }) {
			continue
		}
		ran = true
		r, err := execute(ctx, s)
		if err != nil {
			return err
		}
		found := r.violations.all()
		switch caught := slices.ContainsFunc(found, func(f violation) bool { return slices.Contains(p.checks, f.check) }); {
		case p.bug == "" && len(found) > 0:
			printViolations(out, found)
			return fmt.Errorf("the run with no bug failed; see %s", r.dir)
		case p.bug == "":
			fmt.Fprintf(out, "no bug: passed %s\n", p.faults)
		case caught:
			fmt.Fprintf(out, "%s: caught after %d faults\n", p.bug, len(r.history.Faults))
		default:
			fmt.Fprintf(out, "%s: MISSED by %v; see %s\n", p.bug, p.checks, r.dir)
			missed = append(missed, p.bug)
		}
		printViolations(out, found)
	}
	if !ran {
		return fmt.Errorf("no planted bug is triggered by %v alone", allowed)
	}
	if len(missed) > 0 {
		return fmt.Errorf("the harness missed %v", missed)
	}
	return nil
}
