package run

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestModels(t *testing.T) {
	t.Parallel()
	const key = "sk-the-real-key-0123456789"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	version, err := c.Client("authority").NextVersion(t.Context(), contract.Mission{
		MissionID: "m", Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: []string{"model:**"}, AllowedActionClasses: []string{contract.ClassModelCall}, Budget: contract.UnlimitedBudget(),
		FailurePolicy: contract.FailureAbort, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()})
	check(err)
	signed, err := version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice"))
	check(err)
	_, err = c.Client("authority").InstallMission(t.Context(), signed)
	check(err)

	upstream := func(key string) *url.URL {
		server := httptest.NewServer(&mock.Provider{Key: key, Plan: func(call mock.Call) mock.Answer {
			if call.Stream {
				return mock.Answer{Interval: time.Hour}
			}
			return mock.Answer{}
		}})
		t.Cleanup(server.Close)
		return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	}
	config := llm.Config{Agent: c.Client("agent"), Mission: "m", Executor: c.Client("executor"), ExecutorName: "executor",
		Upstreams: map[string]llm.Upstream{"local": {URL: upstream(key), Key: key}, "openai": {URL: upstream("an API key"), ChatGPT: upstream("own-login")}}}
	policy := &confine.Policy{Isolation: &confine.Isolation{Home: t.TempDir()}}
	codex := policy.Isolation.Home + "/.codex/config.toml"
	check(os.Mkdir(filepath.Dir(codex), 0o700))
	check(os.WriteFile(codex, []byte("[kept]\r\na = 1\r\n"), 0o600))
	serve := func(ctx context.Context, config llm.Config) (*Models, map[string]string) {
		m, variables := &Models{Config: config}, map[string]string{}
		env, err := m.Serve(ctx, func(netip.AddrPort) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }, policy)
		check(err)
		t.Cleanup(m.Close)
		for _, entry := range env {
			name, value, _ := strings.Cut(entry, "=")
			variables[name] = value
		}
		if text, _ := os.ReadFile(codex); !strings.Contains(string(text), variables["OPENAI_BASE_URL"]) || !strings.Contains(string(text), "[kept]") {
			t.Errorf("Codex's settings are %q", text)
		}
		return m, variables
	}
	open := func(base, key, more string) io.ReadCloser {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, base+"/chat/completions",
			strings.NewReader(`{"model":"x","messages":[{"role":"user","content":"hi"}],"max_completion_tokens":9`+more+`}`))
		check(err)
		request.Header = http.Header{"Authorization": {"Bearer " + key}, "Chatgpt-Account-Id": {"account"}}
		response, err := http.DefaultTransport.RoundTrip(request)
		check(err)
		return response.Body
	}
	expect := func(body io.ReadCloser, want string) {
		t.Helper()
		defer body.Close()
		if text, err := io.ReadAll(body); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("got %s, %v; want %s", text, err, want)
		}
	}

	ctx, stop := context.WithCancel(t.Context())
	m, env := serve(ctx, config)
	if len(env) != 3 || env["LOCAL_API_KEY"] != llm.StandInKey || !slices.Contains(m.Hosts(), config.Upstreams["local"].URL.String()) {
		t.Errorf("%v, %v", env, m.Hosts())
	}
	expect(open(env["LOCAL_BASE_URL"], env["LOCAL_API_KEY"], ""), "usage")
	expect(open(env["OPENAI_BASE_URL"], "own-login", ""), "usage")
	expect(open(env["OPENAI_BASE_URL"]+"/other", "own-login", ""), "NOT_FOUND")
	stream := open(env["LOCAL_BASE_URL"], "", `,"stream":true`)
	stop()
	expect(stream, "CAIN ended the call")
	m.Close()
	mission, err := c.Client("agent").Mission(t.Context(), "m")
	check(err)
	if got := m.Report(); got.Calls != 3 || got.Refusals["NOT_FOUND"] != 1 || got.Tokens != mission.Budget["max_tokens"].Used || mission.Budget["max_concurrency"].Used != 0 {
		t.Errorf("%+v, and the ledger has %+v", got, mission.Budget)
	}

	config.Executor, config.Off = nil, "model calls are off"
	_, env = serve(t.Context(), config)
	expect(open(env["LOCAL_BASE_URL"], "", ""), config.Off)
	serve(t.Context(), config) // one that gets no call closes too
}
