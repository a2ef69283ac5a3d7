package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// Start 'cainnode dev', and set CAIN_PROFILE as it says. Alice then lets an
// agent spend five dollars on orders, and the agent tries to spend six.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	profile, err := client.LoadProfile(os.Getenv("CAIN_PROFILE"))
	check(err)
	key := func(name string) contract.Signer {
		signer, err := profile.Signer(name, nil)
		check(err)
		return signer
	}

	alice, err := client.New(profile.Config(key("alice")))
	check(err)
	defer alice.Close()
	budget := contract.UnlimitedBudget()
	budget[contract.MaxCostMicros] = 5_000_000
	version, err := alice.NextVersion(ctx, contract.Mission{
		MissionID: "restock", Tenant: profile.Tenant, Principal: "alice", Objective: "Restock the kitchen",
		ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"pay"}, ResourceScope: []string{"order:*"},
		Budget:        budget,
		FailurePolicy: contract.FailurePause, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	})
	check(err)
	signed, err := version.Sign(key("authority"), key("planner"), key("alice"))
	check(err)
	_, err = alice.InstallMission(ctx, signed)
	check(err)

	agent, err := client.New(profile.Config(key("agent")))
	check(err)
	defer agent.Close()
	for _, order := range []string{"order:coffee", "order:tea"} {
		action := api.Action{Class: "pay", Resource: order, Cost: contract.Cost{"cost_micros": 3_000_000}}
		decision, err := agent.Invoke(ctx, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "restock", Action: action}}, nil)
		fmt.Println(order, client.CodeOf(err))
		if err != nil {
			continue
		}
		// The payment itself goes here.
		_, err = agent.Outcome(ctx, api.OutcomeArgs{MissionID: "restock", AuthorizationID: decision.Result.AuthorizationID, Status: api.Succeeded})
		check(err)
	}
}
