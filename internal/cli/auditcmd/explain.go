package auditcmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/remedy"
)

// Explain returns "cainctl explain".
func Explain(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "explain ID",
		Short: "Explain one decision, from request to outcome",
		Long: `Show who asked for what, under which version and step; what the input does; the
verdict, with the rule and the next step if it was a denial; the budgets; the
forecast and the gate; any approvals; how the action ended; and which nodes
certified it.

ID is an authorization id, or the journal index of a decision or of a later record
about its action. A denial has only an index. Exits with 0 whatever the verdict.`,
		Example: `  cainctl explain a17
  cainctl journal list --verdict deny     # shows each denial's index
  cainctl explain 42`,
		Args: app.Args("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := reader(cmd.Context(), a)
			if err != nil {
				return err
			}
			result, err := buildExplanation(cmd.Context(), s, args[0])
			if err != nil {
				return err
			}
			return a.Result(result, func() { result.print(a) })
		},
	}
}

func buildExplanation(ctx context.Context, s *app.Session, id string) (*explanation, error) {
	c, err := lookUp(ctx, s, id)
	if err == nil && c.Record.Kind != api.KindDecision && c.Record.AuthorizationID != "" {
		c, err = lookUp(ctx, s, c.Record.AuthorizationID)
	}
	if err != nil {
		return nil, err
	}
	if c.Record.Kind != api.KindDecision {
		return nil, app.Usagef("record %d is of the kind %s, and not about an action%s", c.Receipt.Index, c.Record.Kind, prefixed(": ", app.DescribeRecord(&c.Record))).
			WithHint("see it with 'cainctl journal show %d'", c.Receipt.Index)
	}
	result := &explanation{Decision: entryOf(c), Related: []api.JournalEntry{}}
	if c.Record.Verdict != api.Allow {
		result.Message = remedy.Message(c.Record.Reply().Message, c.Record.Code, c.Record.Details, argsOf[api.AdmitArgs](&c.Record).Action.Resource)
	}
	if result.Certified, err = verifySigners(ctx, s, c); err != nil {
		return nil, err
	}
	indexes, err := result.search(ctx, s)
	if err != nil {
		return nil, err
	}
	// Search results come from one node and are not verified, so each record is read
	// again with its certificate.
	for _, index := range indexes {
		if c, err = s.Record(ctx, index); err != nil {
			return nil, err
		}
		if result.concerns(&c.Record) {
			result.Related = append(result.Related, entryOf(c))
		}
	}
	result.State = result.state()
	return result, nil
}

func (s *explanation) concerns(r *api.Record) bool {
	return about(&s.Decision.Record, r) || len(s.events(r)) > 0
}

// search finds the indexes of the related records. The same action can be asked
// for again under the same request id, so it goes no further than the request's
// opening and closing.
func (s *explanation) search(ctx context.Context, session *app.Session) (indexes []int64, _ error) {
	d := &s.Decision.Record
	marks := func(r *api.Record, bound api.EventType) bool {
		return slices.ContainsFunc(r.Events, func(e api.Event) bool { return e.Type == bound && e.ID == d.RequestID })
	}
	var searches []search
	if d.RequestID != "" && !marks(d, api.EventRequestOpened) {
		searches = append(searches, search{api.JournalFilter{Mission: d.MissionID, Newest: true}, api.EventRequestOpened})
	}
	if d.Verdict == api.Allow {
		searches = append(searches, search{filter: api.JournalFilter{Authorization: d.AuthorizationID}})
	} else if d.RequestID != "" {
		searches = append(searches, search{api.JournalFilter{Mission: d.MissionID}, api.EventRequestClosed})
	}
	var lastCharge []int64
	for _, q := range searches {
		q.filter.After = s.Decision.Index
		var previous api.Kind
		for e, err := range session.Journal(ctx, q.filter) {
			if err != nil {
				return nil, err
			}
			if !s.concerns(&e.Record) {
				continue
			}
			if e.Record.Kind == api.KindCharge { // the last has the total
				lastCharge = []int64{e.Index}
				continue
			}
			if e.Record.Kind == api.KindLease && previous == api.KindLease {
				indexes = indexes[:len(indexes)-1]
			}
			if indexes, previous = append(indexes, e.Index), e.Record.Kind; marks(&e.Record, q.bound) {
				break
			}
		}
	}
	return slices.Sorted(slices.Values(append(indexes, lastCharge...))), nil
}

// A search reads forward or backward from a decision. If bound is set, it stops at
// that event of the decision's request.
type search struct {
	filter api.JournalFilter
	bound  api.EventType
}
