package e2e

import (
	"testing"

	"github.com/cain42/cain/api"
)

// This test calls t.Parallel only after its admission is made, so that the admission's 30
// seconds pass while the other tests run.
func TestAbandonedAdmissionGivesItsHoldBackAcrossALeaderChange(t *testing.T) {
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "abandoned")
	tn.install(100)
	agent := tn.as("agent")
	abandoned := must(agent.Admit(t.Context(), payment(60), nil))
	_, err := agent.Admit(t.Context(), payment(70), nil)
	wantCode(t, err, api.CodeBudgetExhausted)
	c.changeLeader()
	t.Parallel()

	eventually(t, "the admission expires", func() bool {
		return must(agent.Action(t.Context(), missionID, abandoned.Result.AuthorizationID, waitTimeout)).Status == api.ActionExpired
	})
	tn.wantBudget(api.Usage{Limit: 100})
	must(agent.Invoke(t.Context(), pay(70), nil))
	_, err = agent.Dispatch(t.Context(), dispatchOf(abandoned))
	wantCode(t, err, api.CodeAdmissionExpired)
	tn.wantBudget(api.Usage{Limit: 100, Used: 70})
	_, err = agent.Invoke(t.Context(), pay(31), nil)
	wantCode(t, err, api.CodeBudgetExhausted)
	must(agent.Invoke(t.Context(), pay(30), nil))
}

func TestRacingRequestsOnAllNodesNeverOverspend(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, startCluster(t).Profile, "racing")
	tn.install(100)
	nodes := tn.onEachNode("agent")
	errs := race(20, func(i int) error {
		_, err := nodes[i%len(nodes)].Invoke(t.Context(), pay(30), nil)
		return err
	})
	wantCounts(t, errs, map[api.Code]int{api.CodeOK: 3, api.CodeBudgetExhausted: 17})
	tn.wantBudget(api.Usage{Limit: 100, Used: 90})
}
