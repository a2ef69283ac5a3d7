package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func TestNoDispatchIsJournaledAfterACancellation(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for round := range 6 {
		tn := newTenant(t, c.Profile, fmt.Sprint("round-", round))
		tn.install(contract.Unlimited)
		acknowledged, stop := cancelDuringDispatches(t, tn, round)

		var journaled []string
		cancelled := false
		for _, record := range c.records(tn.profile.Tenant) {
			cancelled = cancelled || record.Kind == api.KindCancellation
			if record.Kind == api.KindIntent {
				journaled = append(journaled, record.AuthorizationID)
				if cancelled {
					t.Errorf("round %d: %s was dispatched after the cancellation", round, record.AuthorizationID)
				}
			}
		}
		for _, ids := range [][]string{journaled, acknowledged, stop.InFlight} {
			slices.Sort(ids)
		}
		if !cancelled || !slices.Equal(journaled, acknowledged) || !slices.Equal(journaled, stop.InFlight) {
			t.Errorf("round %d: cancelled %t; journaled %q, acknowledged %q, in flight %q", round, cancelled, journaled, acknowledged, stop.InFlight)
		}
	}
}

// cancelDuringDispatches has six agents dispatch on all nodes until they are
// refused. The round sets the node that cancels, and after how many dispatches.
func cancelDuringDispatches(t *testing.T, tn *tenant, round int) (acknowledged []string, stop api.StopResult) {
	agents, alice := tn.onEachNode("agent"), tn.onEachNode("alice")[round%3]
	var mu sync.Mutex
	due := make(chan struct{})
	cancelNow := sync.OnceFunc(func() { close(due) })
	errs := race(7, func(i int) error {
		if i == 6 {
			<-due
			result, err := alice.Cancel(t.Context(), "alice", missionID, "test")
			stop = result.Result
			return err
		}
		defer cancelNow()
		for range 1000 {
			id, err := dispatchOnce(t, agents[i%3], i%2 == 0)
			if err != nil {
				return err
			}
			mu.Lock()
			if acknowledged = append(acknowledged, id); len(acknowledged) > 3*round {
				cancelNow()
			}
			mu.Unlock()
		}
		return nil
	})
	wantCounts(t, errs, map[api.Code]int{api.CodeOK: 1, api.CodeMissionCancelled: 6})
	return acknowledged, stop
}

func dispatchOnce(t *testing.T, agent *client.Client, invoke bool) (string, error) {
	if invoke {
		invoked, err := agent.Invoke(t.Context(), pay(1), nil)
		return invoked.Result.AuthorizationID, err
	}
	admission, err := agent.Admit(t.Context(), payment(1), nil)
	if err == nil {
		_, err = agent.Dispatch(t.Context(), dispatchOf(admission))
	}
	return admission.Result.AuthorizationID, err
}

func TestCancellationSaysWhatItDidNotStop(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, startCluster(t).Profile, "in-flight")
	tn.install(100)
	agent := tn.as("agent")
	running := must(agent.Invoke(t.Context(), pay(10), nil)).Result.AuthorizationID
	admitted := must(agent.Admit(t.Context(), payment(20), nil)).Result.AuthorizationID

	stop := must(tn.as("alice").Cancel(t.Context(), "alice", missionID, "test")).Result
	if !slices.Equal(stop.InFlight, []string{running}) || !slices.Equal(stop.Voided, []string{admitted}) {
		t.Errorf("the cancellation reports %+v", stop)
	}
	open := must(client.Collect(agent.Actions(t.Context(), missionID, "")))
	if len(open) != 1 || open[0].AuthorizationID != running || open[0].Status != api.ActionDispatched || open[0].Stop != api.CodeMissionCancelled {
		t.Errorf("the open actions are %+v", open)
	}
	_, err := agent.Dispatch(t.Context(), api.DispatchArgs{MissionID: missionID, AuthorizationID: admitted})
	wantCode(t, err, api.CodeMissionCancelled)
	tn.wantBudget(api.Usage{Limit: 100, Used: 10})
}

func TestCutOffNodeNeverAllowsAfterACancellation(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "cut-off")
	tn.install(100)
	agents := tn.onEachNode("agent")
	earlier := dispatchOf(must(agents[0].Admit(t.Context(), payment(1), nil)))
	tryBoth := func(agent *client.Client) []error {
		return race(2, func(i int) (err error) {
			if i == 0 {
				_, err = agent.Invoke(t.Context(), pay(1), nil)
			} else {
				_, err = agent.Dispatch(t.Context(), earlier)
			}
			return err
		})
	}
	refused := map[api.Code]int{api.CodeMissionCancelled: 2}

	// The leader is the worst node to cut off: it is the most likely to assume that its state is current.
	cutOff := c.Leader()
	a, b := (cutOff+1)%3, (cutOff+2)%3
	c.Isolate(cutOff)
	must(tn.as("alice", tn.profile.Endpoints[a]).Cancel(t.Context(), "alice", missionID, "test"))
	wantCounts(t, tryBoth(agents[a]), refused)
	wantCounts(t, tryBoth(agents[b]), refused)

	config := tn.profile.Config(tn.signer("agent"))
	config.Endpoints, config.Timeout = config.Endpoints[cutOff:cutOff+1], waitTimeout/15
	shortTimeout := must(client.New(config))
	defer shortTimeout.Close()
	for _, err := range tryBoth(shortTimeout) {
		if code := client.CodeOf(err); code != api.CodeUnavailable && code != api.CodeOutcomeUnknown || errors.Is(err, client.ErrBadReceipt) {
			t.Errorf("the cut-off node answered %v", err)
		}
	}
	_, err := shortTimeout.Mission(t.Context(), missionID)
	wantCode(t, err, api.CodeUnavailable)

	c.Heal()
	wantCounts(t, tryBoth(agents[cutOff]), refused)
}
