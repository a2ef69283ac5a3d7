package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/enforce/llm/mock"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/testkit/ports"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	gatewayCount    = 3
	callerCount     = 200
	credentialCount = 8
	capMicros       = 5_000_000
	// maxCallsEach bounds what one caller sends in one round. It needs about five.
	maxCallsEach = 1000
	// gatewayLease is short, since callers wait that long for the holds of a killed gateway.
	gatewayLease   = 8 * time.Second
	gatewayWait    = 30 * time.Second
	sampleInterval = 50 * time.Millisecond
	providerKey    = "the-mock-providers-key"
)

// A gatewayWorkload is the model gateways of a run, their callers, and the provider behind them.
type gatewayWorkload struct {
	cluster   *cluster
	seed      uint64
	began     time.Time
	gateways  []*gateway
	upstream  *httptest.Server
	transport *http.Transport
	// The harness's own clients, by the signer's name.
	clients map[string]*client.Client

	mu      sync.Mutex
	rounds  []*round
	calls   []*liveCall // by id
	samples []sample
}

// A round is one mission, whose whole budget the callers spend.
type round struct {
	number      int
	mission     string
	faulty      bool
	credentials []string
	provider    *mock.Provider
}

func (w *gatewayWorkload) now() time.Duration { return time.Since(w.began) }

// open starts the provider and the gateways. Call close whatever it returns.
func (w *gatewayWorkload) open(ctx context.Context, binary string) error {
	c := w.cluster
	w.began, w.upstream, w.transport = time.Now(), httptest.NewServer(w), &http.Transport{MaxIdleConnsPerHost: callerCount}
	w.clients = map[string]*client.Client{}
	for _, name := range []string{"authority", "agent"} {
		w.clients[name] = must(c.client(name, c.endpoints...))
	}
	// The gateways reach the nodes through the proxies, so that network faults affect them.
	profile := *c.profile
	profile.Endpoints = c.endpoints
	profilePath, pricesPath := filepath.Join(c.dir, "gateway-profile.json"), filepath.Join(c.dir, "prices.yaml")
	if err := errors.Join(os.WriteFile(profilePath, must(json.Marshal(profile)), 0o600), os.WriteFile(pricesPath, priceTable(), 0o600)); err != nil {
		return err
	}
	args := []string{"llm", "--profile", profilePath, "--prices", pricesPath, "--lease", gatewayLease.String(), "--wait", gatewayWait.String()}
	env := []string{"HOME=" + c.dir, failpoint.BugVariable + "=" + string(c.bug)}
	for _, name := range providerNames {
		args, env = append(args, "--upstream", name+"="+w.upstream.URL), append(env, strings.ToUpper(name)+"_API_KEY="+providerKey)
	}
	for i := range gatewayCount {
		port, release, err := ports.Reserve(1)
		if err != nil {
			return err
		}
		g := &gateway{id: fmt.Sprint("g", i+1), address: ports.Address(port), binary: binary, env: env, violations: c.violations}
		g.args = append([]string{args[0], "--listen", g.address}, args[1:]...)
		if g.log, err = os.Create(filepath.Join(c.logDir, g.id+".log")); err != nil {
			release()
			return err
		}
		w.gateways, c.cleanups = append(w.gateways, g), append(c.cleanups, release, func() { g.log.Close() })
		if err := g.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *gatewayWorkload) close() {
	for _, g := range w.gateways {
		<-g.signal(syscall.SIGKILL)
	}
	for _, c := range w.clients {
		c.Close()
	}
	w.transport.CloseIdleConnections()
	w.upstream.Close()
}

// drain ends the gateways as an operator would.
func (w *gatewayWorkload) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for _, g := range w.gateways {
		select {
		case <-g.signal(syscall.SIGTERM):
		case <-ctx.Done():
			return fmt.Errorf("%s does not exit after SIGTERM", g)
		}
	}
	return nil
}

// setCap installs the version of a mission that has that cap. One failure would suspend it.
func (w *gatewayWorkload) setCap(ctx context.Context, id string, micros int64) error {
	profile, authority := w.cluster.profile, w.clients["authority"]
	m := contract.Mission{MissionID: id, Tenant: profile.Tenant, Principal: "alice", Objective: "Call models until the money is spent",
		ResourceScope: []string{contract.ModelPrefix + "**"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{contract.ClassModelCall},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailurePause, PolicyVersions: []string{"*"}, ExpiresAt: lastExpiry}
	m.Budget[contract.MaxCostMicros] = micros
	signer := func(name string) contract.Signer { return must(profile.Signer(name, nil)) }
	return retry(ctx, "a version of "+id, func() error {
		version, err := authority.NextVersion(ctx, m)
		if err != nil || version.Succession.NewDigest == version.Succession.PrevDigest { // an earlier try has installed it
			return err
		}
		_, err = authority.InstallMission(ctx, must(version.Sign(signer("authority"), signer("planner"), signer("alice"))))
		return err
	})
}

func (w *gatewayWorkload) newProvider() *mock.Provider {
	const million = 1_000_000
	return &mock.Provider{Key: providerKey, InputPrice: inputPrice * million, OutputPrice: outputPrice * million, Plan: w.plan}
}

func (w *gatewayWorkload) newRound(ctx context.Context, faulty bool) (*round, error) {
	r := &round{number: len(w.rounds) + 1, faulty: faulty, provider: w.newProvider()}
	r.mission = fmt.Sprintf("m%05d", r.number)
	err := w.setCap(ctx, r.mission, capMicros)
	for err == nil && len(r.credentials) < credentialCount {
		err = retry(ctx, "a credential", func() error {
			created, err := w.clients["agent"].CreateCredential(ctx, api.DelegationCreateArgs{MissionID: r.mission, Name: "caller"})
			if err == nil {
				r.credentials = append(r.credentials, created.Result.Secret())
			}
			return err
		})
	}
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.rounds = append(w.rounds, r)
	}
	return r, err
}

