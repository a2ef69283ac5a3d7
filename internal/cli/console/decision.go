package console

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/records"
)

// An explanation is one decision, with the related records before and after it.
type explanation struct {
	Decision step          `json:"decision"`
	Message  string        `json:"message,omitzero"`
	Stakes   string        `json:"stakes,omitzero"` // in words
	Risk     contract.Risk `json:"risk,omitzero"`
	// Related are the other records about its action or its request for approval, in order.
	Related       []step        `json:"related"`
	Certified     certification `json:"certified"`
	Dimensions    []string      `json:"dimensions"`
	Uncertainties []string      `json:"uncertainties"`
	Commands      []command     `json:"commands"`
}

// A step is a record whose certificate was verified, with its command decoded.
type step struct {
	api.JournalEntry
	Op   api.Op          `json:"op"`
	Args json.RawMessage `json:"args,omitempty"`
}

func stepOf(index int64, r api.Record) step {
	c := records.Command(&r)
	return step{api.JournalEntry{Index: index, Record: r}, c.Op, c.Args}
}

func (s *Server) decision(r *http.Request) (any, error) {
	ctx := r.Context()
	index, err := number("index", r.PathValue("index"))
	if err != nil {
		return nil, err
	}
	certificate, err := s.cluster.Record(ctx, index)
	if err != nil {
		return nil, err
	}
	d := &certificate.Record
	if d.Kind != api.KindDecision {
		kind := string(d.Kind)
		if text := app.DescribeRecord(d); text != "" {
			kind += " (" + text + ")"
		}
		return nil, refusef(api.CodeNotFound, "record %d is of the kind %s, not a decision; see it with 'cainctl journal show %d'", index, kind, index)
	}
	result := explanation{Decision: stepOf(index, *d), Dimensions: forecast.Dimensions(), Uncertainties: forecast.Uncertainties(),
		Commands: []command{s.command("Save the receipt", "journal", "show", r.PathValue("index"), "--receipt", "receipt.json")}}
	if result.Stakes = d.DescribeStakes(); d.Forecast != nil {
		result.Risk = d.Forecast.Risk()
	}
	if d.Verdict != api.Allow {
		result.Message = d.Reply().Message
	}
	if result.Certified, err = s.verifySigners(ctx, certificate.Receipt); err != nil {
		return nil, err
	}
	result.Related, err = s.related(ctx, index, d)
	return result, err
}

// related reads each record again with its certificate, since search results come
// from one node and are not verified.
func (s *Server) related(ctx context.Context, index int64, d *api.Record) ([]step, error) {
	var indexes []int64
	var lastCharge []int64
	for _, filter := range searchesFor(d) {
		filter.After = index
		var previous api.Kind
		for e, err := range s.cluster.Journal(ctx, filter) {
			if err != nil {
				return nil, err
			}
			if !concerns(d, &e.Record) {
				continue
			}
			if e.Record.Kind == api.KindCharge { // the last has the total
				lastCharge = []int64{e.Index}
				continue
			}
			if e.Record.Kind == previous && (previous == api.KindLease || previous == api.KindRefusal || previous == api.KindDecision) {
				indexes = indexes[:len(indexes)-1] // keep only the last of consecutive repeats
			}
			if indexes, previous = append(indexes, e.Index), e.Record.Kind; ends(d, &e.Record, filter) {
				break
			}
		}
	}
	indexes = append(indexes, lastCharge...)
	slices.Sort(indexes)
	steps := []step{}
	for _, index := range indexes {
		c, err := s.cluster.Record(ctx, index)
		if err != nil {
			return nil, err
		}
		if concerns(d, &c.Record) {
			c.Record.Events = eventsAbout(d, &c.Record)
			steps = append(steps, stepOf(index, c.Record))
		}
	}
	return steps, nil
}

func searchesFor(d *api.Record) (searches []api.JournalFilter) {
	if d.RequestID != "" && !has(d, d, api.EventRequestOpened) {
		searches = append(searches, api.JournalFilter{Mission: d.MissionID, Newest: true})
	}
	if d.Verdict == api.Allow {
		return append(searches, api.JournalFilter{Authorization: d.AuthorizationID})
	}
	if d.RequestID != "" {
		searches = append(searches, api.JournalFilter{Mission: d.MissionID})
	}
	return searches
}

// ends reports whether a search need go no further than r. The same action can
// be asked for again under the same request id, once that has closed.
func ends(d, r *api.Record, search api.JournalFilter) bool {
	switch {
	case search.Newest:
		return has(d, r, api.EventRequestOpened)
	case search.Authorization == "":
		return has(d, r, api.EventRequestClosed)
	}
	return r.Kind == api.KindOutcome && r.AuthorizationID == d.AuthorizationID ||
		has(d, r, api.EventAdmissionVoid, api.EventAdmissionExpired, api.EventWrittenOff)
}

func concerns(d, r *api.Record) bool {
	return len(eventsAbout(d, r)) > 0 || r.MissionID == d.MissionID &&
		(d.AuthorizationID != "" && r.AuthorizationID == d.AuthorizationID || d.RequestID != "" && r.RequestID == d.RequestID)
}

func has(d, r *api.Record, types ...api.EventType) bool {
	return slices.ContainsFunc(eventsAbout(d, r), func(e api.Event) bool { return slices.Contains(types, e.Type) })
}

// eventsAbout leaves out delegations, which an agent could name like an authorization.
func eventsAbout(d, r *api.Record) []api.Event {
	return slices.DeleteFunc(slices.Clone(r.Events), func(e api.Event) bool {
		return e.Type == api.EventDelegationEnded || e.MissionID != d.MissionID || e.ID == "" || e.ID != d.AuthorizationID && e.ID != d.RequestID
	})
}
