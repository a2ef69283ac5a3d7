//go:build compose

package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// startProvider runs the mock as https://provider:8443 on the project's network.
func (c *cluster) startProvider() {
	folder := c.t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-o", folder, "./testdata/provider")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if out, err := build.CombinedOutput(); err != nil {
		c.t.Fatalf("%v\n%s", err, out)
	}
	pair := must(must(clusterdir.LoadAuthority(c.dir)).API("provider", []string{"provider"}))
	if err := pair.Write(filepath.Join(folder, "tls.pem"), filepath.Join(folder, "tls.key")); err != nil {
		c.t.Fatal(err)
	}
	container := must(docker(nil, "create", "--network", c.name+"_default", "--network-alias", "provider", "--user", "0", "--entrypoint", nodeFolder+"/provider", c.name+":local"))[0]
	c.t.Cleanup(func() { must(docker(nil, "rm", "--force", container)) })
	must(docker(nil, "cp", folder+"/.", container+":"+nodeFolder))
	must(docker(nil, "start", container))
}

// gatewayFiles lists the files in a folder of the gateway's container.
func (c *cluster) gatewayFiles(folder string) (names []string) {
	archive := tar.NewReader(bytes.NewReader(must(exec.Command("docker", "cp", must(c.container(gatewayService))+":"+folder, "-").Output())))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if header.Size > 0 {
			names = append(names, filepath.Base(header.Name))
		}
	}
	return names
}

func TestTheGatewayChargesACredentialWithOnlyAnExecutorsKey(t *testing.T) {
	c := startCluster(t, 3)
	c.startProvider()
	port := testcluster.ReservePorts(t, 1)
	// Every provider is the mock, and no key of the user's gets in.
	flags := "--upstream openai=https://provider:8443 --upstream anthropic=https://provider:8443 --upstream gemini=https://provider:8443"
	c.make("gateway", fmt.Sprint("GATEWAY_PORT=", port), "CAIN_LLM_FLAGS="+flags, "OPENAI_API_KEY=provider-key", "ANTHROPIC_API_KEY=", "GEMINI_API_KEY=")
	if keys, roots := c.gatewayFiles(nodeFolder+"/keys"), c.gatewayFiles("/etc/ssl/certs"); !slices.Equal(keys, []string{"executor"}) || len(roots) == 0 {
		t.Errorf("the gateway has the keys %v, and the roots %v", keys, roots)
	}

	alice := c.as("alice")
	version := must(alice.NextVersion(t.Context(), contract.Mission{
		MissionID: "chat", Tenant: c.profile.Tenant, Principal: "alice", Objective: "Answer questions",
		ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{contract.ClassModelCall}, ResourceScope: []string{"model:openai/*"},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))
	must(alice.InstallMission(t.Context(), must(version.Sign(c.key("authority"), c.key("planner"), c.key("alice")))))
	credential := must(c.as("agent").CreateCredential(t.Context(), api.DelegationCreateArgs{MissionID: "chat", Name: "ticket", Executor: gatewayExecutor})).Result
	web := must(trusting(filepath.Join(c.dir, c.profile.CA)))
	for key, want := range map[string]int{"provider-key": http.StatusUnauthorized, credential.Secret(): http.StatusOK} {
		req := must(http.NewRequest(http.MethodPost, fmt.Sprintf("https://127.0.0.1:%d/openai/v1/chat/completions", port),
			strings.NewReader(`{"model":"gpt-5.4-mini","max_tokens":50,"messages":[{"role":"user","content":"Hello"}]}`)))
		req.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
		reply := must(web.Do(req)) //nolint:bodyclose // it is closed below
		body := must(io.ReadAll(reply.Body))
		if reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("got %d %s, want %d", reply.StatusCode, body, want)
		}
	}
	c.docker(gatewayService, "stop")
	if code := c.docker(gatewayService, "inspect", "--format", "{{.State.ExitCode}}"); code[0] != "0" {
		t.Errorf("the gateway stopped with the exit code %s", code)
	}
	mission := must(alice.Mission(t.Context(), "chat"))
	if cost := mission.Budget[contract.MaxCostMicros.String()]; cost.Used == 0 {
		t.Errorf("the mission was not charged: %+v", mission.Budget)
	}
}
