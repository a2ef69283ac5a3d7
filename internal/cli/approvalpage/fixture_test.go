package approvalpage

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/gateway"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A fixture is a real cluster with a page on it. In its mission, refunds need maria or omar, and payouts both.
type fixture struct {
	*testcluster.Cluster
	t                     *testing.T
	origin, address       string
	page, agent, operator *client.Client
	// links are the latest invitations, by name.
	links   map[string]string
	tickets sync.Map

	mu     sync.Mutex
	logged []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() (seed string, signer contract.Signer) {
	_, private, _ := ed25519.GenerateKey(nil)
	return base64.RawURLEncoding.EncodeToString(private.Seed()), contract.NewSigner(private)
}

// newFixture serves the page under an origin, in which PORT stands for the port that it gets.
func newFixture(t *testing.T, origin string) *fixture {
	c := testcluster.Start(t, testcluster.Options{ClientTimeout: time.Minute})
	f := &fixture{Cluster: c, t: t, agent: c.Client("agent"), operator: c.Client("operator"), links: map[string]string{}}
	_, signer := newKey()
	must(f.operator.AddIdentity(t.Context(), api.IdentityAddArgs{Name: "approvals-page", Key: signer.Key(), Roles: []api.Role{api.RoleApprovalPage}}))
	f.page = must(client.New(c.Profile.Config(signer)))
	t.Cleanup(f.page.Close)

	listener := must((&gateway.Options{WebPage: true, MaxConnections: 64}).Open(nil))
	f.address, f.origin = listener.URL(), strings.Replace(origin, "PORT", must(url.Parse(listener.URL())).Port(), 1)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := Serve(ctx, listener, Config{Cluster: f.page, Tenant: "dev", Origin: f.origin, Log: f.log}); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { cancel(); serving.Wait() })

	f.invite("maria")
	f.invite("omar")
	managers := contract.GroupOf("maria", "omar")
	mission := contract.Mission{MissionID: "refunds", Tenant: "dev", Principal: "alice", Objective: "Refund customers",
		ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"deploy", "payout", "refund"}, ResourceScope: []string{"customer:**"},
		RequiredApprovals: []contract.RequiredApproval{{AnyOf: managers, When: "class:refund"}, {AnyOf: managers, Count: 2, When: "class:payout"}, {Approver: "alice", When: "class:deploy"}},
		Budget:            contract.Budget{5000, 1e12, 2e6, 36e5, 200, 1e8, contract.Unlimited, 20, 100, 200, 1000, 2}, ApprovalTimeoutMS: 24 * 36e5,
		FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: time.Now().Add(72 * time.Hour).UnixMilli()}
	alice := c.Client("alice")
	version := must(alice.NextVersion(t.Context(), mission))
	must(alice.InstallMission(t.Context(), must(version.Sign(c.Signer("authority"), c.Signer("planner"), c.Signer("alice")))))
	return f
}

func (f *fixture) log(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.logged = append(f.logged, line)
}

func (f *fixture) invite(name string) (link string) {
	seed, signer := newKey()
	must(f.operator.InvitePasskey(f.t.Context(), api.Invitation{Name: name, Key: signer.Key(), Origin: f.origin, ExpiresAt: time.Now().Add(time.Hour).UnixMilli()}))
	f.links[name] = fmt.Sprintf("%s/#/dev/enrol/%s/%s", f.origin, name, seed)
	return f.links[name]
}

// ticket returns the agent's credential for one customer.
func (f *fixture) ticket(customer string) *client.Client {
	known, ok := f.tickets.Load(customer)
	if !ok {
		created := must(f.agent.CreateCredential(f.t.Context(), api.DelegationCreateArgs{MissionID: "refunds", Name: "ticket"}))
		known, _ = f.tickets.LoadOrStore(customer, f.agent.WithCredential(created.Result))
	}
	return known.(*client.Client)
}

// An action is what a ticket asks for.
type action struct {
	class, customer string
	dollars         int64
	input           string
}

// try returns the cluster's verdict, and the request if one waits.
func (f *fixture) try(a action) (api.Code, string) {
	args := api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "refunds", Context: map[string]string{"ticket": "T-" + a.customer},
		Action: api.Action{Class: a.class, Resource: "customer:" + a.customer, Cost: contract.Cost{"cost_micros": a.dollars * 1e6}}}}
	_, err := f.ticket(a.customer).Invoke(f.t.Context(), args, &a.input)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		var result api.AdmitResult
		_ = json.Unmarshal(refusal.Result, &result) // only a request has one
		return refusal.Code, result.RequestID
	}
	return client.CodeOf(err), ""
}

func (f *fixture) ask(a action) (requestID string) {
	code, id := f.try(a)
	if code != api.CodeApprovalRequired {
		f.t.Errorf("%v got %s", a, code)
	}
	return id
}

func (f *fixture) wantVerdict(a action, want api.Code) {
	f.t.Helper()
	if code, _ := f.try(a); code != want {
		f.t.Errorf("%v got %s, want %s", a, code, want)
	}
}
