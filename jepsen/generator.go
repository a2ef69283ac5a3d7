package main

import (
	"crypto/ed25519"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	lin "github.com/cain42/cain/linearizability"
)

// A testOp is a request as the model sees it, with a function that signs the real command.
type testOp struct {
	lin.Request
	prepare func() *client.Command
}

var readOp = testOp{Request: lin.Request{Kind: lin.Read}}

func signedOp(request lin.Request, preparer *client.Client, op api.Op, args any) testOp {
	return testOp{request, func() *client.Command { return must(preparer.Prepare(op, args, nil)) }}
}

// opMix gives each kind of operation its percentage. One that has nothing to act on becomes a read.
var opMix = []struct {
	share int
	make  func(*missionRun, *rand.Rand) testOp
}{
	{6, (*missionRun).install},
	{32, (*missionRun).spend},
	{12, (*missionRun).spendGuarded},
	{8, (*missionRun).approve},
	{20, (*missionRun).dispatch},
	{14, (*missionRun).outcome},
	{6, (*missionRun).delegate},
	{2, (*missionRun).revoke},
}

func (r *missionRun) nextOp(random *rand.Rand) testOp {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.installed) == 0 {
		return r.install(random)
	}
	if r.opsLeft--; r.opsLeft < 0 && !r.cancelled && random.IntN(3) == 0 {
		return r.cancel()
	}
	if m, ok := r.lateDispatch(random); ok {
		return m
	}
	draw := random.IntN(100)
	for _, choice := range opMix {
		if draw -= choice.share; draw < 0 {
			return choice.make(r, random)
		}
	}
	return readOp
}

const classPay, classRefund = "pay", "refund" // the second needs an approval

