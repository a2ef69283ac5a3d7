package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// sampleCredential has the seed 0, 1, ... 31. The Python package's tests have it too.
const sampleCredential = "cain_aeaacaqdaqcqmbyibefawdanbyhraeiscmkbkfqxdamrugy4dupb6zdfoyqhg5lqobxxe5baoruwg23for7dcnzam5qxizlxmf4rhrjhge"

func TestCredentialText(t *testing.T) {
	c := must(client.ParseCredential("\uFEFF " + sampleCredential + "\r\n"))
	if c.Tenant != "dev" || c.Mission != "support" || c.Name != "ticket~17" || c.Executor != "gateway" || c.Secret() != sampleCredential {
		t.Fatalf("got %#v", c)
	}
	if printed := fmt.Sprintf("%v %+v %#v", c, &c, c); printed != "dev/support/ticket~17 dev/support/ticket~17 dev/support/ticket~17" {
		t.Errorf("it prints as %s", printed)
	}
	for i := len(client.CredentialPrefix); i < len(sampleCredential); i++ {
		before, after := sampleCredential[:i], sampleCredential[i+1:]
		for _, text := range []string{before, before + after, before + "a" + after, before + "b" + after, before + "\n" + sampleCredential[i:]} {
			if _, err := client.ParseCredential(text); text != sampleCredential && (err == nil || !strings.Contains(err.Error(), "checksum")) {
				t.Fatalf("%q gave %v", text, err)
			}
		}
	}
}

func TestCredentialOnARealCluster(t *testing.T) {
	c, ctx := testcluster.Start(t, testcluster.Options{}), t.Context()
	openMission(t, c)
	agent := c.Client("agent")
	credential := must(agent.CreateCredential(ctx, api.DelegationCreateArgs{MissionID: "m", Name: "ticket"})).Result
	t.Setenv("CAIN_PROFILE", c.ProfilePath)
	t.Setenv("CAIN_CREDENTIAL", credential.Secret()+"\n")
	own := must(client.FromEnvironment())
	defer own.Close()
	pay := api.InvokeArgs{AdmitArgs: api.AdmitArgs{Action: api.Action{Class: "pay", Resource: "order:1"}}}
	holders := []*client.Client{own, agent.WithCredential(credential)}
	for _, holder := range holders {
		if name := must(holder.Tenant(ctx)).Caller.Name; name != "agent/"+credential.Name {
			t.Errorf("it reads as %s", name)
		}
		if _, err := holder.Invoke(ctx, pay, nil); client.CodeOf(err) != api.CodeApprovalRequired {
			t.Errorf("an action that names no mission: %v", err)
		}
	}
	must(own.RevokeDelegation(ctx, api.DelegationRevokeArgs{Name: credential.Name}))
	for _, holder := range holders {
		_, acting := holder.Invoke(ctx, pay, nil)
		_, reading := holder.Mission(ctx, "m")
		if client.CodeOf(acting) != api.CodeDelegationEnded || client.CodeOf(reading) != api.CodeDelegationEnded {
			t.Errorf("after the revocation: %v; %v", acting, reading)
		}
	}
}
