package demo

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

const (
	capMicros      = 1_000_000
	runawayCallers = 8

	researchFile = "../research.yaml"
	research     = `mission_id: research
principal: alice
participating_agents: [agent]
allowed_action_classes: [model.call]
resource_scope: ["model:openai/**"]
budget: {max_cost: $1.00, max_tokens: unlimited, max_actions: 1000, max_concurrency: 8}
`
	pricesFile = "../prices.yaml"
	prices     = "models:\n  openai/example: {input: $5.00, output: $25.00, context: 128000, max_output: 16384}\n"
	modelCall  = `{"model": "example", "max_completion_tokens": 2000, "messages": [{"role": "user", "content": "Try again."}]}`
)

func capSpend(s *tour) {
	s.section("An agent calls a model in an endless loop. The gateway stops it at its mission's cap of $1.00.")
	s.write(researchFile, research)
	s.write(pricesFile, prices)
	s.typed("cat " + researchFile)
	s.quote(research)
	s.run(0, "Installed version 1", "mission", "apply", researchFile, "--yes")

	provider := &mock.Provider{InputPrice: 5_000_000, OutputPrice: 25_000_000, Plan: func(mock.Call) mock.Answer { return mock.Answer{OutputTokens: 900} }}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if s.check(err); s.err != nil {
		return
	}
	upstream := &http.Server{Handler: provider}
	go upstream.Serve(listener) //nolint:errcheck // it returns when it is closed
	defer upstream.Close()
	s.remark("the provider is a mock inside this demo, which keeps its own bill")
	address := s.startGateway("http://" + listener.Addr().String())

	s.remark("%d threads of the agent each call http://%s/openai/v1 until they are refused:", runawayCallers, address)
	refusals := make(chan error, runawayCallers)
	for range runawayCallers {
		go func() { refusals <- s.callUntilRefused(address) }()
	}
	if s.await("the agent to be stopped", func() bool { return len(refusals) == runawayCallers }); s.err != nil {
		return
	}
	var refusal string
	for range runawayCallers {
		refusal = (<-refusals).Error()
		s.require(strings.HasPrefix(refusal, "400 ") && strings.Contains(refusal, "$"), "a call failed, but not at the cap: "+refusal)
	}
	s.quote(refusal)

	bill, charged := provider.Bill(), s.spent("research")
	s.remark("the mock's own bill, and the cluster's ledger:")
	s.quote(fmt.Sprintf("bill    %s for %d calls\nledger  %s\ncap     %s",
		yamlfile.FormatMoney(bill.Micros), bill.Calls, yamlfile.FormatMoney(charged), yamlfile.FormatMoney(capMicros)))
	s.require(bill.Calls > 0 && bill.Micros == charged && charged <= capMicros, "the bill, the ledger and the cap do not agree")
}

func (s *tour) startGateway(upstream string) (address string) {
	port, err := freePorts(1)
	s.check(err)
	address = fmt.Sprintf("127.0.0.1:%d", port)
	s.run(0, "", "identity", "add", "executor", "--role", "executor")
	gateway := s.begin(" &", "llm", "--mission", "research", "--listen", address, "--upstream", "openai="+upstream, "--prices", pricesFile)
	s.await("the gateway to listen", func() bool {
		if gateway.ended() {
			s.failf("the gateway stopped:\n%s", &gateway.output)
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

// callUntilRefused is the runaway agent. It returns the status and message that stopped it.
func (s *tour) callUntilRefused(address string) error {
	for {
		req, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://"+address+"/openai/v1/chat/completions", strings.NewReader(modelCall))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		var answer struct{ Error struct{ Message string } }
		err = json.NewDecoder(resp.Body).Decode(&answer)
		if resp.Body.Close(); err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", resp.Status, answer.Error.Message)
		}
	}
}

// spent returns a mission's cost in micro-dollars, once none of its actions is running.
func (s *tour) spent(mission string) int64 {
	var view api.MissionSummary
	s.await("the calls to settle", func() bool {
		p := s.spawn(s.cainctl, "mission", "show", mission, "--json")
		if s.await("the mission's status", p.ended); s.err == nil {
			s.check(json.Unmarshal(p.output.Bytes(), &view))
		}
		running := view.Budget[contract.MaxConcurrency.String()]
		return running.Used+running.Held == 0
	})
	return view.Budget[contract.MaxCostMicros.String()].Used
}
