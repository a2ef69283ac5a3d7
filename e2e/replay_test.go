package e2e

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
)

// command returns a command that is valid long enough to be sent again after the slowest restart.
func (tn *tenant) command(op api.Op, args any) api.Command {
	return api.Command{Cluster: tn.profile.Cluster, Tenant: tn.profile.Tenant, Op: op, Args: cj1.MustMarshal(args),
		Nonce: rand.Text(), ExpiresAt: time.Now().Add(4 * time.Minute).UnixMilli()}
}

func requestBody(signer contract.Signer, command any) string {
	return string(cj1.MustMarshal(api.Request{Command: must(contract.Sign(signer, contract.DomainCommand, command))}))
}

// firstReply unwraps the REPLAY that post gets if it had to send twice.
func firstReply(t *testing.T, reply api.Reply) api.Reply {
	t.Helper()
	if reply.Original != nil {
		reply = *reply.Original
	}
	if !reply.OK {
		t.Fatalf("%s: %s", reply.Code, reply.Message)
	}
	return reply
}

func TestCapturedRequestSpendsNothingAfterARestart(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "captured")
	tn.install(100)
	captured := requestBody(tn.signer("agent"), tn.command(api.OpInvoke, pay(40)))
	first := firstReply(t, post(t, tn.profile.Endpoints[0], captured))
	size := len(c.records(tn.profile.Tenant))

	for _, fromSnapshot := range []bool{false, true} {
		c.restartAll(fromSnapshot)
		for _, endpoint := range tn.profile.Endpoints {
			again := post(t, endpoint, captured)
			if again.Code != api.CodeReplay || firstReply(t, again).Receipt.Record != first.Receipt.Record {
				t.Fatalf("replayed at %s: %+v", endpoint, again)
			}
		}
		tn.wantBudget(api.Usage{Limit: 100, Used: 40})
	}
	for _, record := range c.records(tn.profile.Tenant)[size:] {
		if record.Command != nil {
			t.Errorf("a replay was journaled: %+v", record)
		}
	}
}

func TestLostReplyIsSettledByTheNextLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	tn := newTenant(t, c.Profile, "lost")
	tn.install(100)
	command := tn.command(api.OpInvoke, pay(40))
	body := requestBody(tn.signer("agent"), command)
	lost := firstReply(t, post(t, tn.profile.Endpoints[0], body))
	c.changeLeader()

	settled := must(tn.as("agent").Send(t.Context(), must(client.ParseCommand([]byte(body)))))
	if !settled.Replayed || settled.Receipt.Index != lost.Receipt.Index || settled.Receipt.Record != lost.Receipt.Record {
		t.Errorf("settled as %+v, but the first reply was %+v", settled, lost.Receipt)
	}
	command.Args = cj1.MustMarshal(pay(41))
	if reply := post(t, tn.profile.Endpoints[0], requestBody(tn.signer("agent"), command)); reply.Code != api.CodeNonceReused {
		t.Errorf("the same nonce with another cost: %+v", reply)
	}
	tn.wantBudget(api.Usage{Limit: 100, Used: 40})
}

func TestDevSetUpAgainJournalsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	newTenant(t, c.Profile, "again")
	before := len(c.records("again"))
	tn := newTenant(t, c.Profile, "again")
	identities := must(client.Collect(tn.as("auditor").Identities(t.Context())))
	if after := len(c.records("again")); len(identities) != 7 || after != before {
		t.Errorf("%d identities; %d records, then %d", len(identities), before, after)
	}
}
