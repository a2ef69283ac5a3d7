package verify

import "fmt"

func (w *whole) describe(marked bool) {
	r := w.report
	switch challenged := w.options.Challenge != ""; {
	case w.tenant != nil:
		r.Rules = w.tenant.Rules()
		r.describeExport(w.chain, challenged)
		end := "an audit mark"
		if !marked && !challenged {
			end = fmt.Sprintf("its record %d", r.Last)
			r.NotProven[len(r.NotProven)-1] = fmt.Sprintf("Anything after record %d, or that the files reach the journal's end. Add an export that continues them.", r.Last)
		}
		r.Checked[1] = fmt.Sprintf("Each record is canonical and under its file's checkpoint, with no gap, repeat or reordering from the tenant's creation to %s.", end)
		r.describeErased(w.tenant.Erased())
		if w.tenant.AwaitsRestore() {
			r.NotProven = append(r.NotProven, "That an admin created the tenant: its commands are for an earlier cluster, and the files end before the RESTORE record.")
		}
	default:
		r.describeCertificate(w.chain)
		r.Checked = append(r.Checked,
			fmt.Sprintf("Each record is canonical and under its file's checkpoint, with no gap, repeat or reordering from record %d to record %d.", r.First, r.Last),
			"Each command is validly signed and had not expired, and no verdict contradicts its recorded forecast and gate.")
		if challenged {
			r.Checked = append(r.Checked, "The last record is an audit mark with the challenge, so its file is no older than that.")
		}
		rules := "That the rules were followed, or whose keys signed the commands. That needs the earlier records: add the files that have them."
		if r.Tenant == "" {
			rules = "That the cluster's own records follow its rules. Only a tenant's are replayed."
		}
		r.NotProven = append(r.NotProven, rules, "That these are all the records of some period: nothing is known of those before and after them.")
		r.describeErased(0, w.erased)
	}
	if len(w.parts) > 1 {
		r.Checked = append(r.Checked, fmt.Sprintf("Each of the %d files has a checkpoint that a majority signed, and they agree where they overlap.", len(w.parts)))
		if w.unjoined == 0 {
			r.Checked = append(r.Checked, "The files are of one history: every record is in the journal under the last record's checkpoint.")
		} else {
			r.NotProven = append(r.NotProven, fmt.Sprintf("That the files are of one history: at %d of their joins only the records' numbers connect them. "+
				"An export that overlaps both sides of a join would prove it.", w.unjoined))
		}
	}
	if w.skipped > 0 {
		r.NotProven = append(r.NotProven, fmt.Sprintf(
			"That the restore kept the last %d records of the earlier cluster's files. The restored cluster's files were used in their place.", w.skipped))
	}
}
