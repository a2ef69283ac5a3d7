package fsm_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func tombstones(w *world) (count int) {
	for _, r := range w.Records {
		if r.Kind == api.KindTombstone {
			count++
		}
	}
	return count
}

// finishSome leaves finished missions of several shapes between live ones, and returns an action that settled after its cancellation.
func finishSome(w *world) (settled string) {
	for _, id := range []string{"a-live", "b-done", "c-live", "m", "z-private"} {
		w.Install(w.Mission(id, needs("bob", "never"))).OK()
	}
	w.Update("z-private", func(m *mission) { m.ParticipatingAgents = []string{"agent2"} }).OK()
	for i := range 300 { // more than one record holds
		w.Update("m", func(m *mission) { m.ExpiresAt-- }).OK()
		w.Delegate("agent", "m", fmt.Sprint("d", i)).OK()
	}
	settled = w.Invoke("d7", "m", spend(5)).ID()
	w.Do("alice", api.OpMissionComplete, api.MissionArgs{MissionID: "b-done"}).OK()
	w.Cancel("bob", "z-private").OK()
	w.Cancel("alice", "m").OK()
	w.Report("d7", "m", settled, api.Succeeded, costing(9)).OK()
	return settled
}

func TestATombstoneAnswersAsTheWholeMissionDid(t *testing.T) {
	w := fsmtest.NewUnder(t, 1)
	settled := finishSome(w)
	queries := []api.Query{{Route: api.RouteMissions}, {Route: api.RouteMissions, Limit: 2, After: "a-live"}, {Route: api.RouteMissions, Limit: 1, After: "b-done"},
		{Route: api.RouteMissions, Status: "cancelled", Limit: 1}, {Route: api.RouteMissions, Status: "COMPLETED"}, {Route: api.RouteMissions, Status: "ACTIVE"},
		{Route: api.RouteVersions, Mission: "m", Limit: 1000}, {Route: api.RouteDelegations, Mission: "m", After: "d5", Limit: 1000}}
	for _, route := range []api.Route{api.RouteMission, api.RouteVersions, api.RouteDelegations, api.RouteAction, api.RouteActions, api.RouteFacts, api.RouteRequests, api.RouteRequest} {
		for _, id := range []string{"m", "b-done", "z-private"} {
			queries = append(queries, api.Query{Route: route, Mission: id, ID: settled})
		}
	}
	answers := func() (replies []api.Reply) {
		for _, name := range []string{"alice", "bob", "agent", "agent2", "d7", "authority"} {
			for _, q := range queries {
				replies = append(replies, w.Read(name, q).Reply)
			}
			for _, id := range []string{"m", "b-done", "z-private"} {
				for _, answer := range []fsmtest.Answer{w.Invoke(name, id, spend(1)), w.Report(name, id, settled, api.Succeeded), w.Dispatch(name, id, settled),
					w.Cancel(name, id), w.Install(w.Mission(id)), w.Delegate(name, id, "late"), w.Do(name, api.OpMissionResume, api.MissionArgs{MissionID: id})} {
					replies = append(replies, answer.Reply)
				}
			}
		}
		return replies
	}
	want := answers()
	w.Upgrade().OK()
	equal(t, tombstones(w), 4)
	equal(t, answers(), want)
	w.State = must(fsm.Restore(w.State.Snapshot()))
	equal(t, answers(), want)

	w.Install(w.Mission("next", func(m *mission) { m.Dependencies = []string{"b-done"} })).OK()
	w.Invoke("agent", "next", spend(1)).OK()
	w.Delegate("agent", "next", "d7").Is(api.CodeKeyTaken)
	reply, _ := w.State.Read("dev", fsmtest.Key("alice"), api.Query{Route: api.RouteMission, Mission: "m"}, w.Now)
	equal(t, reply.Code, api.CodeUnavailable) // there is no journal to read
}

