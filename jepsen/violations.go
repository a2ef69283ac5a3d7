package main

import (
	"fmt"
	"slices"
	"sync"
)

// A check is one way in which a run can fail.
type check string

const (
	checkLinearizable check = "linearizability"
	checkCertificate  check = "certificate" // an answer came without a majority's proof
	checkReplay       check = "replay"      // a repeated command got another decision
	checkTime         check = "time"        // the cluster's time diverged from real time
	checkStopped      check = "node-stopped"
	checkProgress     check = "progress"
	checkRoots        check = "roots"
	checkReceipts     check = "receipts"
	checkOverspend    check = "no-overspend"
	checkCancel       check = "nothing-after-cancel"
	checkWidening     check = "no-silent-widening"
	checkVerifier     check = "verifier"
	checkUpgrade      check = "upgrade"  // the rules version is not what it should be
	checkFork         check = "fork"     // one was reported without cause, or not handled as it must be
	checkElection     check = "election" // a minority has elected a leader
	checkPanic        check = "panic"
	checkFault        check = "fault"    // a fault did not fire, or did not heal
	checkHarness      check = "harness"  // the harness itself failed, in a soak
	checkCoverage     check = "coverage" // too little happened to prove anything

	checkCap       check = "cap"        // the provider's bill has passed the cap
	checkLedger    check = "ledger"     // the ledger differs from the bill in a way that it must not
	checkBudgetUse check = "budget-use" // without faults, too much of the budget is left unbilled
	checkBlocked   check = "blocked"    // something other than its cap stops a mission
)

type violation struct {
	check  check
	detail string
}

// violations keeps the first violation of each check.
type violations struct {
	abort func() // ends the run

	mu   sync.Mutex
	list []violation
}

func (f *violations) addf(c check, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.list, func(old violation) bool { return old.check == c }) {
		f.list = append(f.list, violation{c, fmt.Sprintf(format, args...)})
	}
}

// fatalf is for a violation after which the run cannot go on.
func (f *violations) fatalf(c check, format string, args ...any) {
	f.addf(c, format, args...)
	f.abort()
}

func (f *violations) all() []violation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.list)
}
