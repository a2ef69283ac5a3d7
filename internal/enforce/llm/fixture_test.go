package llm

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/enforce/llm/price"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

const (
	testTimeout = time.Minute
	providerKey = "sk-provider-key-0123456789"
	chatPath    = "/openai/v1/chat/completions"
	// A token costs 10 micros as input, and 100 as output.
	testPrices = `models:
  openai/m: {input: $10, output: $100, cache_write: $10, context: 100000, max_output: 10000}
  anthropic/m: {input: $10, output: $100, context: 100000, max_output: 10000}
  gemini/m: {input: $10, output: $100, context: 100000, max_output: 10000}
`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A fixture is one mission, and a provider for it.
type fixture struct {
	*testing.T
	cluster  *testcluster.Cluster
	alice    *client.Client
	mission  string
	provider *mock.Provider
	// upstream is the provider, unless a test replaces it before its first call.
	upstream http.Handler
	config   Config

	mu  sync.Mutex
	log []string
}

// runScenarios runs scenarios side by side on one cluster.
func runScenarios(t *testing.T, scenarios map[string]func(*fixture)) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newFixture(t, cluster))
		})
	}
}

func newFixture(t *testing.T, c *testcluster.Cluster) *fixture {
	f := &fixture{T: t, cluster: c, alice: c.Client("alice"), mission: "m" + strings.ToLower(rand.Text()),
		provider: &mock.Provider{Key: providerKey, InputPrice: 10_000_000, OutputPrice: 100_000_000}}
	f.upstream = f.provider
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.upstream.ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	upstream := Upstream{URL: must(url.Parse(server.URL)), Key: providerKey}
	prices := filepath.Join(t.TempDir(), "prices.yaml")
	must(0, os.WriteFile(prices, []byte(testPrices), 0o600))
	f.config = Config{Agent: c.Client("agent"), Mission: f.mission, Tenant: c.Profile.Tenant, Executor: c.Client("executor"), ExecutorName: "executor",
		Upstreams: map[string]Upstream{"openai": upstream, "anthropic": upstream, "gemini": upstream}, Prices: must(price.Load(prices)), Wait: testTimeout,
		Log: func(line string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.log = append(f.log, line)
		}}
	return f
}

// install makes a version of the mission with a cap in micros. Any failure would end it.
func (f *fixture) install(micros int64, changes ...func(*contract.Mission)) {
	c := f.cluster
	mission := contract.Mission{
		MissionID: f.mission, Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: []string{"model:**"}, AllowedActionClasses: []string{contract.ClassModelCall}, Budget: contract.UnlimitedBudget(),
		FailurePolicy: contract.FailureAbort, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}
	mission.Budget[contract.MaxCostMicros] = micros
	for _, change := range changes {
		change(&mission)
	}
	authority := c.Client("authority")
	version := must(authority.NextVersion(f.Context(), mission))
	must(authority.InstallMission(f.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
}

func budget(d contract.Dimension, amount int64) func(*contract.Mission) {
	return func(m *contract.Mission) { m.Budget[d] = amount }
}

// A served is a running gateway, as its clients see it.
type served struct {
	*fixture
	gateway *Gateway
	url     string
	header  http.Header
	// stop returns when it has drained.
	stop func()
}

func (f *fixture) serve() served {
	options := gateway.Options{Credentials: f.config.Agent == nil}
	listener := must(options.Open(f.config.Log))
	ctx, cancel := context.WithCancel(context.Background())
	s := served{fixture: f, gateway: New(f.config), url: listener.URL(), header: http.Header{}}
	var running sync.WaitGroup
	running.Go(func() { must(0, s.gateway.Serve(ctx, listener)) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	f.Cleanup(s.stop)
	return s
}

func (s served) with(name, value string) served {
	s.header = s.header.Clone()
	s.header.Set(name, value)
	return s
}

func (s served) send(ctx context.Context, path, body string) (*http.Response, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request := must(http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body)))
	request.Header, request.Host, request.Close = s.header, s.header.Get("Host"), true
	return http.DefaultTransport.RoundTrip(request)
}

// open returns when the answer has begun.
func (s served) open(path, body string) io.ReadCloser {
	response := must(s.send(s.Context(), path, body)) //nolint:bodyclose // on cleanup
	s.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		s.Fatalf("got %d: %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return response.Body
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (s served) call(path, body string) answer {
	response := must(s.send(s.Context(), path, body)) //nolint:bodyclose // it does not see through must
	defer response.Body.Close()
	return answer{s.T, response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("got %d, want %d: %.500s", a.status, status, a.body)
	}
	contains(a.t, a.body, parts...)
	return a
}

func (a answer) refused(parts ...string) {
	a.t.Helper()
	if a.is(http.StatusBadRequest, parts...); a.header.Get("X-Should-Retry") != "false" {
		a.t.Errorf("the refusal does not forbid a retry: %v", a.header)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

func chat(limit int, more string) string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":"private prompt"}],"max_completion_tokens":%d%s}`, limit, more)
}

const streamed = `,"stream":true`

func (f *fixture) used(d contract.Dimension) int64 {
	return must(f.alice.Mission(f.Context(), f.mission)).Budget[d.String()].Used
}

// charged waits until nothing is running, and returns the mission's use in micros.
func (f *fixture) charged() int64 {
	f.Helper()
	await(f.T, "every call to settle", func() bool { return len(must(client.Collect(f.alice.Actions(f.Context(), f.mission, "")))) == 0 })
	return f.used(contract.MaxCostMicros)
}

func (f *fixture) chargedTheBill() {
	f.Helper()
	if charged, bill := f.charged(), f.provider.Bill().Micros; charged != bill {
		f.Errorf("the ledger has %d micros, and the bill %d", charged, bill)
	}
}

// decisions returns the holds that were allowed, in micros, and the number of denials.
func (f *fixture) decisions() (holds []int64, denials int) {
	for _, entry := range must(client.Collect(f.alice.Journal(f.Context(), api.JournalFilter{Mission: f.mission, Kind: api.KindDecision}))) {
		if entry.Record.Verdict == api.Allow {
			holds = append(holds, entry.Record.Charge["max_cost_micros"])
		} else {
			denials++
		}
	}
	return holds, denials
}

// holdAnswers keeps the provider from answering until release is called. arrived gets each call.
func (f *fixture) holdAnswers() (arrived chan mock.Call, release func()) {
	arrived, open := make(chan mock.Call, 1000), make(chan struct{})
	f.provider.Plan = func(call mock.Call) mock.Answer {
		arrived <- call
		select {
		case <-open:
		case <-f.Context().Done():
		}
		return mock.Answer{}
	}
	return arrived, sync.OnceFunc(func() { close(open) })
}

func (f *fixture) answers(a mock.Answer) { f.provider.Plan = func(mock.Call) mock.Answer { return a } }

func (f *fixture) cancelMission() { must(f.alice.Cancel(f.Context(), "alice", f.mission, "enough")) }
