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
	checkTime         check = "time"        // the cluster's time left the real one
	checkStopped      check = "node-stopped"
	checkProgress     check = "progress"
	checkRoots        check = "roots"
	checkReceipts     check = "receipts"
	checkOverspend    check = "no-overspend"
	checkCancel       check = "nothing-after-cancel"
	checkWidening     check = "no-silent-widening"
	checkVerifier     check = "verifier"
	checkPanic        check = "panic"
	checkFault        check = "fault"    // one did not fire, or did not heal
	checkCoverage     check = "coverage" // too little happened to prove anything
)

type finding struct {
	check  check
	detail string
}

// findings keeps the first finding of each check.
type findings struct {
	abort func() // ends the run

	mu   sync.Mutex
	list []finding
}

func (f *findings) addf(c check, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.list, func(old finding) bool { return old.check == c }) {
		f.list = append(f.list, finding{c, fmt.Sprintf(format, args...)})
	}
}

// fatalf is for a finding after which the run cannot go on.
func (f *findings) fatalf(c check, format string, args ...any) {
	f.addf(c, format, args...)
	f.abort()
}

func (f *findings) all() []finding {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.list)
}
