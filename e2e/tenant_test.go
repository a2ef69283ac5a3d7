package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	missionID = "fix-build"
	// waitTimeout is longer than an election on a loaded machine, and shorter than a command's
	// lifetime.
	waitTimeout = 45 * time.Second
)

// The tests avoid http.DefaultTransport: closing any httptest.Server closes its idle
// connections, which can fail a request in a parallel test.
var (
	httpTransport = &http.Transport{}
	httpClient    = &http.Client{Transport: httpTransport}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantCode(t *testing.T, err error, want api.Code) {
	t.Helper()
	if client.CodeOf(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * waitTimeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// A tenant has the development identities and, once installed, one mission.
type tenant struct {
	t       *testing.T
	profile *client.Profile
}

func newTenant(t *testing.T, cluster *client.Profile, name string) *tenant {
	t.Helper()
	profile := *cluster
	profile.Tenant = name
	eventually(t, "the tenant is set up", func() bool {
		err := clusterdir.SetUpDev(t.Context(), &profile)
		if code := client.CodeOf(err); code == api.CodeUnavailable || code == api.CodeOutcomeUnknown {
			return false
		}
		wantCode(t, err, api.CodeOK)
		return true
	})
	return &tenant{t, &profile}
}

func (tn *tenant) signer(name string) contract.Signer { return must(tn.profile.Signer(name, nil)) }

// as returns an identity's client, for the given endpoints or else for all.
func (tn *tenant) as(name string, endpoints ...string) *client.Client {
	config := tn.profile.Config(tn.signer(name))
	config.Timeout = waitTimeout
	if len(endpoints) > 0 {
		config.Endpoints = endpoints
	}
	c := must(client.New(config))
	tn.t.Cleanup(c.Close)
	return c
}

// onEachNode returns an identity's clients, each tied to one node.
func (tn *tenant) onEachNode(name string) (clients []*client.Client) {
	for _, endpoint := range tn.profile.Endpoints {
		clients = append(clients, tn.as(name, endpoint))
	}
	return clients
}

// mission allows payments of up to limit in all.
func (tn *tenant) mission(limit int64) contract.Mission {
	m := contract.Mission{MissionID: missionID, Tenant: tn.profile.Tenant, Principal: "alice", Objective: "Make the build pass",
		ResourceScope: []string{"order:*"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"pay"},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"}, ExpiresAt: 4_000_000_000_000}
	m.Budget[contract.MaxCostMicros] = limit
	return m
}

func (tn *tenant) version(limit int64) *client.Version {
	return must(tn.as("authority").NextVersion(tn.t.Context(), tn.mission(limit)))
}

func (tn *tenant) sign(v *client.Version) api.InstallArgs {
	return must(v.Sign(tn.signer("authority"), tn.signer("planner"), tn.signer("alice")))
}

func (tn *tenant) submit(args api.InstallArgs) error {
	_, err := tn.as("authority").InstallMission(tn.t.Context(), args)
	return err
}

func (tn *tenant) install(limit int64) {
	tn.t.Helper()
	wantCode(tn.t, tn.submit(tn.sign(tn.version(limit))), api.CodeOK)
}

// wantBudget checks what every node shows of the cost budget.
func (tn *tenant) wantBudget(want api.Usage) {
	tn.t.Helper()
	for i, c := range tn.onEachNode("auditor") {
		if got := must(c.Mission(tn.t.Context(), missionID)).Budget["max_cost_micros"]; got != want {
			tn.t.Errorf("node %d shows %+v, want %+v", i, got, want)
		}
	}
}

func payment(cost int64) api.AdmitArgs {
	return api.AdmitArgs{MissionID: missionID, Action: api.Action{Class: "pay", Resource: "order:1", Cost: contract.Cost{"cost_micros": cost}}}
}

func pay(cost int64) api.InvokeArgs { return api.InvokeArgs{AdmitArgs: payment(cost)} }

func dispatchOf(admission client.Certified[api.AdmitResult]) api.DispatchArgs {
	return api.DispatchArgs{MissionID: missionID, AuthorizationID: admission.Result.AuthorizationID}
}

// post sends a command's bytes as they are, again for as long as the cluster has no answer.
func post(t *testing.T, endpoint, body string) (reply api.Reply) {
	t.Helper()
	eventually(t, "the cluster answers", func() bool {
		request := must(http.NewRequest(http.MethodPost, endpoint+"/fabric/commands", strings.NewReader(body)))
		request.Close = true // a kept connection would not survive a restart
		response, err := httpClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		reply = api.Reply{}
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode != reply.Code.HTTPStatus() {
			t.Fatalf("HTTP %d with %+v: %v", response.StatusCode, reply, err)
		}
		return reply.Code != api.CodeUnavailable && reply.Code != api.CodeOutcomeUnknown
	})
	return reply
}
