package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cain42/cain/linearizability"
)

// soakOf makes a soak whose runs have one fault and two operations each, and end as end says.
func soakOf(t *testing.T, plan soakPlan, end func(*run) error) (s *soak, printed *strings.Builder) {
	printed = &strings.Builder{}
	return &soak{soakPlan: plan, base: runConfig{out: t.TempDir(), oldBinary: "previous"}, out: printed,
		execute: func(_ context.Context, config runConfig) (*run, error) {
			r := &run{runConfig: config, violations: &violations{}, cluster: &cluster{}, dir: filepath.Join(config.out, strconv.FormatUint(config.seed, 10)),
				history: linearizability.History{Faults: []linearizability.Fault{{Name: "pause"}}, Operations: make([]linearizability.Operation, 2)}}
			if (config.oldBinary == "") == (config.logStore == "") {
				t.Errorf("seed %d has the store %q and the old program %q", config.seed, config.logStore, config.oldBinary)
			}
			return r, errors.Join(os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "n1.log"), nil, 0o600), end(r))
		}}, printed
}

func TestASoakGoesOnAfterFailuresAndKeepsOnlyTheirFolders(t *testing.T) {
	s, printed := soakOf(t, soakPlan{faults: 40, operations: 100, parallel: 3}, func(r *run) error {
		switch r.seed {
		case 3:
			r.violations.addf(checkRoots, "they differ")
		case 7:
			return errors.New("no free ports")
		}
		return nil
	})
	scratch := t.TempDir()
	if err := s.run(t.Context(), scratch); err == nil || s.total.failed != 2 || s.total.operations < 100 || len(s.byConfig) != 8 {
		t.Errorf("%v, after:\n%s", err, printed)
	}
	kept := must(filepath.Glob(filepath.Join(s.base.out, "*", "n1.log")))
	if left := must(os.ReadDir(scratch)); len(kept) != 2 || filepath.Base(filepath.Dir(kept[0])) != "3" || len(left) > 0 {
		t.Errorf("it kept %v, and left %v", kept, left)
	}
}

func TestAnInterruptedSoakPrintsTheTotalsOfTheRunsThatEnded(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s, printed := soakOf(t, soakPlan{faults: 100, parallel: 1}, func(r *run) error {
		if r.seed == 5 {
			interrupt()
		}
		return ctx.Err()
	})
	if err := s.run(ctx, t.TempDir()); err == nil || s.total.failed > 0 || !strings.Contains(printed.String(), "faults: pause 5\n") {
		t.Errorf("%v, after:\n%s", err, printed)
	}
}