func (r *missionRun) contract(version int, limit int64) contract.Mission {
	m := contract.Mission{MissionID: r.id, Tenant: r.workload.cluster.profile.Tenant, Principal: "alice", Objective: "Settle the orders",
		ResourceScope: []string{"order:*"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{classPay, classRefund},
		RequiredApprovals: []contract.RequiredApproval{{Approver: "alice", When: "class:" + classRefund}},
		Budget:            contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: lastExpiry - int64(version)}
	m.Budget[contract.MaxCostMicros] = limit
	return m
}

// install widens or narrows, with or without the principal, and now and then rolls back.
func (r *missionRun) install(random *rand.Rand) testOp {
	if len(r.versions) == lin.MaxVersions {
		return readOp
	}
	request := lin.Request{Kind: lin.Install, Version: len(r.versions), Seq: 1, Amount: 60 + random.Int64N(200), Approved: random.IntN(4) > 0}
	var current *api.MissionView
	if len(r.installed) > 0 {
		base := r.installed[len(r.installed)-1]
		if random.IntN(6) == 0 {
			base = pick(random, r.installed...)
		}
		request.Base, request.Seq = base.version, base.seq+1
		current = &api.MissionView{Mission: r.versions[base.version], Plan: contract.Plan{Version: base.seq}}
		current.Seq = base.seq
	}
	if current != nil && random.IntN(6) == 0 {
		request.Version = pick(random, r.installed...).version
		request.Amount = r.versions[request.Version].Budget[contract.MaxCostMicros]
	} else {
		r.versions = append(r.versions, r.contract(request.Version, request.Amount))
	}
	next, w := r.versions[request.Version], r.workload
	return testOp{request, func() *client.Command {
		cluster := w.cluster.profile.Cluster
		if current != nil {
			current.Digest = must(client.NewVersion(cluster, nil, current.Mission)).Succession.NewDigest
		}
		var principal contract.Signer
		if request.Approved {
			principal = w.signers["alice"]
		}
		args := must(must(client.NewVersion(cluster, current, next)).Sign(w.signers["authority"], w.signers["planner"], principal))
		return must(w.preparers["authority"].Prepare(api.OpMissionInstall, args, nil))
	}}
}

func (r *missionRun) cancelArgs() api.CancelArgs {
	w := r.workload
	cancellation := must(contract.Sign(w.signers["alice"], contract.DomainCancellation,
		contract.Cancellation{Approver: "alice", Cancel: w.cluster.profile.Tenant + "/" + r.id, Reason: "done"}))
	return api.CancelArgs{Cancellation: cancellation}
}

func (r *missionRun) cancel() testOp {
	return signedOp(lin.Request{Kind: lin.Cancel}, r.workload.preparers["alice"], api.OpMissionCancel, r.cancelArgs())
}

func costOf(amount int64) contract.Cost { return contract.Cost{"cost_micros": amount} }

// lease is often short enough to expire, so that time passes through the log too.
func lease(random *rand.Rand) api.DispatchOptions {
	return api.DispatchOptions{LeaseMS: pick[int64](random, 20, 1000, 60_000)}
}

func (r *missionRun) spend(random *rand.Rand) testOp {
	return r.admitOrInvoke(random, classPay, lin.Request{Actor: pick(random, r.actors...), Amount: 1 + random.Int64N(10)})
}

// spendGuarded is always the same action, so that its callers compete for one approval.
func (r *missionRun) spendGuarded(random *rand.Rand) testOp {
	return r.admitOrInvoke(random, classRefund, lin.Request{Actor: pick(random, 0, 0, pick(random, r.actors...)), Amount: 2, Guarded: true})
}

func (r *missionRun) admitOrInvoke(random *rand.Rand, class string, request lin.Request) testOp {
	if r.tickets == lin.MaxTickets {
		return readOp
	}
	request.Ticket = r.tickets
	r.tickets++
	args := api.AdmitArgs{MissionID: r.id, Action: api.Action{Class: class, Resource: "order:1", Cost: costOf(request.Amount)}}
	if request.Kind = pick(random, lin.Admit, lin.Admit, lin.Invoke); request.Kind == lin.Admit {
		return signedOp(request, r.delegates[request.Actor], api.OpAdmit, args)
	}
	return signedOp(request, r.delegates[request.Actor], api.OpInvoke, api.InvokeArgs{AdmitArgs: args, DispatchOptions: lease(random)})
}

func (r *missionRun) approve(random *rand.Rand) testOp {
	if len(r.requests) == 0 {
		return readOp
	}
	asked := pick(random, r.requests[max(len(r.requests)-3, 0):]...)
	return signedOp(lin.Request{Kind: lin.Approve, Actor: asked.actor, Seq: asked.seq},
		r.workload.preparers["alice"], api.OpActionApprove, api.RequestArgs{MissionID: r.id, RequestID: asked.id})
}

// takeAdmission usually removes an admission from a list, and sometimes returns one that
// was already used.
func (r *missionRun) takeAdmission(random *rand.Rand, list *[]admission) (admission, bool) {
	switch {
	case len(r.spent) > 0 && random.IntN(4) == 0:
		return pick(random, r.spent[max(len(r.spent)-5, 0):]...), true
	case len(*list) == 0:
		return admission{}, false
	}
	i := random.IntN(len(*list))
	a := (*list)[i]
	*list, r.spent = slices.Delete(*list, i, i+1), append(r.spent, a)
	return a, true
}

func (r *missionRun) dispatch(random *rand.Rand) testOp {
	a, ok := r.takeAdmission(random, &r.admitted)
	if !ok {
		return readOp
	}
	return r.dispatchOf(random, a)
}

// lateDispatch tries an admission that, for all the clients know, only the cancellation has voided.
func (r *missionRun) lateDispatch(random *rand.Rand) (testOp, bool) {
	head := r.installed[len(r.installed)-1]
	i := slices.IndexFunc(r.admitted, func(a admission) bool { return a.seq == head.seq })
	if !r.cancelled || i < 0 || random.IntN(2) == 0 {
		return testOp{}, false
	}
	a := r.admitted[i]
	r.admitted = slices.Delete(r.admitted, i, i+1)
	r.workload.lateDispatches.Add(1)
	return r.dispatchOf(random, a), true
}

func (r *missionRun) dispatchOf(random *rand.Rand, a admission) testOp {
	return signedOp(lin.Request{Kind: lin.Dispatch, Ticket: a.ticket, Actor: a.actor}, pick(random, r.delegates[a.actor], r.workload.preparers["executor"]),
		api.OpDispatch, api.DispatchArgs{MissionID: r.id, AuthorizationID: a.id, DispatchOptions: lease(random)})
}

func (r *missionRun) outcome(random *rand.Rand) testOp {
	a, ok := r.takeAdmission(random, &r.running)
	if !ok {
		return readOp
	}
	cost := random.Int64N(12)
	return signedOp(lin.Request{Kind: lin.Outcome, Ticket: a.ticket, Amount: cost}, r.workload.preparers["executor"],
		api.OpOutcome, api.OutcomeArgs{MissionID: r.id, AuthorizationID: a.id, Status: api.Succeeded, Cost: costOf(cost)})
}

func delegateName(number int) string { return "d" + strconv.Itoa(number) }

// signerFor gives each name its own key. A key must be new to the tenant, and these need not be secret.
func signerFor(name string) contract.Signer {
	seed := make([]byte, ed25519.SeedSize)
	copy(seed, name)
	return contract.NewSigner(ed25519.NewKeyFromSeed(seed))
}

func (r *missionRun) delegate(random *rand.Rand) testOp {
	request := lin.Request{Kind: lin.Delegate, Actor: pick(random, r.actors...), Delegate: 1 + random.IntN(lin.MaxActors-1), Amount: 15 + random.Int64N(60)}
	signer := signerFor(r.id + delegateName(request.Delegate))
	if r.delegates[request.Delegate] == nil {
		r.delegates[request.Delegate] = r.workload.newClient(signer, r.workload.cluster.endpoints)
	}
	return signedOp(request, r.delegates[request.Actor], api.OpDelegationCreate, api.DelegationCreateArgs{MissionID: r.id,
		Name: delegateName(request.Delegate), Key: signer.Key(), Budget: map[string]int64{contract.MaxCostMicros.String(): request.Amount}})
}

func (r *missionRun) revoke(random *rand.Rand) testOp {
	number := 1 + random.IntN(lin.MaxActors-1)
	return signedOp(lin.Request{Kind: lin.Revoke, Delegate: number}, r.delegates[0],
		api.OpDelegationRevoke, api.DelegationRevokeArgs{MissionID: r.id, Name: delegateName(number)})
}
