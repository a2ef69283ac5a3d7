package verify

import (
	"fmt"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/replay"
)

func (r *Report) describeCertificate(chain *certificate.Chain) {
	r.Checked = []string{fmt.Sprintf("A majority of roster %d, which is or descends from the trust file's, signed the checkpoint.", r.Roster)}
	roster := "That no later roster exists. Nodes that were removed since could still sign under this one."
	if chain.Latest() > r.Roster {
		roster = fmt.Sprintf("That the signers still represent the cluster: roster %d has replaced theirs. Do not act on this.", chain.Latest())
	}
	r.NotProven = []string{roster,
		"That the nodes signed no other history, or that their clocks were right. Compare checkpoints with other holders.",
		"What really happened: that an action ran as declared, that a report or fact is true, or that nothing ran without asking.",
		"That an assessment matches its input, which is not journaled, or that a forecast was right."}
}

func (r *Report) describeReceipt(chain *certificate.Chain, record *replay.Record) {
	r.describeCertificate(chain)
	r.Checked = append(r.Checked, "The record is canonical, and is in the journal under that checkpoint.")
	if record.Signed != nil {
		r.Checked = append(r.Checked, "Its command is validly signed for this cluster and tenant, and had not expired.")
	}
	if record.ByDigest != nil {
		r.NotProven = append(r.NotProven, "The signature of its command, which was large and refused. The record has only its digest.")
	}
	if record.Erased() {
		r.describeErased(0, 1)
	}
	if record.Kind == "FORK" {
		r.NotProven = append(r.NotProven,
			"That the fork which this record reports or clears was real. The nodes checked its two checkpoints; 'cainctl cluster fork' checks those of an open one.")
	}
	if record.Gate != nil {
		r.Checked = append(r.Checked, "Its forecast's structure, arithmetic and digest are right, and the verdict does not contradict the recorded gate.")
	}
	r.NotProven = append(r.NotProven,
		"That the rules were followed, or whose key signed the command. That needs the earlier records: verify an export.",
		"That it is still in force. A later record may have voided or ended what it allows.")
}

func (r *Report) describeRules() {
	first, last := r.Rules[0], r.Rules[len(r.Rules)-1]
	if first == last {
		r.Checked = append(r.Checked, fmt.Sprintf("The records follow rules version %d.", last))
	} else {
		r.Checked = append(r.Checked, fmt.Sprintf("The records follow rules version %d at first, and version %d after the last RULES record.", first, last))
	}
	if first == 1 {
		r.NotProven = append(r.NotProven,
			"Under rules version 1: that an overdrawn mission stopped, that no operator loosened a contract by redeclaring effects, or that an approved action kept its executor.")
	}
	if last >= 2 {
		r.Checked = append(r.Checked,
			"From rules version 2 on, nothing was admitted or dispatched while overdrawn, only a principal removed a declared effect, and each approved action kept its executor.")
		r.NotProven = append(r.NotProven,
			"A tombstone's contents other than its status, contract and use, or that a resume after a restore named the head when it had to.",
			"The signature of a large refused command, which is journaled by digest and changes nothing.")
	}
}

func (r *Report) describeExport(chain *certificate.Chain, challenged bool) {
	r.describeCertificate(chain)
	r.Checked = append(r.Checked,
		"Each record is canonical and under that checkpoint, with no gap, repeat or reordering from the tenant's creation to an audit mark.",
		"Each command was signed by a key that was valid then, whose holder was allowed to do what it did, and none was replayed.",
		"Each version follows its predecessor, is classified correctly, has its principal's approval if it widens, and is not a rollback.",
		"Each allowed action complied with its contract, plan, grant, delegation, facts and approvals, and fitted every budget and limit.",
		"Each forecast's structure and arithmetic, the gate's verdict and the bindings in decisions and dispatches were recomputed.",
		"No admission was dispatched twice, or after it was voided or its mission was cancelled.",
		"Final charges, prediction errors, the corpus chain, statuses and the consequences that the rules require were recomputed.")
	r.describeRules()
	r.NotProven = append(r.NotProven,
		"That a refusal was justified. Of denials, only the gate's are recomputed.",
		"Matches of resource: and write: selectors that depend on a possible overlap, and whether a report's changed paths violate one.",
		"The models' own figures, a forecast's history counts and model uncertainty, and its authority and environment digests.")
	if challenged {
		r.Checked = append(r.Checked, "The audit mark carries the challenge, so the export is no older than that.")
		r.NotProven = append(r.NotProven, "Anything after the audit mark.")
	} else {
		r.NotProven = append(r.NotProven, "That the export is recent: one that stops at an earlier audit mark passes too. A challenge rules that out.")
	}
}

// describeErased takes the numbers of decisions without details that an erasure covers, and that none does.
func (r *Report) describeErased(covered, uncovered int64) {
	if r.Erased = covered + uncovered; r.Erased == 0 {
		return
	}
	r.NotProven = append(r.NotProven, fmt.Sprintf("For the decisions without details (%d): that their targets were in scope, that their targets and programs "+
		"matched no prohibition or approval rule, which exemptions applied and what those left to approve, and how many hosts they were charged for.", r.Erased))
	if uncovered == 0 {
		r.Checked = append(r.Checked, "A journaled erasure covers each decision that lacks its details.")
	} else {
		r.NotProven = append(r.NotProven, fmt.Sprintf("That the details of %d of them were erased, and not withheld. That needs the later records.", uncovered))
	}
}
