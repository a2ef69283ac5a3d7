package mcpcmd

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/internal/util/realpath"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWithNoMissionCallersBringCredentials(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	authority := c.Client("authority")
	version := must(authority.NextVersion(t.Context(), contract.Mission{
		MissionID: "work", Tenant: c.Profile.Tenant, Principal: "alice", Objective: "Work", ParticipatingAgents: []string{"agent"},
		ResourceScope: []string{"mcp:s/*"}, AllowedActionClasses: []string{"tool"}, Budget: contract.UnlimitedBudget(),
		FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))
	must(authority.InstallMission(t.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
	credential := func(executor string) client.Credential {
		return must(c.Client("agent").CreateCredential(t.Context(), api.DelegationCreateArgs{MissionID: "work", Name: "ticket", Executor: executor})).Result
	}
	plain, bound := credential(""), credential("executor")

	t.Setenv("CAIN_PROFILE", c.ProfilePath)
	t.Setenv("CAIN_MISSION", "")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	if err := folders.Update(must(realpath.Resolve(".")), func(f *folders.Folder) { // which the gateway must not use
		f.Cluster, f.Tenant, f.Mission = c.Profile.Cluster, c.Profile.Tenant, "work"
	}); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id":1,"result":{"ran":true}}`)
	}))
	defer server.Close()

	for executor, answers := range map[string]map[string]string{
		"":         {"": "needs a CAIN credential", plain.Secret(): `"ran"`, bound.Secret(): "--executor executor"},
		"executor": {"": "needs a CAIN credential", plain.Secret(): `"ran"`, bound.Secret(): `"ran"`},
	} {
		ctx, stop := context.WithCancel(t.Context())
		notes, stderr := io.Pipe()
		exit := make(chan int, 1)
		go func() {
			exit <- run(ctx, io.Discard, stderr, "--upstream", server.URL, "--server", "s", "--executor", executor)
		}()
		line, _ := bufio.NewReader(notes).ReadString('\n')
		notes.Close()
		for key, want := range answers {
			req := must(http.NewRequest(http.MethodPost, strings.TrimSpace(strings.TrimPrefix(line, "cainctl: serving MCP at ")),
				strings.NewReader(`{"id":1,"method":"tools/call","params":{"name":"x"}}`)))
			req.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
			reply := must(http.DefaultClient.Do(req)) //nolint:bodyclose // it is closed below
			got := must(io.ReadAll(reply.Body))
			if reply.Body.Close(); !strings.Contains(string(got), want) {
				t.Errorf("with the executor %q: got %s, want %s", executor, got, want)
			}
		}
		stop()
		<-exit
	}
	if running := must(client.Collect(authority.Actions(t.Context(), "work", api.ActionDispatched))); len(running) > 0 {
		t.Errorf("these were not reported: %+v", running)
	}

	t.Setenv("CAIN_MISSION", "work")
	var stderr strings.Builder
	if run(t.Context(), io.Discard, &stderr, "--upstream", server.URL, "--tls-cert", "c", "--tls-key", "k"); !strings.Contains(stderr.String(), "CAIN_MISSION is set") {
		t.Errorf("with a mission from the environment, and TLS: %s", &stderr)
	}
}
