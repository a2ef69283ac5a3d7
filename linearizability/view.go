package linearizability

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// maxShown is about as many operations as a browser lays out in a few seconds.
	maxShown    = 2000
	viewTimeout = 10 * time.Second
)

// WriteHTML writes porcupine's view of some missions, with the faults marked:
// those that failed or, if none did, those that were under way when a fault began.
func (h *History) WriteHTML(w io.Writer, result Result) error {
	missions, err := h.missions()
	if err != nil {
		return err
	}
	names := slices.Concat(result.Illegal, result.Undecided)
	if len(names) == 0 {
		names = h.missionsDuringFaults(missions)
	}
	var shown []porcupine.Operation
	for _, name := range names {
		if len(shown) < maxShown {
			shown = append(shown, missions[name]...)
		}
	}
	assignRows(shown)
	_, info := porcupine.CheckOperationsVerbose(model, shown, viewTimeout)
	marks := make([]porcupine.Annotation, len(h.Faults))
	for i, f := range h.Faults {
		marks[i] = porcupine.Annotation{Tag: escapeMarkup(f.Name), Start: int64(f.Start), End: int64(f.End),
			Description: escapeMarkup(f.Name), Details: escapeMarkup(f.Detail), BackgroundColor: "#f6c9c4"}
	}
	info.AddAnnotations(marks)
	return porcupine.Visualize(model, info, w)
}

// missionsDuringFaults lists the missions that were active when a fault began, or all if
// there was no fault.
func (h *History) missionsDuringFaults(missions map[string][]porcupine.Operation) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(missions)), func(name string) bool {
		first, last := time.Duration(math.MaxInt64), time.Duration(0)
		for _, timed := range missions[name] {
			o := timed.Input.(*Operation)
			first, last = min(first, o.Call), max(last, o.Return)
		}
		return len(h.Faults) > 0 && !slices.ContainsFunc(h.Faults, func(f Fault) bool { return first <= f.Start && f.Start <= last })
	})
}

// assignRows numbers the clients from 0, and moves each to a new row after an
// operation that stays open.
func assignRows(operations []porcupine.Operation) {
	slices.SortStableFunc(operations, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	rows, next := map[int]int{}, 0
	for i, o := range operations {
		if _, has := rows[o.ClientId]; !has {
			rows[o.ClientId] = next
			next++
		}
		operations[i].ClientId = rows[o.ClientId]
		if o.Return == math.MaxInt64 {
			delete(rows, o.ClientId)
		}
	}
}

func (o *Operation) describe() string {
	r, what := o.Request, ""
	switch r.Kind {
	case Read:
		if o.Code == OK {
			return escapeMarkup(fmt.Sprintf("%s read: %+v", o.Mission, o.View))
		}
	case Install:
		what = fmt.Sprintf("v%d on v%d as %d, limit %d, approved %t", r.Version, r.Base, r.Seq, r.Amount, r.Approved)
	case Admit, Invoke:
		what = fmt.Sprintf("t%d by a%d, cost %d, guarded %t", r.Ticket, r.Actor, r.Amount, r.Guarded)
	case Dispatch, Void, expire:
		what = fmt.Sprintf("t%d", r.Ticket)
	case Outcome:
		what = fmt.Sprintf("t%d, cost %d", r.Ticket, r.Amount)
	case Approve:
		what = fmt.Sprintf("a%d at %d", r.Actor, r.Seq)
	case Delegate:
		what = fmt.Sprintf("a%d to a%d, limit %d", r.Actor, r.Delegate, r.Amount)
	case Revoke:
		what = fmt.Sprintf("a%d", r.Delegate)
	}
	return escapeMarkup(fmt.Sprintf("%s %s(%s): %s", o.Mission, r.Kind, what, o.Code))
}

// escapeMarkup replaces markup, since porcupine puts descriptions into its page as HTML.
func escapeMarkup(text string) string { return markup.Replace(text) }

var markup = strings.NewReplacer("<", "‹", ">", "›", "&", "+")
