package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/linearizability"
)

// One client exercises what the model does not know: credentials, limits for each window of time, and
// action.charge. Its commands are not in the history. They meet the checks of receipts, replays and roots,
// the verifier, and auditEgress.
const (
	egressRules    = 2   // the first rules version that has these
	egressLimit    = 200 // bytes an hour
	egressInterval = 20 * time.Millisecond
	maxCharges     = 20 // under one mission; about six reach the limit
)

var bytesEgress = contract.MaxBytesEgress

func (k *worker) chargeEgress() {
	k.connect(k.cluster.endpoints)
	defer k.client.Close()
	for k.working() && !slices.ContainsFunc(k.cluster.members(), func(m *member) bool { return m.status(k.ctx).Rules >= egressRules }) {
		watch.Sleep(k.ctx, time.Second)
	}
	for k.working() {
		k.mu.Lock()
		k.missions++
		id := fmt.Sprintf("egress-%d", k.missions)
		k.mu.Unlock()
		k.runEgressMission(id)
	}
}

// runEgressMission has a credential start an action, and raise its charge until the limit refuses that.
func (k *worker) runEgressMission(id string) {
	r := &missionRun{workload: k.workload, id: id}
	mission := r.contract(1, contract.Unlimited)
	mission.Limits = []contract.Limit{{Dimension: bytesEgress.String(), Amount: egressLimit, Window: contract.Hour}}
	install := must(must(client.NewVersion(k.cluster.profile.Cluster, nil, mission)).Sign(k.signers["authority"], k.signers["planner"], k.signers["alice"]))
	if code, _ := k.decide(k.preparers["authority"], api.OpMissionInstall, install); code != linearizability.OK {
		return
	}
	signer := signerFor(id)
	holder := k.newClient(signer, k.cluster.endpoints)
	k.decide(k.preparers["agent"], api.OpDelegationCreate, api.DelegationCreateArgs{MissionID: id, Name: "holder", Key: signer.Key(), Credential: true})
	total := int64(1)
	code, action := k.decide(holder, api.OpInvoke, api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: id,
		Action: api.Action{Class: classPay, Resource: "order:1", Cost: contract.Cost{bytesEgress.CostName(): total}}}})
	started := code == linearizability.OK
	for i := 0; started && code != string(api.CodeBudgetExhausted) && i < maxCharges; i++ {
		total += k.random.Int64N(egressLimit / 3)
		code, _ = k.decide(holder, api.OpActionCharge, api.ChargeArgs{MissionID: id, AuthorizationID: action, Cost: contract.Cost{bytesEgress.CostName(): total}})
		if code == string(api.CodeBudgetExhausted) && i > 0 {
			k.refusedCharges.Add(1)
		}
	}
	k.decide(k.preparers["alice"], api.OpMissionCancel, r.cancelArgs())
	if started {
		k.decide(k.preparers["executor"], api.OpOutcome, api.OutcomeArgs{MissionID: id, AuthorizationID: action, Status: api.Succeeded})
	}
}

// decide sends a command until its outcome is known, and returns its code and the action that it is about.
func (k *worker) decide(preparer *client.Client, op api.Op, args any) (code, action string) {
	if !k.awaitTurn(egressInterval) {
		return linearizability.Unavailable, ""
	}
	s := k.newSent(must(preparer.Prepare(op, args, nil)))
	code, proof := k.send(k.ctx, s.command)
	for code == linearizability.Unknown && k.now() < s.call+resendWindow && watch.Sleep(k.ctx, pollInterval) {
		code, proof = k.send(k.ctx, s.command)
	}
	var record struct {
		AuthorizationID string `json:"authorization_id"`
	}
	if s.code = code; proof != nil {
		s.receipt = receiptOf(proof.Index, []byte(proof.Record))
		_ = json.Unmarshal([]byte(proof.Record), &record) // the client has decoded it before
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.commands = append(k.commands, s)
	return code, record.AuthorizationID
}

// auditEgress adds up, for each mission and hour, by how much the journal has raised its one action's charge.
func auditEgress(f *violations, entries []entry) {
	type window struct {
		mission string
		hour    int64
	}
	charged, spent := map[string]int64{}, map[window]int64{}
	for _, e := range entries {
		total := e.Charge[bytesEgress.String()]
		if e.Kind != api.KindCharge && e.Kind != api.KindDecision || e.Code != api.CodeOK || total <= charged[e.MissionID] {
			continue
		}
		w := window{e.MissionID, e.At / time.Hour.Milliseconds()}
		spent[w] += total - charged[e.MissionID]
		if charged[e.MissionID] = total; spent[w] > egressLimit {
			f.addf(checkOverspend, "record %d takes %s to %d bytes in one hour, of %d", e.index, e.MissionID, spent[w], egressLimit)
		}
	}
}
