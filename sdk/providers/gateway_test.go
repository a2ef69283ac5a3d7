package providers

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/ports"
)

const (
	providerKey = "the-providers-key"
	waitTimeout = time.Minute
)

// A mission is one test's.
type mission struct {
	t  *testing.T
	id string
}

var missions atomic.Int64

func newMission(t *testing.T, maxCost string) mission {
	m := mission{t, fmt.Sprint("m", missions.Add(1))}
	cainctl(t, "mission", "apply", "--yes", writeFile(t, "mission.yaml", fmt.Sprintf(`mission_id: %s
principal: alice
participating_agents: [agent]
allowed_action_classes: [model.call]
resource_scope: ["model:**"]
budget: {max_cost: %s, max_tokens: 100M, max_delegations: 1, max_delegation_depth: 1}
`, m.id, maxCost)))
	return m
}

// used returns what the ledger has charged, with the holds of running calls.
func (m mission) used() (micros, tokens int64) {
	view, err := alice.Mission(m.t.Context(), m.id)
	if err != nil {
		m.t.Error(err)
	}
	return view.Budget[contract.MaxCostMicros.String()].Used, view.Budget[contract.MaxTokens.String()].Used
}

// settled is used, once no call is running.
func (m mission) settled() (micros, tokens int64) {
	m.t.Helper()
	await(m.t, "the calls to settle", func() bool {
		running, err := client.Collect(alice.Actions(m.t.Context(), m.id, api.ActionDispatched))
		return err == nil && len(running) == 0
	})
	return m.used()
}

// An endpoint is all that an SDK is told.
type endpoint struct{ url, key string }

// gateway starts one that acts as the mission's agent.
func (m mission) gateway(provider http.Handler, prices priceList) endpoint {
	return endpoint{"http://" + startGateway(m.t, provider, prices, "--mission", m.id), "unused"}
}

func startGateway(t *testing.T, provider http.Handler, prices priceList, args ...string) (address string) {
	upstream := httptest.NewServer(provider)
	t.Cleanup(upstream.Close)
	port, release, err := ports.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	address = ports.Address(port)
	cmd := command(t.Context(), "cainctl", append([]string{"llm", "--listen", address, "--prices", writeFile(t, "prices.yaml", prices.file())}, args...)...)
	for _, name := range []string{"openai", "anthropic", "gemini"} {
		cmd.Args = append(cmd.Args, "--upstream", name+"="+upstream.URL)
		cmd.Env = append(cmd.Env, strings.ToUpper(name)+"_API_KEY="+providerKey)
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var ended atomic.Bool
	go func() { _ = cmd.Wait(); ended.Store(true) }()
	t.Cleanup(func() {
		await(t, "the gateway to end", ended.Load)
		if text := output.String(); t.Failed() || strings.Contains(text, providerKey) || strings.Contains(text, prompt) {
			t.Errorf("the gateway wrote:\n%s", text)
		}
	})
	await(t, "the gateway to listen", func() bool {
		if ended.Load() {
			t.Fatal("the gateway did not start")
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

// cainctl returns the command's standard output.
func cainctl(t *testing.T, args ...string) string {
	t.Helper()
	cmd := command(t.Context(), "cainctl", args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("cainctl %s: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func writeFile(t *testing.T, name, text string) (path string) {
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
