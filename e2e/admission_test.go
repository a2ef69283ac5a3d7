package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestAnAdmissionSurvivesALeaderChange(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := &tenant{t, c.Profile}
	tn.install(100)
	successor := c.Follower()
	admission := must(tn.as("agent").Admit(t.Context(), payment(1), nil))
	must(tn.as("admin").TransferLeader(t.Context(), c.ID(successor)))
	must(tn.as("agent").Dispatch(t.Context(), dispatchOf(admission)))
}

func TestAnInputReachesNoDisk(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := &tenant{t, c.Profile}
	tn.install(100)
	agent, args := tn.as("agent"), pay(1)
	args.Context = map[string]string{"ticket": "journaled-ticket"}
	must(agent.Invoke(t.Context(), args, new(`{"password":"private-one"}`)))
	policy := must(tn.as("operator").Policy(t.Context())).Policy
	policy.Version, policy.Summaries = "quiet", false
	must(tn.as("operator").SetPolicy(t.Context(), policy))
	must(agent.Invoke(t.Context(), args, new("private-two")))
	c.Converge()

	for i := range c.Size() {
		c.Stop(i)
		var stored []byte
		must(0, filepath.WalkDir(c.Config(i).DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				stored = append(stored, must(os.ReadFile(path))...)
			}
			return err
		}))
		// The context shows that the search can see what is stored.
		if bytes.Contains(stored, []byte("private-")) || !bytes.Contains(stored, []byte("journaled-ticket")) {
			t.Errorf("node %d stores an input, or not the context", i)
		}
	}
}

func TestRatesAreLimitedBeforeTheLog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tuning clusterdir.Tuning
		other  string
	}{
		"an agent with its delegate": {clusterdir.Tuning{AgentRate: 20}, "child"},
		"a tenant":                   {clusterdir.Tuning{TenantRate: 20}, "executor"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := cluster{testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: c.tuning})}
			tn := &tenant{t, nodes.Profile}
			tn.install(1000)
			signer := seededSigner(1)
			must(tn.as("agent").CreateDelegation(t.Context(), api.DelegationCreateArgs{MissionID: missionID, Name: "child", Key: signer.Key()}))
			if c.other != "child" {
				signer = tn.signer(c.other)
			}
			// Each key sends what a rate of its own would allow.
			other, agent := must(client.New(tn.profile.Config(signer))), tn.as("agent")
			defer other.Close()
			var batch []api.Request
			for range 19 {
				for _, sender := range []*client.Client{agent, other} {
					var request api.Request
					must(0, json.Unmarshal(must(sender.Prepare(api.OpAdmit, payment(1), nil)).Bytes(), &request))
					batch = append(batch, request)
				}
			}
			before, limited := len(nodes.records("dev")), 0
			for _, reply := range nodes.Node(0).Submit(t.Context(), batch) {
				if reply.Code == api.CodeRateLimited {
					limited++
				}
			}
			if journaled := len(nodes.records("dev")) - before; limited == 0 || journaled != len(batch)-limited {
				t.Errorf("of %d commands, %d were limited and %d journaled", len(batch), limited, journaled)
			}
		})
	}
}
