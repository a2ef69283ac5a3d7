package exec

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/enforce/restore"
)

// A bareSandbox has no services.
type bareSandbox struct {
	isolation confine.Isolation
	stop      chan func(error)
	closed    int
}

func (b *bareSandbox) Prepare(_ context.Context, p *confine.Policy, _ permit.Bounds) error {
	p.Isolation = &b.isolation
	return nil
}

func (b *bareSandbox) Serve(_ context.Context, _ *confine.Namespaces, stop func(error)) ([]string, error) {
	b.stop <- stop
	return []string{"PATH=" + os.Getenv("PATH")}, nil
}

func (b *bareSandbox) Close() { b.closed++ }

func newIsolatedFixture(t *testing.T, change func(*contract.Mission)) (*fixture, *bareSandbox) {
	needsIsolation(t)
	f, box := newFixture(t, change), &bareSandbox{stop: make(chan func(error), 8)}
	f.runner.Confine, f.runner.Sandbox = ConfineIsolated, box
	return f, box
}

func (f *fixture) cancel() {
	_, err := f.Client("alice").Cancel(f.t.Context(), "alice", "work", "enough")
	check(f.t, err)
}

const daemon = `trap '' TERM; (setsid sleep 600 &); echo started`

func TestIsolatedCommandLeavesNothingBehind(t *testing.T) {
	f, box := newIsolatedFixture(t, nil)
	result, err := f.run(daemon+"; exit 3", nil)
	check(t, err)
	if result.ExitCode != 3 || !result.Stragglers || result.Confinement.Mechanism != api.MechanismNamespaces || result.AuthorizationID == "" || box.closed != 1 || result.Reply == nil {
		t.Errorf("got %+v, closed %d times", result, box.closed)
	}
}

func TestIsolatedCommandIsStopped(t *testing.T) {
	f, box := newIsolatedFixture(t, nil)
	outdated := errors.New("outdated")
	result, err := f.run(daemon+"; sleep 600", func() { (<-box.stop)(outdated) })
	if !errors.Is(err, outdated) || result.Status != api.Interrupted {
		t.Errorf("by the sandbox: got %+v, %v", result, err)
	}
	result, err = f.run(daemon+"; sleep 600", f.cancel)
	if stopped, _ := errors.AsType[*permit.Stopped](err); stopped == nil || stopped.Code != api.CodeMissionCancelled || result.Status != api.Interrupted {
		t.Errorf("by a cancellation: got %+v, %v", result, err)
	}
}

func TestNothingIsChargedWithoutNamespaces(t *testing.T) {
	f := newFixture(t, func(m *contract.Mission) { m.Budget[contract.MaxActions] = 1 })
	unavailable := &confine.Unavailable{}
	probe = func() error { return unavailable }
	t.Cleanup(func() { probe = confine.Probe })
	f.runner.Confine, f.runner.Sandbox = ConfineIsolated, &bareSandbox{}
	if _, err := f.run("echo", nil); !errors.Is(err, unavailable) {
		t.Fatal(err)
	}
	f.runner.Confine = ConfineOff
	_, err := f.run("echo", nil)
	check(t, err)
}

func TestSuspensionOutlastsTheLease(t *testing.T) {
	f := newFixture(t, nil)
	f.runner.Lease = time.Minute
	c, _ := Shell("true")
	c.Dir = "/"
	l, err := (&permit.Asker{Agent: f.runner.Agent}).Ask(t.Context(), f.runner.invokeArgs(c), &c.line)
	check(t, err)
	ctx, release := l.Keep(t.Context())
	defer release()
	left := func() time.Duration {
		action, err := f.runner.Agent.Action(ctx, "work", l.ID, 0)
		check(t, err)
		return time.Until(time.UnixMilli(action.Deadline))
	}
	var during time.Duration
	check(t, l.Suspend(ctx, func() error { during = left(); return nil }))
	if after := left(); during < 23*time.Hour || after > 2*time.Minute {
		t.Errorf("the lease was %s while suspended, and %s afterwards", during, after)
	}
	err = l.Suspend(ctx, func() error { f.cancel(); return nil })
	if stopped, _ := errors.AsType[*permit.Stopped](err); stopped == nil || stopped.Code != api.CodeMissionCancelled {
		t.Errorf("after a cancellation: %v", err)
	}
}

func TestWholeAgentAnswersForItsOwnChanges(t *testing.T) {
	dir := confine.Existing(t.TempDir())[0]
	secret := filepath.Join(dir, ".env")
	check(t, os.WriteFile(secret, []byte("old"), 0o600))
	f, box := newIsolatedFixture(t, func(m *contract.Mission) {
		m.ProhibitedOutcomes = []contract.Prohibition{{ID: "write:file:" + secret, Severity: contract.SeverityCritical}}
	})
	f.runner.RestoreStore = t.TempDir()
	other := f.runner
	other.Confine = ConfineOff
	f.runner.WholeAgent, box.isolation.Unreadable = true, []string{secret}
	runIn := func(r *Runner, line string) Result {
		c, _ := Shell(line)
		c.Dir = dir
		result, err := r.Run(t.Context(), c)
		if err != nil {
			t.Error(err)
		}
		return result
	}
	done := make(chan Result)
	go func() { done <- runIn(&f.runner, "echo 1 >own; until [ -e go ]; do sleep 0.01; done; echo 3 >>both") }()
	if !within(testTimeout, func() bool { return !missing(dir + "/own") }) {
		t.Fatal("it did not start")
	}
	runIn(&other, "echo 2 >hooked; echo 2 >both")
	check(t, errors.Join(os.WriteFile(secret, []byte("the user's"), 0o600), os.WriteFile(dir+"/go", nil, 0o600)))
	result := <-done
	if !slices.Equal(result.reported.Changed, []string{"both", "go", "own"}) || len(result.Observed.Changed) != 5 || result.Reply.MissionStatus != api.MissionActive {
		t.Errorf("reported %q of %q, and got %+v", result.reported.Changed, result.Observed.Changed, result.Reply)
	}
	undos, err := restore.Prepare(t.Context(), f.runner.RestoreStore, dir, restore.Selection{Action: result.AuthorizationID})
	check(t, err)
	check(t, undos[0].Apply(t.Context()))
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("undo left %v", left)
	}
}
