package e2e

import (
	"maps"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

func TestMissionVersions(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for name, test := range map[string]func(*testing.T, *tenant){
		"six_concurrent_updates_install_exactly_one": sixConcurrentUpdates,
		"stale_base_loses":                           staleBase,
		"rollback_is_refused_with_a_fresh_approval":  rollback,
		"only_the_principal_approves_a_widening":     widening,
	} {
		t.Run(name, func(t *testing.T) {
			tn := newTenant(t, c.Profile, name)
			tn.install(100)
			test(t, tn)
		})
	}
}

// race makes n calls at once, and returns their errors.
func race(n int, call func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = call(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

func wantCounts(t *testing.T, errs []error, want map[api.Code]int) {
	t.Helper()
	got := map[api.Code]int{}
	for _, err := range errs {
		got[client.CodeOf(err)]++
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v: %v", got, want, errs)
	}
}

func sixConcurrentUpdates(t *testing.T, tn *tenant) {
	var updates []api.InstallArgs
	for i := range int64(6) {
		updates = append(updates, tn.sign(tn.version(200+i)))
	}
	nodes := tn.onEachNode("authority")
	errs := race(len(updates), func(i int) error {
		_, err := nodes[i%len(nodes)].InstallMission(t.Context(), updates[i])
		return err
	})
	wantCounts(t, errs, map[api.Code]int{api.CodeOK: 1, api.CodeStaleBase: 5})
	for i, err := range errs {
		if err == nil {
			tn.wantBudget(api.Usage{Limit: 200 + int64(i)})
		}
	}
	if versions := must(client.Collect(nodes[0].Versions(t.Context(), missionID))); len(versions) != 2 {
		t.Errorf("versions = %+v", versions)
	}
}

func staleBase(t *testing.T, tn *tenant) {
	stale := tn.sign(tn.version(90))
	tn.install(50)
	wantCode(t, tn.submit(stale), api.CodeStaleBase)
	tn.wantBudget(api.Usage{Limit: 50})
	tn.install(90)
}

func rollback(t *testing.T, tn *tenant) {
	tn.install(50)
	back := tn.sign(tn.version(100))
	if back.Approval == nil {
		t.Fatal("the rollback has no approval")
	}
	wantCode(t, tn.submit(back), api.CodeVersionRollback)
	tn.wantBudget(api.Usage{Limit: 50})
}

func widening(t *testing.T, tn *tenant) {
	wider := tn.version(1000)
	args := tn.sign(wider)
	genuine := args.Approval
	for name, approval := range map[string]*contract.Signed{
		"no approval":                    nil,
		"the authority's key":            must(wider.Approve(tn.signer("authority"))),
		"an agent's key":                 must(wider.Approve(tn.signer("agent"))),
		"an approval for another change": must(tn.version(101).Approve(tn.signer("alice"))),
	} {
		args.Approval = approval
		if err := tn.submit(args); client.CodeOf(err) != api.CodeWideningNotApproved {
			t.Errorf("with %s: %v", name, err)
		}
	}
	tn.wantBudget(api.Usage{Limit: 100})
	args.Approval = genuine
	wantCode(t, tn.submit(args), api.CodeOK)
	tn.wantBudget(api.Usage{Limit: 1000})
}
