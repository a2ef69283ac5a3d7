package fsm

import (
	"encoding/json"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/internal/signing/cj1"
)

// maxEvents bounds a record's size, however many things one command affects.
const maxEvents = 1024

// A txn builds one record of one tenant, for a command or for deadlines that have passed.
//
// Its methods build the record, look up what it refers to, and make the state changes that
// several ops and timers share. Op handlers and their steps are functions that take a txn.
type txn struct {
	*State
	tenant *tenant
	record *api.Record
	// encoded holds the record's bytes once encode has been called.
	encoded []byte
	// forecastText is the record's forecast, which was already encoded to compute its digest.
	forecastText []byte
	// radius is the forecast's whole blast radius, if that goes beside the record.
	radius *forecast.BlastRadius
	out    *Applied
	item   *Item
	caller caller
	// raiseTo is a rules version that takes effect after the record.
	raiseTo int64
}

// A refusal is the code and details with which a command is refused in the journal.
type refusal struct {
	code    api.Code
	details *api.Details
}

func refuse(code api.Code, details api.Details) *refusal { return &refusal{code, &details} }

func refusePlain(code api.Code) *refusal { return &refusal{code: code} }

func refuseCapacity(holder, what string, limit int) *refusal {
	usage := &api.Usage{Limit: int64(limit), Used: int64(limit)}
	return refuse(api.CodeCapacityExceeded, api.Details{Holder: holder, Field: what, Usage: usage, Requested: 1})
}

func (r *refusal) reply() api.Reply { return api.Refusal(r.code, r.details) }

var noResult = json.RawMessage("{}")

func (s *State) begin(t *tenant, kind api.Kind, out *Applied) *txn {
	tx := &txn{State: s, tenant: t, out: out}
	tx.open(kind)
	return tx
}

func (tx *txn) open(kind api.Kind) {
	tx.encoded, tx.forecastText = nil, nil
	tx.record = &api.Record{Kind: kind, At: tx.now, Tenant: tx.tenant.Name, TenantSeq: tx.tenant.Seq + 1,
		Code: api.CodeOK, Result: noResult}
}

func (tx *txn) moment() budget.Moment { return budget.Moment{At: tx.now, Seq: tx.record.TenantSeq} }

func (tx *txn) result(v any) { tx.record.Result = cj1.MustMarshal(v) }

func (tx *txn) event(e api.Event) { tx.record.Events = append(tx.record.Events, e) }

func (tx *txn) refuse(r *refusal) {
	tx.record.Code, tx.record.Details = r.code, r.details
	if tx.record.Kind == api.KindDecision {
		tx.record.Verdict = api.Deny
	} else {
		tx.record.Kind = api.KindRefusal
	}
}

// commit journals the open record, and returns its index.
func (tx *txn) commit() int64 {
	index, events := tx.size, tx.record.Events
	tx.record.Events = slices.Clip(events[:min(len(events), maxEvents)])
	rest := events[len(tx.record.Events):]
	tx.journal()
	for chunk := range slices.Chunk(rest, maxEvents) {
		tx.open(api.KindContinued)
		tx.record.Events = chunk
		tx.journal()
	}
	return index
}

func (tx *txn) journal() {
	tx.out.Records = append(tx.out.Records, tx.record)
	tx.out.Bytes = append(tx.out.Bytes, tx.encode())
	tx.tenant.Seq++
	tx.size++
}

// encode returns the record's bytes. The record must not change afterwards.
func (tx *txn) encode() []byte {
	if tx.encoded == nil {
		if tx.record.Assessment != nil && tx.separatesDetails() {
			tx.separateDetails()
		}
		start := len(tx.recordBytes)
		tx.recordBytes = appendRecord(tx.recordBytes, tx.record, tx.forecastText)
		tx.encoded = slices.Clip(tx.recordBytes[start:])
	}
	return tx.encoded
}
