package server_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// The lines of a batch are assessed before the version at its start is applied.
func TestLinesAreAssessedAgainForANewVersion(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	request := func(name string, op api.Op, args any, input *string) api.Request {
		return api.Request{Input: input, Command: must(contract.Sign(c.Signer(name), contract.DomainCommand, api.Command{
			Cluster: c.Profile.Cluster, Tenant: c.Profile.Tenant, Op: op, Args: cj1.MustMarshal(args), Nonce: rand.Text(), ExpiresAt: time.Now().Add(time.Minute).UnixMilli(),
		}))(t)}
	}
	run := func(line string) api.Request {
		action := api.Action{Class: "exec", Resource: "file:/app", InputDigest: contract.Digest([]byte(line))}
		return request("agent", api.OpAdmit, api.AdmitArgs{MissionID: "m", Action: action}, &line)
	}
	for _, version := range []struct{ prohibited, allowed string }{{"ls -l", "ls -t"}, {"ls -t", "ls -l"}} {
		next := must(c.Client("authority").NextVersion(t.Context(), contract.Mission{
			MissionID: "m", Tenant: c.Profile.Tenant, Principal: "alice", ResourceScope: []string{"file:/app/**"}, ParticipatingAgents: []string{"agent"},
			AllowedActionClasses: []string{"exec"}, Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
			ProhibitedOutcomes: []contract.Prohibition{{ID: "command:" + version.prohibited, Severity: contract.SeverityLow}}, ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
		}))(t)
		install := must(next.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))(t)
		replies := c.Node(c.Leader()).Submit(t.Context(), []api.Request{request("authority", api.OpMissionInstall, install, nil), run(version.prohibited), run(version.allowed)})
		for i, want := range []api.Code{api.CodeOK, api.CodeProhibitedOutcome, api.CodeOK} {
			if replies[i].Code != want {
				t.Errorf("with %q prohibited, reply %d is %s, not %s: %s", version.prohibited, i, replies[i].Code, want, replies[i].Message)
			}
		}
	}
}
