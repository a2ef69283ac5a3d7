//go:build upgrade

package upgrade

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/cj1"
)

// commandInterval bounds each tenant's rate, and so the size of the exports.
const commandInterval = 25 * time.Millisecond

// A load runs one mission after another in each tenant, and keeps every receipt.
type load struct {
	*cluster
	signers  map[string]contract.Signer
	stopping atomic.Bool
	workers  sync.WaitGroup
	// raising is set while the rules version may be raised, which voids admissions and approvals.
	raising  atomic.Bool
	finished []atomic.Int64 // missions, by tenant

	mu       sync.Mutex
	receipts map[int64]string // records, by index
}

func startLoad(c *cluster) *load {
	l := &load{cluster: c, signers: map[string]contract.Signer{}, finished: make([]atomic.Int64, len(tenants)), receipts: map[int64]string{}}
	for _, name := range []string{"authority", "planner", "alice", "agent"} {
		l.signers[name] = c.signer(name)
	}
	for i, tenant := range tenants {
		w := &worker{load: l, tenant: tenant, clients: map[string]*client.Client{}}
		for name, signer := range l.signers {
			w.clients[name] = c.client(tenant, signer)
		}
		l.workers.Go(func() {
			for n := 0; !l.stopping.Load(); n++ {
				if err := w.runMission(c.t.Context(), fmt.Sprint("load-", n)); err == nil {
					l.finished[i].Add(1)
				} else if !errors.Is(err, errVoided) {
					c.t.Errorf("the load on %s, mission %d: %v", tenant, n, err)
					return
				}
			}
		})
	}
	c.t.Cleanup(l.stop)
	return l
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.workers.Wait()
}

// awaitMissions waits until each tenant has run a whole mission that began after the call.
func (l *load) awaitMissions() {
	l.t.Helper()
	targets := make([]int64, len(tenants))
	for i := range tenants {
		targets[i] = l.finished[i].Load() + 2
	}
	for i, tenant := range tenants {
		await(l.t, "the load on "+tenant, func() error {
			if count := l.finished[i].Load(); count < targets[i] {
				return fmt.Errorf("it has finished %d missions of %d", count, targets[i])
			}
			return nil
		})
	}
}

// checkReceipts looks for each acknowledged record on the disk of each node, which must have stopped.
func (l *load) checkReceipts() {
	for _, n := range l.nodes {
		j, err := journal.Open(filepath.Join(l.dir, n.id, "data", "journal"))
		check(l.t, err)
		for index, want := range l.receipts {
			var got string
			err := j.Scan(index, index+1, func(_ int64, text []byte) error { got = string(text); return nil })
			if err != nil || got != want {
				l.t.Fatalf("record %d was acknowledged as\n%s\nbut %s has (%v)\n%s", index, want, n.id, err, got)
			}
		}
		check(l.t, j.Close())
	}
	l.t.Logf("every node has all %d acknowledged records", len(l.receipts))
}

// firstVersion returns a mission that allows payments, and refunds with alice's approval.
func (l *load) firstVersion(tenant, id string) (*client.Version, error) {
	return client.NewVersion(l.profile.Cluster, nil, contract.Mission{MissionID: id, Tenant: tenant, Principal: "alice", Objective: "Settle the orders",
		ResourceScope: []string{"order:*"}, ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"pay", "refund"},
		RequiredApprovals: []contract.RequiredApproval{{Approver: "alice", When: "class:refund"}},
		Budget:            contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli()})
}

func (l *load) sign(v *client.Version) (api.InstallArgs, error) {
	return v.Sign(l.signers["authority"], l.signers["planner"], l.signers["alice"])
}

// A worker is the load on one tenant. After an error, it sends nothing more for the mission.
type worker struct {
	*load
	tenant  string
	clients map[string]*client.Client
	err     error
}

