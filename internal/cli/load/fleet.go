package load

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

const (
	setUpCallers = 16
	// missionLifetime makes the missions of a killed run expire.
	missionLifetime = 24 * time.Hour
	// invokeLeaseMS is short because no outcome follows, and open actions are capped.
	invokeLeaseMS = 1000
	costMicros    = 1000
)

// A Fleet is one agent's callers, under missions of their own.
type Fleet struct {
	Tenant string
	// Agent and Principal are clients of the identities of those names.
	Agent, Principal         *client.Client
	AgentName, PrincipalName string
	// The signers of each mission.
	Authority, Planner, Approver contract.Signer

	missions []string
}

// Install adds missions, each with one budget that all its actions are charged to.
func (f *Fleet) Install(ctx context.Context, count int) error {
	prefix, first := "bench-"+strings.ToLower(rand.Text()[:8]), len(f.missions)
	for i := range count {
		f.missions = append(f.missions, fmt.Sprintf("%s-%d", prefix, i+1))
	}
	_, err := Run(ctx, Plan{Callers: setUpCallers, Count: int64(count)}, func(ctx context.Context, n int64) error {
		return f.InstallIn(ctx, f.missions[first+int(n)], workDir)
	})
	return err
}

// InstallIn installs one mission for coding in dir, a file: resource. Unlike
// Install, it does not add it to those that share the load.
func (f *Fleet) InstallIn(ctx context.Context, id, dir string) error {
	version, err := client.NewVersion(f.Principal.Cluster(), nil, f.mission(id, dir))
	if err != nil {
		return err
	}
	args, err := version.Sign(f.Authority, f.Planner, f.Approver)
	if err == nil {
		_, err = f.Principal.InstallMission(ctx, args)
	}
	return err
}

func (f *Fleet) mission(id, dir string) contract.Mission {
	m := contract.Mission{MissionID: id, Tenant: f.Tenant, Principal: f.PrincipalName, Objective: "Measure the cluster",
		ResourceScope: []string{dir + "/**", "net:api.example.com/**"}, ParticipatingAgents: []string{f.AgentName},
		AllowedActionClasses: []string{contract.ClassExec},
		ProhibitedOutcomes: []contract.Prohibition{
			{ID: "effect:privilege", Severity: contract.SeverityCritical}, {ID: "write:file:/**/.env", Severity: contract.SeverityHigh}},
		RequiredApprovals: []contract.RequiredApproval{{Approver: f.PrincipalName, When: "program:git.push"}},
		Budget:            contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(missionLifetime).UnixMilli()}
	m.Budget[contract.MaxActions], m.Budget[contract.MaxCostMicros] = 1e9, 1e9*costMicros
	return m
}

// Cancel ends the missions.
func (f *Fleet) Cancel(ctx context.Context) error {
	if len(f.missions) == 0 {
		return nil
	}
	_, err := Run(ctx, Plan{Callers: setUpCallers, Count: int64(len(f.missions))}, func(ctx context.Context, n int64) error {
		_, err := f.Principal.Cancel(ctx, f.PrincipalName, f.missions[n], "the benchmark is over")
		if code := client.CodeOf(err); code == api.CodeMissionNotFound || code == api.CodeMissionCancelled {
			return nil
		}
		return err
	})
	return err
}

func (f *Fleet) action(n int64) (api.AdmitArgs, *string) {
	return api.AdmitArgs{MissionID: f.missions[n%int64(len(f.missions))],
		Action: api.Action{Class: contract.ClassExec, Resource: workDir, Cost: contract.Cost{"cost_micros": costMicros}}}, new(line(n))
}

// Invoke is the Operation of getting a certified authorization to run a command line.
func (f *Fleet) Invoke(ctx context.Context, n int64) error {
	args, input := f.action(n)
	_, err := f.Agent.Invoke(ctx, api.InvokeArgs{AdmitArgs: args, DispatchOptions: api.DispatchOptions{LeaseMS: invokeLeaseMS}}, input)
	return err
}

// Cycle is the Operation of an action's whole lifecycle: admit, dispatch and outcome.
// It reports no observation, so that the tenant's forecasts learn no effects from it.
func (f *Fleet) Cycle(ctx context.Context, n int64) error {
	args, input := f.action(n)
	admitted, err := f.Agent.Admit(ctx, args, input)
	if err != nil {
		return err
	}
	id := admitted.Result.AuthorizationID
	if _, err := f.Agent.Dispatch(ctx, api.DispatchArgs{MissionID: args.MissionID, AuthorizationID: id}); err != nil {
		return err
	}
	_, err = f.Agent.Outcome(ctx, api.OutcomeArgs{MissionID: args.MissionID, AuthorizationID: id, Status: api.Succeeded})
	return err
}
