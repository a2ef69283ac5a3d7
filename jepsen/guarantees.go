package main

import (
	"encoding/json"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// A ledger is what the journal has said of one mission so far.
type ledger struct {
	digests        []string // of its versions
	limit, charged int64
	charges        map[string]int64 // by authorization id
	cancelled      bool
}

// auditGuarantees checks the first three guarantees against the journal. The verifier and
// auditReceipts check the fourth.
func auditGuarantees(f *violations, entries []entry) {
	ledgers := map[string]*ledger{}
	of := func(mission string) *ledger {
		if ledgers[mission] == nil {
			ledgers[mission] = &ledger{charges: map[string]int64{}}
		}
		return ledgers[mission]
	}
	for _, e := range entries {
		for _, event := range e.Events {
			if event.Type == api.EventAdmissionVoid || event.Type == api.EventAdmissionExpired {
				of(event.MissionID).recharge(event.ID, 0)
			}
		}
		l, cost := of(e.MissionID), e.Charge[contract.MaxCostMicros.String()]
		switch {
		case e.Kind == api.KindDecision && e.Verdict == api.Allow:
			if l.recharge(e.AuthorizationID, cost); l.charged > l.limit {
				f.addf(checkOverspend, "record %d takes %s to %d of %d", e.index, e.MissionID, l.charged, l.limit)
			}
		case e.Kind == api.KindOutcome:
			l.recharge(e.AuthorizationID, cost)
		case e.Kind == api.KindCancellation:
			l.cancelled = true
		case e.Kind == api.KindIntent && l.cancelled:
			f.addf(checkCancel, "record %d dispatches under %s", e.index, e.MissionID)
		case e.Kind == api.KindVersion:
			if problem := l.install(e.Command); problem != "" {
				f.addf(checkWidening, "record %d gives %s a version that %s", e.index, e.MissionID, problem)
			}
		}
	}
}

func (l *ledger) recharge(id string, cost int64) {
	l.charged += cost - l.charges[id]
	l.charges[id] = cost
}

// install says what is wrong with a version, if anything is. Checking its signatures
// is left to the verifier.
func (l *ledger) install(command *contract.Signed) (problem string) {
	var body struct {
		Args api.InstallArgs `json:"args"`
	}
	var mission contract.Mission
	var succession contract.Succession
	if json.Unmarshal(command.Body, &body) != nil || json.Unmarshal(body.Args.Mission.Body, &mission) != nil ||
		json.Unmarshal(body.Args.Succession.Body, &succession) != nil {
		return "cannot be read"
	}
	limit, count := mission.Budget[contract.MaxCostMicros], len(l.digests)
	switch {
	case slices.Contains(l.digests, succession.NewDigest):
		problem = "it has had before"
	case succession.Seq != int64(count)+1 || count > 0 && succession.PrevDigest != l.digests[count-1]:
		problem = "does not follow the last"
	case limit > l.limit && body.Args.Approval == nil:
		problem = "is wider, and not approved"
	}
	l.digests, l.limit = append(l.digests, succession.NewDigest), limit
	return problem
}