func TestAMissionIsRetiredOnlyOnceNoActionRefersToIt(t *testing.T) {
	w := start(t)
	running, lost := w.Invoke("agent", "m", spend(1)).ID(), w.Invoke("agent", "m", spend(1)).ID()
	w.Cancel("alice", "m").OK()
	w.Report("agent", "m", running, api.Succeeded).OK()
	w.Wait(2 * api.DefaultLeaseMS)
	equal(t, tombstones(w), 0)
	w.Do("bob", api.OpReconcile, api.ReconcileArgs{MissionID: "m", AuthorizationID: lost, Status: api.Succeeded, Cost: contract.Cost{"tokens": 7}}).OK()
	equal(t, tombstones(w), 1)
	equal(t, tokens(w).Used, 8)
}

func TestManyMissionsThatFinishAtOnceAreRetiredOverSeveralEntries(t *testing.T) {
	const count = 300
	w := fsmtest.New(t)
	w.Wait(120_000) // for the nonces to go
	empty := len(w.State.Snapshot())
	for i := range count {
		w.Install(w.Mission(fmt.Sprint("mission-", i), func(m *mission) { m.CancellationConditions = []string{"breach"} })).OK()
	}
	assert(w, api.Fact{Name: "breach"})
	w.State = must(fsm.Restore(w.State.Snapshot()))
	if deadline, due := w.State.NextDeadline(); tombstones(w) >= count || !due || deadline > w.Now {
		t.Errorf("%d tombstones after one entry, and the next is due at %d", tombstones(w), deadline)
	}
	w.Wait(120_000)
	equal(t, tombstones(w), count)
	if each := (len(w.State.Snapshot()) - empty) / count; each >= 300 {
		t.Errorf("each takes %d bytes of a snapshot", each)
	}
}

func TestACapturedStateIsNotChangedByLaterEntries(t *testing.T) {
	for seed := range uint64(4) {
		w := fsmtest.New(t)
		var captured []func() []byte
		var want [][]byte
		w.RunRandom(seed, 300, func() { captured, want = append(captured, w.State.Capture()), append(want, w.State.Snapshot()) })
		if !slices.EqualFunc(captured, want, func(encode func() []byte, want []byte) bool { return bytes.Equal(encode(), want) }) {
			t.Errorf("seed %d: a captured state has changed", seed)
		}
	}
}

// BenchmarkFinishedMissions shows what cancelled missions cost everything else.
func BenchmarkFinishedMissions(b *testing.B) {
	for _, count := range []int{0, 100_000} {
		w := fsmtest.New(b)
		w.Install(w.Mission("m", func(m *mission) { m.ExpiresAt *= 2 })).OK()
		w.Wait(120_000)
		empty := len(w.State.Snapshot())
		for i := range count {
			id := fmt.Sprint("mission-", i)
			w.Install(w.Mission(id)).OK()
			w.Cancel("alice", id).OK()
			w.Records[len(w.Records)-3], w.Records[len(w.Records)-2], w.Records[len(w.Records)-1], w.Log = nil, nil, nil, nil
		}
		w.Wait(120_000)
		each := float64(len(w.State.Snapshot())-empty) / float64(max(count, 1))
		run := func(name string, op func()) {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					op()
				}
				b.ReportMetric(each, "snapshot-bytes/mission")
			})
		}
		act := func(action api.Action, input string) func() {
			return func() {
				w.Report("agent", "m", w.Ask("agent", api.OpInvoke, api.AdmitArgs{MissionID: "m", Action: action}, input).ID(), api.Succeeded).OK()
			}
		}
		run("capture", func() { w.State.Capture() })
		run("list-active", func() { w.Read("alice", api.Query{Route: api.RouteMissions, Status: "ACTIVE"}).OK() })
		run("list-page", func() { w.Read("alice", api.Query{Route: api.RouteMissions, After: "mission-5"}).OK() })
		run("invoke", act(spend(1), ""))
		run("memory.write", act(api.Action{Class: "memory.write", Resource: "memory:a"}, "The build is green."))
	}
}
