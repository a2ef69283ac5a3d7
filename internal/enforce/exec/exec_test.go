package exec

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// ignoresTerm ignores TERM, and so do the child and grandchild that it waits for.
const ignoresTerm = `trap '' TERM; ( (echo started; sleep 600) & wait ) & wait`

type fixture struct {
	*testcluster.Cluster
	t      *testing.T
	runner Runner
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFixture installs a mission that allows everything, except for what change restricts.
func newFixture(t *testing.T, change func(*contract.Mission)) *fixture {
	return newFixtureOn(t, testcluster.Options{}, change)
}

func newFixtureOn(t *testing.T, options testcluster.Options, change func(*contract.Mission)) *fixture {
	c := testcluster.Start(t, options)
	mission := contract.Mission{
		MissionID: "work", Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work",
		ResourceScope: []string{"file:/**"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{contract.ClassExec},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}
	if change != nil {
		change(&mission)
	}
	authority := c.Client("authority")
	version, err := authority.NextVersion(t.Context(), mission)
	check(t, err)
	args, err := version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice"))
	check(t, err)
	_, err = authority.InstallMission(t.Context(), args)
	check(t, err)
	return &fixture{c, t, Runner{Agent: c.Client("agent"), Mission: "work"}}
}

// run calls during, if it is not nil, once the command has printed a line. It
// returns only when every process that inherited the command's output is gone.
func (f *fixture) run(line string, during func()) (result Result, err error) {
	c, err := Shell(line)
	check(f.t, err)
	read, write, err := os.Pipe()
	check(f.t, err)
	defer read.Close()
	c.Dir, c.Stdout = f.t.TempDir(), write
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer write.Close()
		result, err = f.runner.Run(f.t.Context(), c)
	}()
	check(f.t, read.SetReadDeadline(time.Now().Add(testTimeout)))
	if _, readErr := bufio.NewReader(read).ReadString('\n'); during != nil && readErr == nil {
		during()
	}
	if _, err := io.Copy(io.Discard, read); err != nil {
		f.t.Fatalf("a process of the command is still running: %v", err)
	}
	<-done
	return result, err
}

func (f *fixture) used(d contract.Dimension) int64 {
	mission, err := f.Client("alice").Mission(f.t.Context(), "work")
	check(f.t, err)
	return mission.Budget[d.String()].Used
}

func requireStopped(t *testing.T, result Result, err error, code api.Code) {
	t.Helper()
	if stopped, ok := errors.AsType[*permit.Stopped](err); !ok || stopped.Code != code || result.Status != api.Interrupted || result.Survivors {
		t.Fatalf("got %+v, %v; want it stopped with %s", result, err, code)
	}
}

func TestCancelKillsTheWholeGroupAfterAFailover(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.runner.Lease = time.Hour // so that only the watch can stop it
	result, err := f.run(ignoresTerm, func() {
		f.Stop(f.Leader())
		_, err := f.Client("alice").Cancel(t.Context(), "alice", "work", "enough")
		check(t, err)
	})
	requireStopped(t, result, err, api.CodeMissionCancelled)
	check(t, result.Unreported)
}

func TestExpiredLeaseKillsTheWholeGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.runner.Lease = 3 * time.Second
	result, err := f.run(ignoresTerm, func() {
		for i := range f.Size() {
			f.Stop(i)
		}
	})
	requireStopped(t, result, err, api.CodeUnavailable)
	if result.Unreported == nil {
		t.Error("the outcome counts as reported, with no node running")
	}
}

