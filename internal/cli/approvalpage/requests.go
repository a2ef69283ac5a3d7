package approvalpage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

const (
	maxListed    = 2000
	briefWidth   = 120
	digestPrefix = "sha256:"
)

// A reference names a request. The mission shortens the search; a notice's link has none.
type reference struct {
	ID      string `json:"id"`
	Mission string `json:"mission"`
}

// A row is a request as the list shows it.
type row struct {
	reference
	Micros    int64  `json:"cost_micros"`
	Class     string `json:"class"`
	Resource  string `json:"resource"`
	Agent     string `json:"agent"`
	Summary   string `json:"summary"`
	ExpiresAt int64  `json:"expires_at"`
}

func rowOf(r *api.RequestView) row {
	return row{reference: reference{strings.TrimPrefix(r.RequestID, digestPrefix), r.MissionID},
		Micros: r.Action.Cost[contract.MaxCostMicros.CostName()],
		Class:  r.Action.Class, Resource: r.Action.Resource, Agent: r.Actor, Summary: r.Summary, ExpiresAt: r.ExpiresAt}
}

type listing struct {
	Name string `json:"name"`
	// Now is for the time left, since a phone's clock may be wrong.
	Now      int64            `json:"now"`
	Total    int              `json:"total"`
	Items    []row            `json:"items"`
	Passkeys []pendingPasskey `json:"passkeys"`
}

// list returns the requests that the person's approval would help.
func (s *server) list(ctx context.Context, p *person, _ struct{}) (any, error) {
	l := listing{Name: p.name, Now: time.Now().UnixMilli(), Items: []row{}, Passkeys: []pendingPasskey{}}
	for r, err := range s.Cluster.Requests(ctx, "", api.RequestPending) {
		if err != nil {
			return nil, err
		}
		if slices.Contains(r.WaitingFor(), p.name) {
			item := rowOf(&r)
			item.Summary = app.Brief(item.Summary, briefWidth)
			l.Items = append(l.Items, item)
		}
	}
	slices.SortStableFunc(l.Items, func(a, b row) int { return cmp.Compare(a.ExpiresAt, b.ExpiresAt) })
	l.Total, l.Items = len(l.Items), l.Items[:min(len(l.Items), maxListed)]
	for _, passkey := range p.pending {
		l.Passkeys = append(l.Passkeys, pendingPasskey{api.PasskeyID(passkey.Key), passkey.Origin})
	}
	return l, nil
}

// find says the same of another person's request as of one that does not exist.
func (s *server) find(ctx context.Context, p *person, ref reference) (api.RequestView, error) {
	id := digestPrefix + strings.TrimPrefix(strings.ToLower(ref.ID), digestPrefix)
	for r, err := range s.Cluster.Requests(ctx, ref.Mission, "") {
		if err != nil || r.RequestID == id && slices.Contains(r.Approvers, p.name) {
			return r, err
		}
	}
	return api.RequestView{}, refusef(api.CodeRequestNotFound, "It was approved and has run, has expired, or is for someone else.")
}

// A remark's tone is "good", "warn" or "bad".
type remark struct {
	Tone string `json:"tone"`
	Text string `json:"text"`
}

type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A detail is all that an approver should consider.
type detail struct {
	row
	Name       string   `json:"name"`
	Now        int64    `json:"now"`
	OpenedSeq  int64    `json:"opened_seq"`
	State      remark   `json:"state,omitzero"`
	Notes      []remark `json:"notes"`
	Fields     []field  `json:"fields"`
	MayApprove bool     `json:"may_approve"`
	MayReject  bool     `json:"may_reject"`
}

func (s *server) detail(ctx context.Context, p *person, ref reference) (any, error) {
	r, err := s.find(ctx, p, ref)
	if err != nil {
		return nil, err
	}
	return detailOf(&r, p.name, s.Cluster.Cluster()), nil
}

func detailOf(r *api.RequestView, name, cluster string) detail {
	d := detail{row: rowOf(r), Name: name, Now: time.Now().UnixMilli(), OpenedSeq: r.OpenedSeq, Fields: fieldsOf(r), MayReject: r.Status != api.RequestRejected}
	// A run of blank lines could hide what follows it.
	d.Summary = strings.Join(slices.CompactFunc(strings.Split(r.Summary, "\n"), func(a, b string) bool { return strings.TrimSpace(a+b) == "" }), "\n")
	d.Notes = []remark{}
	for _, note := range app.InputNotes(r) {
		if note.Style != app.Plain {
			d.Notes = append(d.Notes, remark{"warn", note.Text})
		}
	}
	switch problem := app.RequestMismatch(r, cluster); {
	case r.Status == api.RequestRejected:
		d.State = remark{"bad", "Rejected by " + r.RejectedBy + "."}
	case problem != "":
		d.State = remark{"bad", "This request cannot be trusted, so it cannot be approved here: " + problem + "."}
	case r.Status == api.RequestApproved:
		d.State = remark{"good", "Approved. The agent may run it once. Until it does, a rejection still stops it."}
	case !slices.Contains(r.WaitingFor(), name):
		d.State = remark{"warn", "It needs no more from you, and waits for " + r.Needs() + "."}
	default:
		d.MayApprove = true
	}
	return d
}

func fieldsOf(r *api.RequestView) []field {
	fields := []field{{"Reason", r.Reason}, {"Agent", r.Actor}, {"Mission", r.MissionID}, {"Executor", r.Executor},
		{"Rule", remedy.Rules(r.Rules)}, {"Effects", strings.Join(r.Effects, ", ")}, {"Hazards", forecast.DescribeHazards(r.Hazards)},
		{"Stakes", forecast.DescribeStakes(r.Hazards, r.Stakes)}, {"Risk", string(r.Risk)}, {"Data", strings.Join(r.Action.Data, ", ")}}
	for d := range contract.Dimensions {
		if amount := r.Action.Cost[d.CostName()]; amount > 0 && d != contract.MaxCostMicros {
			fields = append(fields, field{"Stated cost", app.DimensionName(d) + " " + missionfile.FormatAmount(d, amount)})
		}
	}
	if r.Status == api.RequestPending {
		fields = append(fields, field{"Needs", r.Needs()})
	}
	fields = append(fields, field{"Approved by", strings.Join(r.ApprovedBy, ", ")})
	for _, key := range slices.Sorted(maps.Keys(r.Context)) {
		fields = append(fields, field{"Agent's note", key + "=" + r.Context[key]})
	}
	fields = append(fields, field{"Request", fmt.Sprintf("%.12s", strings.TrimPrefix(r.RequestID, digestPrefix))})
	return slices.DeleteFunc(fields, func(f field) bool { return f.Value == "" })
}
