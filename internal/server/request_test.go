package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/testkit/authenticator"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func signRequest(t *testing.T, c *testcluster.Cluster, signer contract.Signer, op api.Op, args any) api.Request {
	t.Helper()
	return api.Request{Command: must(contract.Sign(signer, contract.DomainCommand, api.Command{
		Cluster: c.Profile.Cluster, Tenant: c.Profile.Tenant, Op: op, Args: cj1.MustMarshal(args),
		Nonce: rand.Text(), ExpiresAt: time.Now().Add(4 * time.Minute).UnixMilli(),
	}))(t)}
}

func request(t *testing.T, c *testcluster.Cluster, name string, op api.Op, args any) api.Request {
	t.Helper()
	return signRequest(t, c, c.Signer(name), op, args)
}

func readToken(t *testing.T, c *testcluster.Cluster, name string, change func(*api.ReadToken)) contract.Signed {
	t.Helper()
	token := api.ReadToken{Cluster: c.Profile.Cluster, Tenant: c.Profile.Tenant, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}
	if change != nil {
		change(&token)
	}
	return must(contract.Sign(c.Signer(name), contract.DomainReadToken, token))(t)
}

func TestOnlyAFewAssertionsOfABatchAreChecked(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	byKeyFile := request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "f"})
	byPasskey := api.Request{Command: authenticator.New("unknown", "https://approvals.example.com").Sign(byKeyFile.Command)}
	requests := append(slices.Repeat([]api.Request{byPasskey}, api.MaxBatchCommands-1), byKeyFile)
	codes := map[api.Code]int{}
	for _, reply := range c.Node(c.Follower()).Submit(t.Context(), requests) {
		codes[reply.Code]++
	}
	if codes[api.CodeUnknownKey] != 16 || codes[api.CodeRateLimited] != len(requests)-17 || codes[api.CodeOK] != 1 {
		t.Fatalf("got %v", codes)
	}
}

func TestBatchIsDecidedInOrder(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	bob, fact := contract.NewSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))), api.Fact{Name: "f"}
	byBob := signRequest(t, c, bob, api.OpFactAssert, fact)
	forged := request(t, c, "alice", api.OpFactAssert, fact)
	forged.Command.Sig = byBob.Command.Sig
	withInput := request(t, c, "alice", api.OpFactAssert, fact)
	withInput.Input = new("text")
	unbound := request(t, c, "agent", api.OpAdmit, api.AdmitArgs{MissionID: "m",
		Action: api.Action{Class: contract.ClassExec, Resource: "file:/tmp", InputDigest: contract.Digest([]byte("ls"))}})
	unbound.Input = new("pwd")
	steps := []struct {
		request api.Request
		want    api.Code
	}{
		{byBob, api.CodeUnknownKey},
		{request(t, c, "operator", api.OpIdentityAdd, api.IdentityAddArgs{Name: "bob", Key: bob.Key(), Roles: []api.Role{api.RoleHuman}}), api.CodeOK},
		{byBob, api.CodeOK},
		{byBob, api.CodeReplay},
		{forged, api.CodeBadSignature},
		{withInput, api.CodeInputMismatch},
		{unbound, api.CodeInputMismatch},
		{request(t, c, "agent", api.OpFactAssert, fact), api.CodeForbidden},
	}
	var requests []api.Request
	for _, step := range steps {
		requests = append(requests, step.request)
	}
	replies := c.Node(c.Follower()).Submit(t.Context(), requests)
	for i, step := range steps {
		if replies[i].Code != step.want {
			t.Fatalf("command %d: got %s (%s), want %s", i, replies[i].Code, replies[i].Message, step.want)
		}
	}
	original := replies[3].Original
	must(original.Receipt.Verify(c.Config(0).Trust))(t)
	if !original.OK || original.Receipt.Record != replies[2].Receipt.Record {
		t.Errorf("the replay's original is %+v, want %+v", original, replies[2])
	}
}

func TestReadTokens(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	forged := readToken(t, c, "alice", nil)
	forged.Key = c.Signer("operator").Key()
	for name, token := range map[string]contract.Signed{
		"forged":        forged,
		"other domain":  request(t, c, "alice", api.OpFactAssert, api.Fact{Name: "f"}).Command,
		"other cluster": readToken(t, c, "alice", func(r *api.ReadToken) { r.Cluster = "other" }),
		"expired":       readToken(t, c, "alice", func(r *api.ReadToken) { r.ExpiresAt = time.Now().Add(-time.Minute).UnixMilli() }),
		"too long":      readToken(t, c, "alice", func(r *api.ReadToken) { r.ExpiresAt += api.MaxReadTokenLifeMS }),
	} {
		for _, reply := range []api.Reply{c.Node(1).Read(t.Context(), token, api.Query{Route: api.RouteFacts}), c.Node(1).Status(t.Context(), token)} {
			if reply.Code != api.CodeTokenInvalid {
				t.Errorf("%s: got %s", name, reply.Code)
			}
		}
	}
	stranger := readToken(t, c, "alice", func(r *api.ReadToken) { r.Tenant = "other" })
	if reply := c.Node(1).Status(t.Context(), stranger); reply.Code != api.CodeUnknownKey {
		t.Errorf("status for another tenant's key: got %s", reply.Code)
	}
}
