package sessions

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startCluster returns an auditor, and a function that makes some calls in a session.
func startCluster(t testing.TB) (*client.Client, func(session string, calls int)) {
	c := testcluster.Start(t, testcluster.Options{ClientTimeout: time.Minute})
	alice, agent := c.Client("alice"), c.Client("agent")
	version := must(alice.NextVersion(t.Context(), contract.Mission{MissionID: "m", Tenant: "dev", Principal: "alice", Objective: "Read",
		ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"file.read"}, ResourceScope: []string{"file:/app/**"},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}))
	must(alice.InstallMission(t.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
	return c.Client("auditor"), func(session string, calls int) {
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() {
				allowed := must(agent.Invoke(t.Context(), api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "m",
					Action: api.Action{Class: "file.read", Resource: "file:/app/a"}, Context: map[string]string{"session": session}}}, nil))
				must(agent.Outcome(t.Context(), api.OutcomeArgs{MissionID: "m", AuthorizationID: allowed.Result.AuthorizationID, Status: api.Succeeded}))
			})
		}
		wg.Wait()
	}
}

func TestReadingIsBoundedAndSaysWhenItIsCutShort(t *testing.T) {
	auditor, call := startCluster(t)
	for i := range 12 {
		call(fmt.Sprint("s", i), 5)
	}
	r := NewReader(auditor, "")
	r.bounds.pauseNotes = 12
	check := func(q Query, want string) {
		t.Helper()
		list, got := must(r.List(t.Context(), q)), ""
		for _, s := range list.Sessions {
			got += fmt.Sprintf("%s:%d%s ", s.ID, s.Calls, map[bool]string{true: "+"}[s.Partial])
		}
		if diff := cmp.Diff(want, fmt.Sprintf("%smore=%t cut=%t", got, list.More, list.Cut)); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", q, diff)
		}
	}
	check(Query{Limit: 2}, "s11:5 s10:5 more=true cut=false")
	if n := len(r.window.notes); n > 40 {
		t.Errorf("read %d of 120 notes for the latest two sessions", n)
	}
	call("s10", 2)
	check(Query{Limit: 2}, "s10:7 s11:5 more=true cut=false")
	call("s12", 20) // more than a refresh reads
	check(Query{Limit: 2}, "s12:20 s10:7 more=true cut=false")
	check(Query{Search: "s0"}, "s0:5 more=false cut=false")
	if d := must(r.Show(t.Context(), "s1", Query{Since: 1})); d.Session.ID != "s1" || len(d.Calls) != 5 {
		t.Errorf("a whole id gave %+v", d.Session)
	}

	r.bounds.bytes = 8 << 10
	list := must(r.List(t.Context(), Query{}))
	if !list.Cut || list.ReadFrom == 0 || r.window.bytes > 10<<10 || len(list.Sessions) > 0 && !list.Sessions[0].Partial {
		t.Errorf("with %d bytes held, got %+v", r.window.bytes, list)
	}
	r = NewReader(auditor, "")
	r.bounds.timeout = 0
	check(Query{}, "more=false cut=true")
}

// BenchmarkList lists the latest 20 sessions, of 100 calls each, in journals of two sizes.
func BenchmarkList(b *testing.B) {
	auditor, call := startCluster(b)
	made := 0
	for _, size := range []int{50, 200} {
		for ; made < size; made++ {
			call(fmt.Sprint("s", made), 100)
		}
		b.Run(fmt.Sprint(size, "-sessions"), func(b *testing.B) {
			for b.Loop() {
				r := NewReader(auditor, "")
				if list := must(r.List(b.Context(), Query{})); list.Cut || len(list.Sessions) != DefaultLimit {
					b.Fatalf("got %d sessions, cut: %t", len(list.Sessions), list.Cut)
				}
				b.ReportMetric(float64(len(r.window.notes)), "notes/op")
			}
		})
	}
}
