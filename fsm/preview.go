package fsm

import (
	"cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Preview answers an item whose command came from ParsePreview and has been
// through Authenticate. It changes nothing, and spends no nonce.
func (s *State) Preview(item Item) api.Reply {
	now := max(item.At, s.now)
	who, result := s.checkCaller(item.Command, now)
	if result.Refusal != nil {
		return *result.Refusal
	}
	if refused := who.require(api.RoleAgent); refused != nil {
		return refused.reply()
	}
	if refused := item.Command.requireRules(s.rules); refused != nil {
		return *refused
	}
	args := item.Command.admitArgs()
	t := s.tenants[item.Command.Tenant()]
	m := t.findMission(args.MissionID)
	if m == nil || !m.includes(who) {
		return refuseMissing(args.MissionID).reply()
	}
	if d := who.delegation; d != nil && d.Ended != "" {
		return api.Refusal(api.CodeDelegationEnded, &api.Details{Cause: d.Ended})
	}
	modelCall := s.isModelCall(m, &args.Action)
	assessment, keptAsRead := t.assessment(&item, m, modelCall)
	var preview api.Preview
	// A preview keeps entries from being applied, so its variants share the work of one command.
	// The action as requested comes first, and so gets the answer that it really would.
	meter := s.newMeter()
	for _, variant := range forecast.Variants() {
		d := &decision{subject: newSubject(s, &args.Action, variant.Assessment(assessment), keptAsRead, modelCall), mission: m, caller: who, args: args, now: now, variant: variant}
		if d.meter = meter; variant == forecast.Later {
			d.now += forecast.ValidityMS
		}
		preview.Variants = append(preview.Variants, s.simulate(d, &item))
	}
	preview.Forecast = preview.Variants[0].Forecast
	return api.Success(cj1.MustMarshal(preview))
}

func (s *State) simulate(d *decision, item *Item) api.Simulation {
	refused := d.decide()
	simulation := api.Simulation{Name: d.variant, Status: "SIMULATED", Forecast: d.variant.Build(d.forecastInput(s, item.ModelSet, new(digests)))}
	if d.variant == forecast.NotExecuted {
		return simulation
	}
	verdict, _, refused := d.gate(refused, simulation.Forecast)
	if refused == nil {
		d.findRiskApprovers(simulation.Forecast)
		simulation.Exempted = d.exempted
		refused = d.wouldBeApproved(s.binding(d, item.Command.actionDigest()), simulation.Forecast.Risk())
	}
	simulation.Gate, simulation.Verdict, simulation.Code = &verdict, api.Allow, api.CodeOK
	if refused != nil {
		simulation.Verdict, simulation.Code, simulation.Message, simulation.Details = api.Deny, refused.code, refused.reply().Message, refused.details
	}
	return simulation
}

// wouldBeApproved is what consumeApproval would answer, without opening a request.
func (d *decision) wouldBeApproved(binding api.RequestBinding, risk contract.Risk) *refusal {
	r := d.mission.Requests[requestID(binding)]
	if r != nil && (r.ExpiresAt <= d.now || r.misfit(d, risk) != "") {
		r = nil
	}
	trial := *cmp.Or(r, &request{})
	if d.setApprovers(&trial); len(d.approvers) == 0 && len(d.groups) == 0 {
		return nil
	}
	switch refused := d.requireApprovers(); {
	case refused != nil:
		return refused
	case trial.Status == api.RequestRejected:
		return refuse(api.CodeApprovalRejected, api.Details{Value: r.RejectedBy})
	case len(trial.WaitingFor()) > 0:
		return d.refuseUnapproved(&trial)
	}
	return nil
}
