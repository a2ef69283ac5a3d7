package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// The statuses that are not an outcome's.
const (
	Denied     = "DENIED"
	Admitted   = string(api.ActionAdmitted)
	Dispatched = string(api.ActionDispatched)
	Unknown    = string(api.ActionUnknown)
	Void       = string(api.ActionVoid)
	Expired    = string(api.ActionExpired)
	WrittenOff = string(api.EventWrittenOff)
)

// Statuses lists every status of an action.
func Statuses() []string {
	return []string{string(api.Succeeded), string(api.Failed), string(api.Interrupted), string(api.NotRun),
		Admitted, Dispatched, Unknown, WrittenOff, Void, Expired, Denied}
}

// Validate refuses a query that could match nothing because of a typo, since an empty report would look like an answer.
func Validate(q api.ReportQuery) error {
	credential := q.Credential
	if name, numbered := api.CutCredentialName(credential); numbered {
		credential = name
	}
	for _, n := range [][2]string{{"mission", q.Mission}, {"agent", q.Agent}, {"credential", credential}, {"class", q.Class}, {"approver", q.Approver}} {
		if n[1] != "" && !contract.ValidName(n[1]) {
			return fmt.Errorf("the %s %.80q is not a valid name", n[0], n[1])
		}
	}
	for i, key := range q.By {
		if !slices.Contains(Keys(), key) {
			return fmt.Errorf("cannot group by %.80q, only by %s", key, strings.Join(Keys(), ", "))
		} else if slices.Contains(q.By[:i], key) {
			return fmt.Errorf("the report is grouped by %s twice", key)
		}
	}
	switch {
	case q.Status != "" && !slices.Contains(Statuses(), q.Status):
		return fmt.Errorf("the status %.80q is none of %v", q.Status, Statuses())
	case q.Until != 0 && q.Until <= q.Since:
		return errors.New("until must be later than since")
	case q.CostBelowMicros != 0 && q.CostBelowMicros <= q.MinCostMicros:
		return errors.New("no cost lies between those bounds")
	}
	_, err := Zone(q.Zone)
	return err
}

// An action is a row in the making. Its ReportAction has no amounts yet but AskedMicros.
type action struct {
	api.ReportAction
	used, held Amounts
}

// cost is what filters compare.
func (a *action) cost() int64 {
	if a.Status == Denied {
		return a.AskedMicros
	}
	return a.used[contract.MaxCostMicros] + a.held[contract.MaxCostMicros]
}

// A Builder makes one report. It keeps the open actions and requests, and the result.
type Builder struct {
	// Visible, if set, says whether the reader may see a decision, and so its action.
	Visible func(*Summary) bool
	// Earlier, if set, returns on each call the run of records before those that it has returned, or
	// were added, and none at the journal's start. It is called to find who approved an action.
	Earlier func() []Summary
	// PageSize, unless zero, limits a list.
	PageSize int

	query    api.ReportQuery
	tenant   string
	open     map[int64]*action
	ended    []*action
	requests map[string]*request
	groups   *groups // nil for a list
	listed   []api.ReportAction
	past     bool // the query's Until
}

// NewBuilder returns a Builder for a query about a tenant, or the reason why the query is not valid.
func NewBuilder(tenant string, q api.ReportQuery) (*Builder, error) {
	if err := Validate(q); err != nil {
		return nil, err
	}
	b := &Builder{query: q, tenant: tenant, open: map[int64]*action{}, requests: map[string]*request{}}
	if q.Totals || len(q.By) > 0 {
		zone, _ := Zone(q.Zone) // checked above
		b.groups = newGroups(q.By, zone)
	}
	return b, nil
}

func (b *Builder) pageIsFull() bool { return b.PageSize > 0 && len(b.listed) > b.PageSize }

// Done reports whether later records cannot change the report.
func (b *Builder) Done() bool {
	return (b.past || b.pageIsFull()) && len(b.open) == 0 || b.groups != nil && b.groups.tooMany
}

// Add takes the next record, of any tenant. It does not keep s.
func (b *Builder) Add(s *Summary) {
	if b.past = b.query.Until != 0 && s.At >= b.query.Until; s.Tenant != b.tenant {
		return
	}
	switch s.Kind {
	case api.KindDecision:
		b.decide(s)
	case api.KindApproval:
		b.request(s.Request).approve(s.Actor)
	case api.KindIntent:
		if a := b.open[s.Action]; a != nil {
			a.Status, a.used, a.held = Dispatched, a.held, Amounts{}
		}
	case api.KindCharge:
		if a := b.open[s.Action]; a != nil {
			a.used = s.Charge
		}
	case api.KindOutcome:
		if a := b.open[s.Action]; a != nil {
			a.used = s.Charge
			b.end(a, s.Result)
		}
	default:
	}
	for i := range s.Events {
		b.follow(&s.Events[i])
	}
}

