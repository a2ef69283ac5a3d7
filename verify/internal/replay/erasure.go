package replay

import (
	"reflect"
	"slices"
	"sort"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/mission"
	"github.com/cain42/cain/verify/internal/wire"
)

// erasures follows the decisions that came without their details.
type erasures struct {
	// absent are those that no erasure has covered yet, in order.
	absent  []absence
	covered int64
}

type absence struct {
	index, seq, at int64
	mission        string
}

type selection struct {
	Since   int64  `json:"since"`
	Before  int64  `json:"before"`
	Mission string `json:"mission_id"`
	Index   int64  `json:"index"`
}

// addDetails checks the details that came beside a record, and takes the whole assessment from them.
func (r *Record) addDetails(text string) error {
	switch {
	case r.DetailsDigest != "" && r.Kind != "DECISION":
		return failure.Malformed.Errorf("only a decision has details_digest")
	case text == "":
		r.erased = r.DetailsDigest != ""
		return nil
	case wire.Digest([]byte(text)) != r.DetailsDigest:
		return failure.Details.Errorf("the details are not those that the record has the digest of")
	}
	var details struct {
		Salt       string   `json:"salt"`
		Assessment wire.Raw `json:"assessment"`
	}
	var whole, kept assessment
	if err := wire.DecodeKnown("the details", []byte(text), &details); err != nil {
		return err
	}
	if err := first(wire.DecodeKnown("the details' assessment", details.Assessment, &whole), wire.DecodeKnown("the assessment", r.Assessment, &kept)); err != nil {
		return err
	}
	if whole.Programs, whole.Targets = nil, nil; whole.Commands.Rest != nil {
		whole.Commands.Rest.Programs = nil
	}
	// Or the record would tell another story once its details are gone.
	if details.Salt == "" || !reflect.DeepEqual(whole, kept) {
		return failure.Details.Errorf("the details have no salt, or contradict the record's assessment")
	}
	r.Assessment = details.Assessment
	return nil
}

func (t *Tenant) noteDetails(r *Record) error {
	if (r.DetailsDigest != "") != (t.policy.RetentionMS > 0 && r.Assessment != nil) {
		return failure.Details.Errorf("a decision must have details_digest if, and only if, it has an assessment and the policy a retention")
	}
	if r.erased {
		t.erasures.absent = append(t.erasures.absent, absence{r.index, r.Seq, r.At, r.Mission})
	}
	return nil
}

func applyDetailsErase(t *Tenant, r *Record, _ caller) error {
	var s selection
	if err := r.args(&s); err != nil {
		return err
	}
	if s == (selection{}) || t.rules < 2 {
		return failure.Details.Errorf("the erasure selects nothing, or rules version %d has none", t.rules)
	}
	t.erasures.cover(s)
	return nil
}

// applyRetention follows an ERASURE that has no command.
func applyRetention(t *Tenant, r *Record) error {
	var s selection
	if err := r.result(&s); err != nil {
		return err
	}
	if keep := t.policy.RetentionMS; keep == 0 || s.Before < 1 || s != (selection{Before: r.At - keep}) {
		return failure.Details.Errorf("an erasure without a command must be of exactly what is older than the policy's retention")
	}
	t.erasures.cover(s)
	return nil
}

func (e *erasures) cover(s selection) {
	end := sort.Search(len(e.absent), func(i int) bool { return s.Before != 0 && e.absent[i].at >= s.Before })
	left := slices.DeleteFunc(e.absent[:end], func(a absence) bool {
		return a.at >= s.Since && (s.Mission == "" || s.Mission == a.mission) && (s.Index == 0 || s.Index == a.index)
	})
	gone := end - len(left)
	copy(e.absent[gone:end], left)
	e.absent, e.covered = e.absent[gone:], e.covered+int64(gone)
}

func (e *erasures) checkNoneHidden() error {
	if len(e.absent) == 0 {
		return nil
	}
	return failure.Details.Errorf("record %d (journal index %d) lacks its details, and no erasure covers it; there are %d such records",
		e.absent[0].seq, e.absent[0].index, len(e.absent))
}

// Erased counts the decisions so far that came without their details: those that an erasure covers, and the others.
func (t *Tenant) Erased() (covered, uncovered int64) {
	return t.erasures.covered, int64(len(t.erasures.absent))
}

// Erased reports whether the record has the digest of details that did not come with it.
func (r *Record) Erased() bool { return r.erased }

// takeErasedHosts accepts a higher charge for network calls, which counts the erased targets.
func (r *Record) takeErasedHosts() {
	if calls := &r.requested.subject.Cost[mission.NetworkCalls]; r.erased && *calls > 0 {
		*calls = max(*calls, r.Charge["max_network_calls"])
	}
}

// checkExposure allows for an unresolved target among those that were erased.
func (r *Record) checkExposure() error {
	x := r.requested.exposure()
	err := r.requested.forecast.CheckExposure(x)
	if x.Unmeasurable = true; err != nil && r.erased {
		return r.requested.forecast.CheckExposure(x)
	}
	return err
}

func checkExemptionsExist(claimed *exempted, c *mission.Contract) error {
	if claimed != nil && (len(claimed.By) == 0 || !subset(claimed.By, c.Exemptions)) {
		return failure.Approval.Errorf("the record's exemptions are not the contract's")
	}
	return nil
}