func TestRenewalsKeepALongCommandRunningAndItsRuntimeIsCharged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(m *contract.Mission) { m.Budget[contract.MaxRuntimeMS] = 1000 })
	f.runner.Lease = 4 * time.Second
	if result, err := f.run("sleep 5", nil); err != nil || result.Status != api.Succeeded {
		t.Fatalf("got %+v, %v", result, err)
	}
	if used := f.used(contract.MaxRuntimeMS); used < 5000 {
		t.Errorf("charged %d ms", used)
	}
	if _, err := f.run("true", nil); client.CodeOf(err) != api.CodeBudgetExhausted {
		t.Errorf("with the runtime spent: %v", err)
	}
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	for line, want := range map[string]Result{
		"true":        {Status: api.Succeeded},
		"exit 3":      {Status: api.Failed, ExitCode: 3},
		"kill -9 $$":  {Status: api.Failed, ExitCode: 137},
		"sleep 600 &": {Status: api.Succeeded, Stragglers: true},
	} {
		got, err := f.run(line, nil)
		got.AuthorizationID, got.reported = "", nil
		if got.Runtime, got.Observed, got.Reply, got.Confinement = 0, nil, nil, nil; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", line, got, err, want)
		}
	}
	missing, err := Argv("no-such-program")
	check(t, err)
	if got, err := f.runner.Run(t.Context(), missing); !errors.Is(err, ErrNotFound) || !reflect.DeepEqual(got, Result{Status: api.NotRun, AuthorizationID: got.AuthorizationID, Reply: got.Reply}) {
		t.Errorf("a missing program: %+v, %v", got, err)
	}
	if failures, running := f.used(contract.MaxFailures), f.used(contract.MaxConcurrency); failures != 2 || running != 0 {
		t.Errorf("the cluster counts %d failures and %d running actions", failures, running)
	}
}

func TestWaitsForTheApproversAnswer(t *testing.T) {
	f := newFixture(t, func(m *contract.Mission) {
		m.RequiredApprovals = []contract.RequiredApproval{{Approver: "alice", When: "*"}}
	})
	alice := f.Client("alice")
	f.runner.Wait = testTimeout
	for _, c := range []struct {
		answer api.Op
		code   api.Code
		status api.OutcomeStatus
	}{{api.OpActionApprove, api.CodeOK, api.Succeeded}, {api.OpActionReject, api.CodeApprovalRejected, ""}} {
		answered := make(chan error, 1)
		f.runner.OnWait = func(p *permit.Pending) {
			go func() {
				_, err := alice.Do(t.Context(), c.answer, api.RequestArgs{MissionID: "work", RequestID: p.RequestID})
				answered <- err
			}()
		}
		if result, err := f.run("true", nil); client.CodeOf(err) != c.code || result.Status != c.status {
			t.Fatalf("after %s: %+v, %v", c.answer, result, err)
		}
		check(t, <-answered)
	}
}

func TestExecutorsObservationRefundsNothing(t *testing.T) {
	f := newFixture(t, nil)
	f.runner.Executor, f.runner.ExecutorName = f.Client("executor"), "executor"
	f.runner.Cost = contract.Cost{writtenCost: 1000}
	result, err := f.run("echo text >file", nil)
	check(t, err)
	if used := f.used(contract.MaxBytesWritten); result.Observed.BytesWritten != 5 || used != 1000 {
		t.Errorf("saw %d bytes and charged %d", result.Observed.BytesWritten, used)
	}
}

func TestLateReplyDoesNotStartACancelledCommand(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	node, err := url.Parse(f.Profile.Endpoints[f.Leader()])
	check(t, err)
	alice, proxy := f.Client("alice"), httputil.NewSingleHostReverseProxy(node)
	delay := sync.OnceValue(func() error {
		_, err := alice.Cancel(t.Context(), "alice", "work", "enough")
		time.Sleep(300 * time.Millisecond) // the delay under test
		return err
	})
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost {
			return delay()
		}
		return nil
	}
	slow := httptest.NewServer(proxy)
	defer slow.Close()
	config := f.Profile.Config(f.Signer("agent"))
	config.Endpoints = []string{slow.URL}
	f.runner.Agent, err = client.New(config)
	check(t, err)
	defer f.runner.Agent.Close()
	result, err := f.run("true", nil)
	if _, stopped := errors.AsType[*permit.Stopped](err); !stopped || result.Status != api.NotRun {
		t.Errorf("got %+v, %v", result, err)
	}
}
