package server

import (
	"context"
	"encoding/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/quorum"
)

// reply waits for a proposal's outcome and its certificate.
func (l *leader) reply(ctx context.Context, p *proposal) api.Reply {
	if failpoint.Planted(failpoint.EarlyAck) && p.item.Command.Op() == api.OpInvoke {
		return api.Success(json.RawMessage(`{}`)) // a deliberate bug: the invoke is only queued
	}
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	select {
	case <-p.done:
	default:
		if p.claimed.CompareAndSwap(false, true) {
			return refusal.Unavailable("the command did not reach the log in time")
		}
		return refusal.OutcomeUnknown("a majority did not answer in time")
	}
	o := p.outcome
	if o.refusal != nil && !o.replay {
		return *o.refusal
	}
	if o.replay {
		var err error
		if o.record, o.text, err = l.readRecord(o.index); err != nil {
			l.log.Warn("cannot read the record of a repeated command", "index", o.index, "error", err)
			return refusal.OutcomeUnknown("the leader has not fetched the record of the first reply yet")
		}
	}
	receipt, err := l.receipt(ctx, o)
	if err != nil {
		return refusal.OutcomeUnknown("a majority did not certify the decision in time")
	}
	failpoint.Reach(failpoint.BeforeReply)
	shown := *o.record
	if shown.DetailsDigest != "" {
		// The decision stands without them.
		receipt.Details, _ = l.details.Of(ctx, o.index, o.text, details.Now)
		_ = shown.AddDetails(receipt.Details)
	}
	reply := shown.Reply()
	if o.record.CommandDigest == nil {
		reply.Receipt = receipt
	} else {
		reply.DigestReceipt = receipt
	}
	if !o.replay {
		return reply
	}
	replay := api.Refusal(api.CodeReplay, nil)
	replay.Original = &reply
	return replay
}

func (l *leader) readRecord(index int64) (*api.Record, []byte, error) {
	text, err := l.replica.ReadRecord(index)
	if err != nil {
		return nil, nil, err
	}
	var record api.Record
	return &record, text, cj1.UnmarshalLoose(text, &record)
}

// receipt proves a record under its entry's checkpoint, or any later one.
func (l *leader) receipt(ctx context.Context, o outcome) (*quorum.Receipt, error) {
	certificate, err := l.cosigner.Certify(ctx, max(o.size, o.index+1))
	if err != nil {
		return nil, err
	}
	hashes, err := l.replica.Journal.ProveRecord(o.index, certificate.Size)
	if err != nil {
		return nil, l.replica.CheckRead(err)
	}
	return &quorum.Receipt{
		Index:  o.index,
		Roster: certificate.Roster.Seq,
		Record: string(o.text),
		Proof:  tlogproof.Format(o.index, hashes, certificate.Note),
	}, nil
}
