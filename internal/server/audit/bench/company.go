package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

const (
	companyAgents   = 200
	companyMissions = 20
	// roundActions are decided at one time, and their outcomes reported a second later.
	roundActions = 64
)

var managers = []string{"alice", "bob", "carol"}

// A company is a tenant whose agents read files and pay refunds. Any manager approves one over $100.
type company struct {
	*diskWorld
	signers map[string]contract.Signer
	random  *rand.Rand
	nonce   int
	// largeInMarch counts the refunds over $100 in March, to check the report against.
	largeInMarch int
}

// A command is one that a company has yet to sign.
type command struct {
	signer string
	op     api.Op
	args   any
}

func agentName(i int) string   { return fmt.Sprintf("agent-%03d", i) }
func missionName(i int) string { return fmt.Sprintf("team-%02d", i%companyMissions) }

// generateCompany journals at least size records, evenly over February, March and April of a year.
func generateCompany(dir string, size int64, year int) *company {
	c := &company{diskWorld: openDiskWorld(dir, fsm.New()), signers: map[string]contract.Signer{}, random: rand.New(rand.NewPCG(1, 1))}
	start, end := time.Date(year, time.February, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), time.Date(year, time.May, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	c.bootstrap(start)
	c.Upgrade().OK()
	c.AddIdentity("carol", api.RoleHuman)
	names, teams := slices.Clone(managers), map[string][]string{}
	for i := range companyAgents {
		c.AddIdentity(agentName(i), api.RoleAgent)
		names, teams[missionName(i)] = append(names, agentName(i)), append(teams[missionName(i)], agentName(i))
	}
	for _, name := range names {
		c.signers[name] = fsmtest.Signer(name)
	}
	for i := range companyMissions {
		c.Install(c.Mission(missionName(i), func(m *contract.Mission) {
			m.ParticipatingAgents, m.ExpiresAt = teams[m.MissionID], end+24*time.Hour.Milliseconds()
			m.RequiredApprovals = []contract.RequiredApproval{{When: "cost:cost_micros>=100000001", AnyOf: contract.GroupOf(managers...)}}
		})).OK()
	}
	c.flush()
	for first := c.journal.Size(); c.journal.Size() < size; c.flush() {
		c.Now = max(c.Now, start+(end-start)/(size-first)*(c.journal.Size()-first))
		c.round()
	}
	return c
}

// round has a refund in every tenth action, and a fifth of those need approval.
func (c *company) round() {
	var asks, answers, again, outcomes []command
	for _, agent := range c.random.Perm(companyAgents)[:roundActions] {
		action := api.Action{Class: "file.read", Resource: fmt.Sprintf("file:/app/src/file%d.go", c.random.IntN(5000)),
			Cost: contract.Cost{"tokens": c.random.Int64N(20_000), "cost_micros": c.random.Int64N(200_000)}}
		if c.random.IntN(10) == 0 {
			action = api.Action{Class: "refund", Resource: fmt.Sprint("order:", c.random.IntN(1e9)), Cost: contract.Cost{"cost_micros": c.random.Int64N(12_500) * 10_000}}
		}
		asks = append(asks, command{agentName(agent), api.OpInvoke, api.AdmitArgs{MissionID: missionName(agent), Action: action}})
	}
	report := func(ask command, r *api.Record) {
		if r.Code != api.CodeOK {
			c.Fatalf("%+v: %s", ask, r.Reply().Message)
		}
		outcomes = append(outcomes, command{ask.signer, api.OpOutcome, api.OutcomeArgs{MissionID: r.MissionID, AuthorizationID: r.AuthorizationID, Status: api.Succeeded}})
	}
	for i, r := range c.send(asks) {
		if r.Code != api.CodeApprovalRequired {
			report(asks[i], r)
			continue
		}
		again = append(again, asks[i])
		answers = append(answers, command{managers[c.random.IntN(len(managers))], api.OpActionApprove, api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID}})
	}
	c.send(answers)
	for i, r := range c.send(again) {
		if report(again[i], r); time.UnixMilli(r.At).UTC().Month() == time.March {
			c.largeInMarch++
		}
	}
	c.Now += 1000
	c.send(outcomes)
}

// send signs and checks commands on all cores, applies them in order, and returns the record of each.
func (c *company) send(commands []command) (records []*api.Record) {
	items, cores, cluster := make([]fsm.Item, len(commands)), runtime.GOMAXPROCS(0), c.ClusterID()
	var workers sync.WaitGroup
	for core := range cores {
		workers.Go(func() {
			var parsed []*fsm.Command
			for i := core; i < len(commands); i += cores {
				signed, err := contract.Sign(c.signers[commands[i].signer], contract.DomainCommand, api.Command{Cluster: cluster, Tenant: c.Tenant,
					Op: commands[i].op, Nonce: fmt.Sprintf("company-%016d", c.nonce+i), ExpiresAt: c.Now + 60_000, Args: cj1.MustMarshal(commands[i].args)})
				c.Must(err)
				next, refusal := fsm.ParseCommand(signed)
				if refusal != nil {
					c.Fatalf("%s", refusal.Message)
				}
				parsed, items[i] = append(parsed, next), fsm.Item{At: c.Now, Command: next, ModelSet: c.ModelSet}
				if action := next.Action(); action != nil {
					items[i].Assessment = new(assess.Assess(assess.Request{Class: action.Class, Resource: action.Resource, Summaries: true}))
				}
			}
			fsm.Authenticate(parsed)
		})
	}
	workers.Wait()
	c.nonce += len(commands)
	for _, item := range items {
		result := c.Apply(item)
		if result.Refusal != nil {
			c.Fatalf("%s", result.Refusal.Message)
		}
		records = append(records, c.Records[result.Index])
	}
	return records
}