func (b *Builder) follow(e *Event) {
	switch a := b.open[e.Action]; {
	case e.Type == api.EventRequestOpened:
		b.requests[e.Request] = &request{opened: true}
	case e.Type == api.EventRequestClosed:
		delete(b.requests, e.Request)
	case a == nil:
	case e.Type == api.EventAdmissionVoid:
		b.end(a, Void)
	case e.Type == api.EventAdmissionExpired:
		b.end(a, Expired)
	case e.Type == api.EventLeaseLapsed:
		a.Status = Unknown
	case e.Type == api.EventWrittenOff:
		b.end(a, WrittenOff)
	}
}

func is(wanted, value string) bool { return wanted == "" || wanted == value }

// decide applies the filters on what a decision fixes. Those on cost and status wait for the action's end.
func (b *Builder) decide(s *Summary) {
	q := &b.query
	agent, credential, _ := strings.Cut(s.Actor, "/")
	unnumbered, _, _ := strings.Cut(credential, "~")
	if b.past || b.pageIsFull() || s.At < q.Since || s.Index <= q.After || (s.Verdict == api.Deny) != (q.Status == Denied) ||
		!is(q.Mission, s.Mission) || !is(q.Agent, agent) || !is(q.Class, s.Class) || !is(q.Credential, credential) && q.Credential != unnumbered ||
		b.Visible != nil && !b.Visible(s) {
		return
	}
	a := b.newAction()
	*a = action{ReportAction: api.ReportAction{Index: s.Index, At: s.At, MissionID: s.Mission, Agent: agent, Credential: credential,
		Class: s.Class, Resource: s.Resource, Status: Admitted, AskedMicros: s.Charge[contract.MaxCostMicros]}}
	if s.Verdict == api.Allow && s.Request != "" {
		a.Approvers, a.ApproversIncomplete = b.approvers(s.Request)
	}
	switch {
	case q.Approver != "" && !slices.Contains(a.Approvers, q.Approver):
		b.ended = append(b.ended, a)
	case s.Verdict == api.Deny:
		a.Code = api.Code(s.Result)
		b.end(a, Denied)
	default:
		a.held, b.open[s.Index] = s.Charge, a
	}
}

// newAction reuses one that has ended, to spare the garbage collector one for each.
func (b *Builder) newAction() (a *action) {
	last := len(b.ended) - 1
	if last < 0 {
		return new(action)
	}
	a, b.ended = b.ended[last], b.ended[:last]
	return a
}

func (b *Builder) end(a *action, status string) {
	delete(b.open, a.Index)
	a.Status, a.held = status, Amounts{}
	b.emit(a)
	b.ended = append(b.ended, a)
}

func (b *Builder) emit(a *action) {
	switch q := &b.query; {
	case !is(q.Status, a.Status) || a.cost() < q.MinCostMicros || q.CostBelowMicros != 0 && a.cost() >= q.CostBelowMicros:
	case b.groups != nil:
		b.groups.add(a)
	default:
		row := a.ReportAction
		row.Used, row.Held = a.used.view(), a.held.view()
		// Each is part of a much larger string of the index, which it would keep alive.
		for _, text := range []*string{&row.MissionID, &row.Agent, &row.Credential, &row.Class, &row.Resource, &row.Status, (*string)(&row.Code)} {
			*text = strings.Clone(*text)
		}
		b.listed = append(b.listed, row)
	}
}

// Finish returns the report, in which open actions count as they stand. The caller sets its Size and CompleteFrom.
func (b *Builder) Finish() (r api.Report, err error) {
	for _, a := range b.open {
		b.emit(a)
	}
	if b.groups != nil {
		r.Groups, err = b.groups.sorted()
		return r, err
	}
	slices.SortFunc(b.listed, func(x, y api.ReportAction) int { return cmp.Compare(x.Index, y.Index) })
	if r.Actions = b.listed; b.pageIsFull() {
		r.Actions, r.Next = b.listed[:b.PageSize], b.listed[b.PageSize-1].Index
	}
	return r, nil
}
