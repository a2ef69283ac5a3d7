package fsm

import (
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/signing/cj1"
)

// What things cost, in microseconds, as BenchmarkCostly measures on a slow machine.
const (
	workPerCommand    = 100
	workPerAction     = 3 // that is voided or listed
	workPerDelegation = 8 // that is ended, and then written to a tombstone

	bytesPerMicrosecond         = 48
	contractBytesPerMicrosecond = 8  // a contract or plan is decoded, verified, validated and indexed
	unitsPerMicrosecond         = 75 // about half of what an idle processor does
)

// Work estimates what applying a command will cost, in microseconds. It is for the leader, to pack
// entries and to charge rates. No decision depends on it.
func (s *State) Work(c *Command) int64 { return s.ItemWork(&Item{Command: c}) }

// ItemWork is Work for an item. It is more exact for an action that has been assessed.
func (s *State) ItemWork(item *Item) int64 {
	c := item.Command
	if c == nil {
		return 0
	}
	work := workPerCommand + int64(c.Size())/bytesPerMicrosecond
	who, code := s.identify(c.body.Tenant, c.signed.Key)
	if code != api.CodeOK || who.require(c.op.roles...) != nil {
		return work
	}
	e := estimator{State: s, tenant: s.tenants[c.body.Tenant], caller: who}
	if work += e.beyondReading(c, item.Assessment); c.body.Op == api.OpPreview {
		work *= int64(len(forecast.Variants()))
	}
	return work
}

type estimator struct {
	*State
	tenant *tenant
	caller caller
}

func (e estimator) beyondReading(c *Command, assessment *forecast.Assessment) int64 {
	missions := e.tenant.Missions
	if args := c.admitArgs(); args != nil {
		return e.decision(missions[args.MissionID], &args.Action, assessment)
	}
	switch args := c.args.(type) {
	case *api.OutcomeArgs:
		return e.outcome(missions[args.MissionID], args)
	case *api.DelegationCreateArgs:
		if m := missions[args.MissionID]; m != nil && m.includes(e.caller) && (args.Scope != nil || args.Classes != nil) {
			return m.Account.Used[contract.MaxDelegations] + e.matching(slashes(args.Scope), e.scopeWildcards(m))
		}
	case *api.InstallArgs:
		return e.version(c, missions[args.MissionID])
	case *api.PlanAmendArgs:
		return e.version(c, missions[args.MissionID])
	case *api.DelegationRevokeArgs:
		return missions[args.MissionID].stopWork()
	case *api.MissionArgs:
		if c.body.Op != api.OpMissionResume {
			return missions[args.MissionID].stopWork()
		}
	case *api.Fact:
		return int64(len(missions)) / 8
	}
	switch c.body.Op {
	case api.OpTenantHalt, api.OpTenantLimits, api.OpGrantSet, api.OpIdentityRevoke:
		return int64(len(missions)/8 + workPerAction*e.tenant.open)
	case api.OpMissionCancel:
		var claimed contract.Cancellation
		_ = cj1.Unmarshal(c.args.(*api.CancelArgs).Cancellation.Body, &claimed) // one that does not decode stops nothing
		return workPerCommand + missions[strings.TrimPrefix(claimed.Cancel, e.tenant.Name+"/")].stopWork()
	}
	return 0
}

// matching estimates the work of following that many segments through patterns.
func (e estimator) matching(segments, wildcards int) int64 {
	units := int64(segments) * int64(8+wildcards)
	if !e.legacy().ignoresWork {
		units = min(units, maxWork)
	}
	return units / unitsPerMicrosecond
}

func slashes(paths []string) (count int) {
	for _, path := range paths {
		count += 1 + strings.Count(path, "/")
	}
	return count
}

func (e estimator) scopeWildcards(m *mission) int {
	count := m.terms.onApproval.Wildcards()
	for _, bound := range m.permissionsOf(e.caller) {
		count += bound.Wildcards()
	}
	return count
}

func (e estimator) decision(m *mission, action *api.Action, assessment *forecast.Assessment) int64 {
	if m == nil || !m.includes(e.caller) {
		return 0
	}
	t := &m.terms
	wildcards := e.scopeWildcards(m) + t.prohibitions.places.Wildcards() + t.approvals.places.Wildcards() + len(t.steps)/8
	if len(m.Contract.Exemptions) > 0 { // the rules are matched again, against the rest
		wildcards += t.exemptions.scope.Wildcards() + t.approvals.places.Wildcards()
	}
	segments := 1 + strings.Count(action.Resource, "/")
	if assessment != nil {
		for _, target := range assessment.Targets {
			if segments += 1 + strings.Count(target.Pattern, "/"); target.Floating || target.Tail != "" {
				segments += len(t.prohibitions.list) / 4
			}
		}
	} else if action.Class == contract.ClassExec {
		segments *= 4
	}
	members := len(t.prohibitions.list) + len(t.approvals.list) + len(t.permissions.Scope) + int(m.Account.Used[contract.MaxDelegations])
	work := e.matching(segments, wildcards) + int64(members+segments)/8
	switch {
	case action.Class == contract.ClassMemoryWrite:
		work += e.matching(len(e.tenant.Missions)*(3+segments), 8)
	case action.Class != contract.ClassExec && classEffects[action.Class] == "":
		work += 3 * int64(len(e.tenant.Policy.Effects))
	}
	return work
}

func (e estimator) outcome(m *mission, args *api.OutcomeArgs) int64 {
	if m == nil || args.Observation == nil {
		return 0
	}
	a := m.Actions[authorizationIndex(args.AuthorizationID)]
	if a == nil {
		return 0
	}
	segments := slashes(args.Observation.Changed) + strings.Count(a.Resource, "/")
	return int64(len(args.Observation.Changed)+segments/32+len(m.Contract.ProhibitedOutcomes)) + e.matching(segments, m.terms.prohibitions.places.Wildcards())
}

func (e estimator) version(c *Command, current *mission) int64 {
	work := 4*workPerCommand + int64(c.Size())/contractBytesPerMicrosecond
	if current != nil {
		work += current.stopWork() + int64(len(current.Contract.ResourceScope)+len(current.Contract.ApprovalScope)) +
			e.matching(c.Size()/4, current.terms.permissions.Wildcards()+current.terms.onApproval.Wildcards())
	}
	return work
}

// stopWork estimates the work of stopping a mission, which may be nil.
func (m *mission) stopWork() int64 {
	if m == nil {
		return 0
	}
	return int64(workPerAction*len(m.Actions) + workPerDelegation*len(m.Delegations))
}