// spend runs a new round until each caller has been refused for the budget.
func (w *gatewayWorkload) spend(ctx context.Context, faulty bool) error {
	r, err := w.newRound(ctx, faulty)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	var callers, watchers sync.WaitGroup
	defer watchers.Wait()
	defer stop()
	watchers.Go(func() {
		for watch.Sleep(running, sampleInterval) {
			_, _ = w.sample(running, r) // a sample needs a majority, and a check counts those that were taken
		}
	})
	watchers.Go(func() {
		for running.Err() == nil {
			before := r.provider.Bill().Calls
			if err := await(running, "a call of "+r.mission, func() bool { return r.provider.Bill().Calls > before }); err != nil && running.Err() == nil {
				w.cluster.violations.fatalf(checkProgress, "%v", err)
			}
		}
	})
	for id := range callerCount {
		callers.Go(func() { w.callUntilRefused(ctx, r, id) })
	}
	callers.Wait()
	w.cluster.logf("%s is spent: the provider bills %s for %d calls", r.mission, yamlfile.FormatMoney(r.provider.Bill().Micros), r.provider.Bill().Calls)
	return nil
}

func (w *gatewayWorkload) callUntilRefused(ctx context.Context, r *round, caller int) {
	random := rand.New(rand.NewPCG(w.seed, uint64(r.number*callerCount+caller)))
	for range maxCallsEach {
		c := w.send(ctx, r, pick(random, w.gateways...), r.credentials[caller%credentialCount], newScript(random, r.faulty))
		pause := between(random, 50*time.Millisecond, 300*time.Millisecond)
		switch {
		case c.Ending == exhausted, c.Ending == refused, ctx.Err() != nil:
			return
		case c.Ending != answered:
			watch.Sleep(ctx, pause)
		}
	}
	w.cluster.violations.fatalf(checkProgress, "a caller of %s has sent %d calls, and was never refused", r.mission, maxCallsEach)
}

// sample reads the bill before the ledger. A call is held before it is billed, and the bill only
// grows, so the ledger must cover it however much later it is read.
func (w *gatewayWorkload) sample(ctx context.Context, r *round) (api.MissionView, error) {
	s := sample{Mission: r.mission, At: w.now(), Bill: r.provider.Bill().Micros}
	view, err := w.clients["agent"].Mission(ctx, r.mission)
	if err != nil {
		return view, err
	}
	cost := view.Budget[contract.MaxCostMicros.String()]
	s.Ledger = cost.Used + cost.Held
	w.mu.Lock()
	defer w.mu.Unlock()
	w.samples = append(w.samples, s)
	if !s.audit(w.cluster.violations) {
		w.cluster.violations.abort()
	}
	return view, nil
}

// finish waits until none of a round's calls is running, and returns its result.
func (w *gatewayWorkload) finish(ctx context.Context, r *round) (result roundResult, err error) {
	err = retry(ctx, "the calls of "+r.mission+" to end", func() error {
		view, err := w.sample(ctx, r)
		if running := view.Budget[contract.MaxConcurrency.String()]; err == nil && running.Used+running.Held > 0 {
			return fmt.Errorf("%d still count as running", running.Used+running.Held)
		}
		result = roundResult{Mission: r.mission, Faulty: r.faulty, Bill: r.provider.Bill().Micros, Ledger: view.Budget[contract.MaxCostMicros.String()].Used,
			Status: view.Status, UnknownActions: view.UnknownActions, Overdrawn: view.Overdrawn}
		return err
	})
	return result, err
}

// resume shows that only its cap stops a finished round: with a higher one, a call passes each gateway.
func (w *gatewayWorkload) resume(ctx context.Context, r *round) error {
	if err := w.setCap(ctx, r.mission, 2*capMicros); err != nil {
		return err
	}
	extra := &round{mission: r.mission + " after the raise", provider: w.newProvider()}
	for i, g := range w.gateways {
		if err := retry(ctx, fmt.Sprint("a call of ", extra.mission, " through ", g), func() error {
			if c := w.send(ctx, extra, g, r.credentials[i], script{format: formats[i], limit: 1, answer: mock.Answer{InputTokens: 1, OutputTokens: 1}}); c.Ending != answered {
				return fmt.Errorf("%s %s", c.Ending, c.Refusal)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (w *gatewayWorkload) callsSoFar() []call {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := make([]call, len(w.calls))
	for i, c := range w.calls {
		calls[i] = c.call
	}
	return calls
}
