package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const (
	costlyAgents  = 32
	costlyMission = "costly"
)

// costlyCommands sets up a second tenant, whose agents each repeat one costly request.
func (c cain) costlyCommands(ctx context.Context) (senders []sender, err error) {
	profile := *c.profile
	profile.Tenant = "noisy"
	if err := clusterdir.SetUpDev(ctx, &profile); err != nil {
		return nil, err
	}
	signer, err := profile.Signer("operator", nil)
	if err != nil {
		return nil, err
	}
	operator, err := client.New(profile.Config(signer))
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	requests, names := costlyRequests(), fsmtest.Numbered(costlyAgents, "agent-%d")
	kinds := slices.Sorted(maps.Keys(requests))
	for i, name := range names {
		if _, err := operator.AddIdentity(ctx, api.IdentityAddArgs{Name: name, Key: fsmtest.Key(name), Roles: []api.Role{api.RoleAgent}}); err != nil {
			return nil, err
		}
		agent, err := client.New(profile.Config(fsmtest.Signer(name)))
		if err != nil {
			return nil, err
		}
		kind := kinds[i%len(kinds)]
		senders = append(senders, sender{kind, func(ctx context.Context) string { return string(client.CodeOf(requests[kind](ctx, agent))) }})
	}
	m := contract.Mission{MissionID: costlyMission, Tenant: profile.Tenant, Principal: c.PrincipalName, Objective: "Load the cluster",
		ResourceScope: []string{"file:/app/**"}, ParticipatingAgents: names, AllowedActionClasses: []string{contract.ClassExec, contract.ClassFileWrite},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(24 * time.Hour).UnixMilli()}
	fsmtest.CostlyProhibitions(&m)
	version, err := client.NewVersion(profile.Cluster, nil, m)
	if err != nil {
		return nil, err
	}
	args, err := version.Sign(c.Authority, c.Planner, c.Approver)
	if err == nil {
		_, err = operator.InstallMission(ctx, args)
	}
	return senders, err
}

type costlyRequest = func(context.Context, *client.Client) error

func costlyRequests() map[string]costlyRequest {
	action := func(class, resource string) api.AdmitArgs {
		return api.AdmitArgs{MissionID: costlyMission, Action: api.Action{Class: class, Resource: resource}}
	}
	run := func(args api.AdmitArgs, input string, observed *api.Observation) costlyRequest {
		return func(ctx context.Context, agent *client.Client) error {
			invoked, err := agent.Invoke(ctx, api.InvokeArgs{AdmitArgs: args}, &input)
			if err == nil {
				_, err = agent.Outcome(ctx, api.OutcomeArgs{MissionID: costlyMission, AuthorizationID: invoked.Result.AuthorizationID, Status: api.Succeeded, Observation: observed})
			}
			return err
		}
	}
	exec, line, deep := action(contract.ClassExec, "file:/app"), fsmtest.CostlyLine(), fsmtest.DeepChanges()
	return map[string]costlyRequest{
		"a line with deep paths":           run(exec, line, nil),
		"a line that exhausts the parser":  run(exec, strings.Repeat("true;", 50_000), nil),
		"a 4 MiB input":                    run(action(contract.ClassFileWrite, "file:/app/f"), strings.Repeat("x", api.MaxInputBytes), nil),
		"an outcome under a deep resource": run(action(contract.ClassExec, fsmtest.DeepResource()), "touch f", fsmtest.ManyChanges()),
		"an outcome of deep paths":         run(exec, "touch f", deep),
		"an outcome for no mission": func(ctx context.Context, agent *client.Client) error {
			_, err := agent.Outcome(ctx, api.OutcomeArgs{MissionID: "none", AuthorizationID: "a1", Status: api.Succeeded, Observation: deep})
			return err
		},
		"a preview": func(ctx context.Context, agent *client.Client) error {
			_, err := agent.Preview(ctx, exec, &line)
			return err
		},
		"reads": func(ctx context.Context, agent *client.Client) error {
			_, err := agent.Mission(ctx, costlyMission)
			_, scanErr := client.Collect(agent.Journal(ctx, api.JournalFilter{}))
			return errors.Join(err, scanErr)
		},
	}
}