func (w *worker) runMission(ctx context.Context, id string) error {
	version, err := w.firstVersion(w.tenant, id)
	if err != nil {
		return err
	}
	install, err := w.sign(version)
	if err != nil {
		return err
	}
	_, key, _ := ed25519.GenerateKey(nil) // it cannot fail
	helperKey := contract.NewSigner(key)
	helper, err := client.New(w.config(w.tenant, helperKey))
	if err != nil {
		return err
	}
	defer helper.Close()
	agent, alice := w.clients["agent"], w.clients["alice"]
	pay := api.AdmitArgs{MissionID: id, Action: api.Action{Class: "pay", Resource: "order:1", Cost: contract.Cost{"tokens": 10}}}
	refund := api.AdmitArgs{MissionID: id, Action: api.Action{Class: "refund", Resource: "order:1"}}
	report := func(who *client.Client, action api.Record) {
		w.send(ctx, who, api.OpOutcome, api.OutcomeArgs{MissionID: id, AuthorizationID: action.AuthorizationID, Status: api.Succeeded}, api.CodeOK)
	}

	w.send(ctx, w.clients["authority"], api.OpMissionInstall, install, api.CodeOK)
	admitted := w.send(ctx, agent, api.OpAdmit, pay, api.CodeOK)
	report(agent, w.send(ctx, agent, api.OpDispatch, api.DispatchArgs{MissionID: id, AuthorizationID: admitted.AuthorizationID}, api.CodeOK))

	request := w.send(ctx, agent, api.OpInvoke, refund, api.CodeApprovalRequired)
	w.send(ctx, alice, api.OpActionApprove, api.RequestArgs{MissionID: id, RequestID: request.RequestID}, api.CodeOK)
	report(agent, w.send(ctx, agent, api.OpInvoke, refund, api.CodeOK))

	w.send(ctx, agent, api.OpDelegationCreate, api.DelegationCreateArgs{MissionID: id, Name: "helper", Key: helperKey.Key()}, api.CodeOK)
	running := w.send(ctx, helper, api.OpInvoke, pay, api.CodeOK)
	report(helper, running)

	cancellation, err := contract.Sign(w.signers["alice"], contract.DomainCancellation, contract.Cancellation{Approver: "alice", Cancel: w.tenant + "/" + id})
	if err != nil {
		return err
	}
	w.send(ctx, alice, api.OpMissionCancel, api.CancelArgs{Cancellation: cancellation}, api.CodeOK)
	w.send(ctx, agent, api.OpInvoke, pay, api.CodeMissionCancelled)

	if err, w.err = w.err, nil; ctx.Err() != nil {
		return nil
	}
	return err
}

var errVoided = errors.New("the upgrade has voided an admission or an approval")

// send sends a command until it is decided, and returns the record of a decision that is as wanted.
func (w *worker) send(ctx context.Context, who *client.Client, op api.Op, args any, want api.Code) (record api.Record) {
	if w.err != nil {
		return record
	}
	time.Sleep(commandInterval)
	command, err := who.Prepare(op, args, nil)
	if w.err = err; err != nil {
		return record
	}
	certificate, err := who.Send(ctx, command)
	receipt := &certificate.Receipt
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		receipt = refusal.Receipt
	}
	if receipt == nil || receipt.Record == "" {
		w.err = fmt.Errorf("%s got no decision: %w", op, err)
		return record
	}
	w.err = cj1.UnmarshalLoose([]byte(receipt.Record), &record)
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, taken := w.receipts[receipt.Index]; taken {
		w.err = fmt.Errorf("two commands were acknowledged with record %d", receipt.Index)
	}
	w.receipts[receipt.Index] = receipt.Record
	switch {
	case record.Code == want:
	case w.raising.Load() && slices.Contains([]api.Code{api.CodeAdmissionVoid, api.CodeRequestNotFound, api.CodeApprovalRequired}, record.Code):
		w.err = errVoided
	case record.Code == api.CodeAdmissionVoid && record.Details.Cause == "MODEL_SET_CHANGED": // a leader of the other release admitted it
		w.err = errVoided
	default:
		w.err = fmt.Errorf("%s got %s, want %s", op, record.Code, want)
	}
	return record
}
