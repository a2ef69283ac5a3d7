package fsmtest

import (
	"fmt"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

// Mission returns a contract that lets both agents do a great deal under /app
// for a week, changed by edits.
func (w *World) Mission(id string, edits ...func(*contract.Mission)) contract.Mission {
	m := contract.Mission{MissionID: id, Tenant: w.Tenant, Principal: "alice", Objective: "Test",
		ResourceScope: []string{"file:/app/**", "memory:**", "net:example.org/**", "order:*"}, ParticipatingAgents: []string{"agent", "agent2"},
		AllowedActionClasses: []string{"exec", "file.read", "file.write", "http", "memory.read", "memory.write", "refund"},
		Budget:               contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: Start + 7*24*3_600_000}
	return Edited(m, edits...)
}

// Edited returns a changed, normalized copy of m.
func Edited(m contract.Mission, edits ...func(*contract.Mission)) contract.Mission {
	m.Normalize() // which copies every list
	for _, edit := range edits {
		edit(&m)
	}
	m.Normalize()
	return m
}

// View reads a mission. It is zero if there is none.
func (w *World) View(id string) api.MissionView {
	if answer := w.Read("auditor", api.Query{Route: api.RouteMission, Mission: id}); answer.Reply.OK {
		return Result[api.MissionView](answer)
	}
	return api.MissionView{}
}

// A Draft is a version whose records are not signed yet, so that a test can corrupt any of them.
type Draft struct {
	Mission    contract.Mission
	Succession contract.Succession
	Plan       contract.Plan
	Approval   contract.Approval
	// The signers. With no Approver there is no approval.
	Authority, Planner, Approver string
}

// Draft prepares m as the next version. With no steps, it keeps the started
// ones and adds an unlimited one for each class.
func (w *World) Draft(m contract.Mission, steps ...contract.Step) Draft {
	current := w.View(m.MissionID)
	digest, err := contract.DigestOf(contract.DomainMission, m)
	w.Must(err)
	change := contract.Creation(w.ClusterID())
	if current.Seq > 0 {
		change = contract.Classify(&current.Mission, &m)
	}
	if steps == nil {
		steps = slices.DeleteFunc(current.Plan.Steps, func(s contract.Step) bool { return !current.Steps[s.ID].Started })
		for _, class := range m.AllowedActionClasses {
			if !current.Steps[class].Started {
				steps = append(steps, contract.Step{ID: class, Class: class, MaxUses: contract.Unlimited})
			}
		}
	}
	seq := current.Seq + 1
	return Draft{Mission: m, Authority: "authority", Planner: "planner", Approver: m.Principal,
		Succession: contract.Succession{MissionID: m.MissionID, Seq: seq, PrevDigest: current.Digest, NewDigest: digest, At: w.Now},
		Plan:       contract.Plan{MissionID: m.MissionID, MissionDigest: digest, Version: current.Plan.Version + 1, Steps: steps},
		Approval: contract.Approval{Approver: m.Principal, MissionID: m.MissionID, Seq: seq, PrevDigest: current.Digest,
			NewDigest: digest, Widened: change.Widened}}
}

// Signed signs a draft.
func (w *World) Signed(d Draft) api.InstallArgs {
	args := api.InstallArgs{MissionID: d.Plan.MissionID, Mission: w.Sign(d.Authority, contract.DomainMission, d.Mission),
		Succession: w.Sign(d.Authority, contract.DomainSuccession, d.Succession), Plan: w.Sign(d.Planner, contract.DomainPlan, d.Plan)}
	if d.Approver != "" {
		args.Approval = new(w.Sign(d.Approver, contract.DomainApproval, d.Approval))
	}
	return args
}

// Install installs m, with its principal's approval.
func (w *World) Install(m contract.Mission, steps ...contract.Step) Answer {
	return w.Do("authority", api.OpMissionInstall, w.Signed(w.Draft(m, steps...)))
}

// Update installs the current version of a mission with edits.
func (w *World) Update(id string, edits ...func(*contract.Mission)) Answer {
	return w.Install(Edited(w.View(id).Mission, edits...))
}

// Cancel has name sign and send a cancellation.
func (w *World) Cancel(name, id string) Answer {
	cancellation := contract.Cancellation{Approver: name, Cancel: w.Tenant + "/" + id, Reason: "test"}
	return w.Do(name, api.OpMissionCancel, api.CancelArgs{Cancellation: w.Sign(name, contract.DomainCancellation, cancellation)})
}

// Ask sends an admit or an invoke, binding the input if there is one.
func (w *World) Ask(name string, op api.Op, args api.AdmitArgs, input ...string) Answer {
	if len(input) == 0 {
		return w.Do(name, op, args)
	}
	args.Action.InputDigest = contract.Digest([]byte(input[0]))
	return w.Send(w.Command(name, op, args), &input[0])
}

// Admit asks for an action.
func (w *World) Admit(name, mission string, action api.Action) Answer {
	return w.Ask(name, api.OpAdmit, api.AdmitArgs{MissionID: mission, Action: action})
}

// Invoke asks for an action and dispatches it.
func (w *World) Invoke(name, mission string, action api.Action) Answer {
	return w.Ask(name, api.OpInvoke, api.AdmitArgs{MissionID: mission, Action: action})
}

// Exec invokes a command line in /app.
func (w *World) Exec(name, mission, line string) Answer {
	return w.Ask(name, api.OpInvoke, api.AdmitArgs{MissionID: mission, Action: api.Action{Class: "exec", Resource: "file:/app"}}, line)
}

// Dispatch dispatches an admission.
func (w *World) Dispatch(name, mission, id string) Answer {
	return w.Do(name, api.OpDispatch, api.DispatchArgs{MissionID: mission, AuthorizationID: id})
}

// Charge raises a running action's charge for bytes sent to a total.
func (w *World) Charge(name, mission, id string, total int64) Answer {
	return w.Do(name, api.OpActionCharge, api.ChargeArgs{MissionID: mission, AuthorizationID: id, Cost: contract.Cost{"bytes_egress": total}})
}

// Report reports an outcome, changed by edits.
func (w *World) Report(name, mission, id string, status api.OutcomeStatus, edits ...func(*api.OutcomeArgs)) Answer {
	args := api.OutcomeArgs{MissionID: mission, AuthorizationID: id, Status: status}
	for _, edit := range edits {
		edit(&args)
	}
	return w.Do(name, api.OpOutcome, args)
}

// Delegate has name delegate to child, under Key(child).
func (w *World) Delegate(name, mission, child string, edits ...func(*api.DelegationCreateArgs)) Answer {
	args := api.DelegationCreateArgs{MissionID: mission, Name: child, Key: Key(child)}
	for _, edit := range edits {
		edit(&args)
	}
	return w.Do(name, api.OpDelegationCreate, args)
}

// Credential has name create a credential called "ticket", under Key(child). It returns the full name.
func (w *World) Credential(name, mission, child string, edits ...func(*api.DelegationCreateArgs)) string {
	edits = append(edits, func(d *api.DelegationCreateArgs) { d.Name, d.Credential = "ticket", true })
	return Result[api.CredentialResult](w.Delegate(name, mission, child, edits...).OK()).Name
}

// SetPolicy sets the default forecast policy with edits, under a fresh label.
func (w *World) SetPolicy(edits ...func(*forecast.Policy)) Answer {
	policy := forecast.DefaultPolicy()
	policy.Version = fmt.Sprint("p", len(w.Journal))
	for _, edit := range edits {
		edit(&policy)
	}
	return w.Do("operator", api.OpPolicySet, api.PolicyArgs{Policy: policy})
}

// Spend returns an action that reads /app/a and costs the given number of tokens.
func Spend(tokens int64) api.Action {
	return api.Action{Class: "file.read", Resource: "file:/app/a", Cost: contract.Cost{"tokens": tokens}}
}
