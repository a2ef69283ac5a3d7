package replay

import "github.com/cain42/cain/verify/internal/failure"

// NewestRules is the newest rules version that the verifier knows.
const NewestRules = 2

// olderRules names each way in which a version differs from the newest.
type olderRules struct {
	ignoresOverdrafts       bool
	usesCurrentDeclarations bool
	ignoresChangedPaths     bool // in matching an outcome against "effect:write"
	ignoresExecutor         bool // of an action that a request is for
	ignoresStakes           bool // in forecasts and requests
	hasNoTombstones         bool
	forgetsRestore          bool
	ignoresWork             bool
	keepsLargeRefusals      bool
	hasNoMonths             bool // as the window of a limit
	checksEveryDirectory    bool // even with "cwd:any" in the scope
	foldsURLsOnly           bool
	hasNoModelCalls         bool
	hasNoPasskeys           bool
	hasNoOverlaps           bool // of a rotated key
	ignoresRevocation       bool // of a principal, after which an operator may cancel
	hasNoCredentials        bool
	hasFixedCharges         bool // between dispatch and outcome
	hasFirstContractOnly    bool // with no optional field, and no selectors of hazards, commands or risk
}

var olderByVersion = [NewestRules + 1]olderRules{
	1: {ignoresOverdrafts: true, usesCurrentDeclarations: true, ignoresChangedPaths: true, ignoresExecutor: true, hasNoTombstones: true, forgetsRestore: true,
		ignoresStakes: true, ignoresWork: true, keepsLargeRefusals: true, foldsURLsOnly: true, checksEveryDirectory: true, hasNoMonths: true,
		hasNoOverlaps: true, ignoresRevocation: true,
		hasNoModelCalls: true, hasNoCredentials: true, hasNoPasskeys: true, hasFixedCharges: true, hasFirstContractOnly: true},
}

func (t *Tenant) older() olderRules { return olderByVersion[t.rules] }

// Rules returns the rules versions that the records have followed, in order.
func (t *Tenant) Rules() []int64 { return t.followed }

// adoptRules reads the version in a record's result. One that gives none means version 1.
func (t *Tenant) adoptRules(r *Record) error {
	result := struct {
		Rules int64 `json:"rules"`
	}{1}
	switch err := r.result(&result); {
	case err != nil:
		return err
	case result.Rules > NewestRules:
		return failure.Unsupported.Errorf("the journal follows rules version %d from here on; use a newer verifier", result.Rules)
	case result.Rules <= t.rules:
		return failure.Sequence.Errorf("the rules version goes from %d to %d, and it can only rise", t.rules, result.Rules)
	}
	t.rules, t.followed = result.Rules, append(t.followed, result.Rules)
	return nil
}

// applyRaise ends the admissions and the open requests of the old version.
func applyRaise(t *Tenant, r *Record) error {
	was := t.older()
	if err := t.adoptRules(r); err != nil {
		return err
	}
	t.voidEverywhere(anyAction)
	for _, m := range t.unfinished {
		t.closeRequests(m, func(q *request) bool { return !q.rejected })
		if was.hasNoModelCalls {
			m.ownModelClasses = m.allowsModelClass()
		}
		if was.usesCurrentDeclarations {
			m.declarations = t.declarations
		}
	}
	if was.ignoresOverdrafts {
		t.markExcess()
	}
	return nil
}
