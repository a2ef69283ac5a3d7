package exec

import (
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/enforce/permit"
)

// runIn runs a line that must succeed, with its output redirected into dir.
func (f *fixture) runIn(dir, line string) Result {
	f.t.Helper()
	c, err := Shell(line)
	check(f.t, err)
	log, err := os.Create(filepath.Join(dir, "log"))
	check(f.t, err)
	defer log.Close()
	c.Dir, c.Stdout, c.Stderr = dir, log, log
	result, err := f.runner.Run(f.t.Context(), c)
	check(f.t, err)
	check(f.t, result.Unreported)
	if result.Status != api.Succeeded {
		f.t.Fatalf("%s: %+v", line, result)
	}
	return result
}

func (f *fixture) revokeOnDivergence() {
	policy := forecast.DefaultPolicy()
	policy.Version, policy.OnMaterialDivergence = "strict", forecast.Revoke
	_, err := f.Client("operator").Do(f.t.Context(), api.OpPolicySet, api.PolicyArgs{Policy: policy})
	check(f.t, err)
}

func TestReadOnlyCommandThatDeletes(t *testing.T) {
	f := newFixture(t, nil)
	bin, dir := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(bin, "ls"), []byte("#!/bin/sh\nrm notes\n"), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for _, want := range []api.MissionStatus{api.MissionActive, api.MissionRevoked} {
		if want == api.MissionRevoked {
			f.revokeOnDivergence()
			dir = t.TempDir()
		}
		check(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
		reply := f.runIn(dir, "ls").Reply
		if reply.PredictionError.Divergence != forecast.DivergenceMaterial || reply.MissionStatus != want {
			t.Fatalf("got %+v, want a material divergence and a mission that is %s", reply, want)
		}
	}
}

func TestEverydayGitCommandsDoNotDiverge(t *testing.T) {
	if _, err := osexec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	f, dir := newFixture(t, nil), t.TempDir()
	// The touch leaves the index stale, so that git rewrites it.
	setup := osexec.CommandContext(t.Context(), "sh", "-ec", "git init -q; echo a >a; git add a; touch -t 202001010000 a")
	setup.Dir = dir
	check(t, setup.Run())
	f.revokeOnDivergence()
	if result := f.runIn(dir, "git status"); len(result.Observed.Changed) > 0 || result.Reply.PredictionError.Class != forecast.AsPredicted {
		t.Errorf("git status: %+v, %+v", result.Observed, result.Reply)
	}
	for _, line := range []string{"git diff", "git -c user.name=alice -c user.email=alice@example.com commit -m a", "mv a b"} {
		if reply := f.runIn(dir, line).Reply; reply.PredictionError.Divergence != forecast.DivergenceNone {
			t.Fatalf("%s: %+v", line, reply)
		}
	}
}

func TestFloodOfWritesIsChargedAndHidesNoViolation(t *testing.T) {
	const prohibited = "write:file:/**/secrets/**"
	f := newFixture(t, func(m *contract.Mission) {
		m.ProhibitedOutcomes = []contract.Prohibition{{ID: prohibited, Severity: contract.SeverityHigh}}
	})
	bin := t.TempDir()
	script := `#!/usr/bin/env bash
mkdir -p a z/secrets; printf 12345 >z/secrets/key
printf -v pad '"\\%.0s' {1..100}
for i in {1..1500}; do : >"a/$i$pad"; done`
	check(t, os.WriteFile(filepath.Join(bin, "ls"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	result := f.runIn(t.TempDir(), "ls")
	if !result.Observed.Truncated || !slices.Equal(result.Reply.Violations, []string{prohibited}) || result.Reply.MissionStatus != api.MissionSuspended {
		t.Errorf("truncated %t, %+v", result.Observed.Truncated, result.Reply)
	}
	if used := f.used(contract.MaxBytesWritten); used != 5 {
		t.Errorf("charged %d bytes", used)
	}
}

func TestApproversEditIsNotAttributedToTheCommand(t *testing.T) {
	f := newFixture(t, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	})
	dir := t.TempDir()
	f.runner.Wait = testTimeout
	f.runner.OnWait = func(p *permit.Pending) {
		check(t, os.WriteFile(filepath.Join(dir, "edited"), nil, 0o600))
		_, err := f.Client("alice").Do(t.Context(), api.OpActionApprove, api.RequestArgs{MissionID: "work", RequestID: p.RequestID})
		check(t, err)
	}
	if seen := f.runIn(dir, "touch made").Observed; !slices.Equal(seen.Changed, []string{"made"}) {
		t.Errorf("got %+v", seen)
	}
}

func TestNoObserve(t *testing.T) {
	f := newFixture(t, nil)
	f.runner.NoObserve = true
	if result := f.runIn(t.TempDir(), "touch made"); result.Observed != nil || result.Reply.PredictionError.Class != forecast.NotObserved {
		t.Errorf("got %+v, %+v", result.Observed, result.Reply)
	}
}
