package fsmtest

import (
	"encoding/base32"
	"fmt"
	"math/rand/v2"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// An Everyday makes actions as the hook and the gateways send them. Its names, digests and
// amounts come from a seed, so that two seeds share only what any two clusters would.
type Everyday struct {
	random *rand.Rand
	home   string
	// MissionID is the mission that Allow prepares.
	MissionID string
	session   string
	prices    string
}

// An EverydayAction is an invoke, with its input if it has one, and its outcome, which lacks the authorization's id.
type EverydayAction struct {
	Invoke  api.InvokeArgs
	Input   *string
	Outcome api.OutcomeArgs
}

// NewEveryday returns the actions of a seed.
func NewEveryday(seed uint64) *Everyday {
	e := &Everyday{random: rand.New(rand.NewPCG(seed, 0))}
	e.home, e.MissionID = "/home/"+e.word(), e.word()+"-"+e.word()
	e.session, e.prices = fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", e.n(1<<32), e.n(1<<16), e.n(1<<16), e.n(1<<16), e.n(1<<48)), e.digest()
	return e
}

func (e *Everyday) n(below int64) int64 { return e.random.Int64N(below) }
func (e *Everyday) digest() string      { return contract.Digest([]byte(e.text())) }

func (e *Everyday) word() string {
	letters := make([]byte, 5+e.n(4))
	for i := range letters {
		letters[i] = byte('a' + e.n(26))
	}
	return string(letters)
}

// text has the form of a client's nonce.
func (e *Everyday) text() string {
	random := make([]byte, 17)
	for i := range random {
		random[i] = byte(e.n(256))
	}
	return base32.StdEncoding.EncodeToString(random)[:26]
}

// Allow makes m a mission that admits the actions.
func (e *Everyday) Allow(m *contract.Mission) {
	m.MissionID = e.MissionID
	m.AllowedActionClasses = []string{"exec", "file.read", "file.write", "model.call", "refund"}
	m.ResourceScope = []string{"customer:**", "file:/**", "model:**", "net:**"}
	m.Budget[contract.MaxCostMicros], m.Budget[contract.MaxActions] = 1_000_000_000_000, 1_000_000
}

func (e *Everyday) action(action api.Action, input string, context map[string]string) EverydayAction {
	a := EverydayAction{Outcome: api.OutcomeArgs{MissionID: e.MissionID, Status: api.Succeeded}}
	if input != "" {
		a.Input, action.InputDigest = &input, contract.Digest([]byte(input))
	}
	a.Invoke.AdmitArgs, a.Invoke.LeaseMS = api.AdmitArgs{MissionID: e.MissionID, Action: action, Context: context}, 30_000
	return a
}

func (e *Everyday) hookContext(tool string) map[string]string {
	return map[string]string{"host": "claude", "tool": tool, "session": e.session, "call": "toolu_01" + e.text()[:22]}
}

// Line is a command line from a hook, with its stakes and a restore point.
func (e *Everyday) Line() EverydayAction {
	lines := []string{"go test ./internal/%s/... -run %s 2>&1 | tail -20", "git add -A && git commit -m 'Fix %s in %s'",
		"sed -i 's/%s/x/' src/%s.py", "npm run build && rm -f dist/%s.js dist/%s.map", "grep -rn %s src/%s | head"}
	root := e.home + "/src/app"
	a := e.action(api.Action{Class: contract.ClassExec, Resource: "file:" + root, Cost: contract.Cost{"runtime_ms": 1}},
		fmt.Sprintf(lines[e.n(int64(len(lines)))], e.word(), e.word()), e.hookContext("Bash"))
	a.Invoke.Stakes = &forecast.Stakes{Paths: forecast.Paths{Home: e.home, TmpDir: "/tmp", Root: root}, RestorePoint: e.digest(),
		Loss: &forecast.Loss{Files: 2, Bytes: e.n(90_000), UniqueFiles: 1}}
	a.Outcome.Cost = contract.Cost{"runtime_ms": 1 + e.n(9000)}
	a.Outcome.Observation = &api.Observation{Effects: []string{"write"}, Changed: []string{"src/" + e.word() + ".py"}}
	return a
}

// Edit is a hook's change of one file.
func (e *Everyday) Edit() EverydayAction {
	return e.action(api.Action{Class: contract.ClassFileWrite, Resource: "file:" + e.home + "/src/app/" + e.word() + ".go",
		InputDigest: e.digest(), Cost: contract.Cost{"bytes_written": 1 + e.n(9000)}}, "", e.hookContext("Edit"))
}

// Refund is a tool call through the MCP gateway.
func (e *Everyday) Refund() EverydayAction {
	customer, cents := e.n(1_000_000), 1+e.n(9000)
	a := e.action(api.Action{Class: "refund", Resource: fmt.Sprint("customer:", customer), Cost: contract.Cost{"cost_micros": cents * 10_000}},
		fmt.Sprintf(`{"amount_cents":%d,"customer":"%d","reason":"the %s arrived damaged"}`, cents, customer, e.word()),
		map[string]string{"tool": "refund", "ticket": fmt.Sprint(e.n(1_000_000))})
	a.Invoke.Executor, a.Outcome.Cost = "executor", a.Invoke.Action.Cost
	return a
}

// ModelCall is a call through the model gateway.
func (e *Everyday) ModelCall() EverydayAction {
	a := e.action(api.Action{Class: contract.ClassModelCall, Resource: "model:openai/" + e.word(),
		Cost: contract.Cost{"cost_micros": 90_000 + e.n(90_000), "tokens": 20_000 + e.n(90_000)}}, "", map[string]string{"prices": e.prices})
	a.Invoke.Executor, a.Outcome.Cost = "executor", contract.Cost{"cost_micros": 1 + e.n(90_000), "tokens": 1 + e.n(20_000)}
	return a
}

// Play has agent invoke the action, and reports its outcome.
func (e *Everyday) Play(w *World, agent string, a EverydayAction) {
	send := func(name string, op api.Op, args any, input *string) Answer {
		w.Now += 1 + e.n(2000)
		return w.Send(w.Sign(name, contract.DomainCommand, api.Command{Cluster: w.ClusterID(), Tenant: w.Tenant, Op: op,
			Nonce: e.text(), ExpiresAt: w.Now + 60_000, Args: cj1.MustMarshal(args)}), input)
	}
	a.Outcome.AuthorizationID = send(agent, api.OpInvoke, a.Invoke, a.Input).ID()
	if a.Invoke.Executor != "" {
		agent = a.Invoke.Executor
	}
	send(agent, api.OpOutcome, a.Outcome, nil).OK()
}
