package server

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/signing/tlogproof"
	"github.com/cain42/cain/quorum"
)

// reply waits for a proposal's outcome and its certificate.
func (n *Node) reply(ctx context.Context, p *proposal) api.Reply {
	if reply, planted := plantedEarlyAck(p); planted {
		return reply
	}
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	select {
	case <-p.done:
	default:
		if p.claimed.CompareAndSwap(false, true) {
			return unavailable("the command did not reach the log in time")
		}
		return unknown("a majority did not answer in time")
	}
	o := p.outcome
	if o.refusal != nil && !o.replay {
		return *o.refusal
	}
	if o.replay {
		var err error
		if o.record, o.text, err = n.readRecord(o.index); err != nil {
			n.log.Warn("cannot read the record of a repeated command", "index", o.index, "error", err)
			return unknown("the leader does not have the first reply at hand yet")
		}
	}
	receipt, err := n.receipt(ctx, o)
	if err != nil {
		return unknown("a majority did not certify the decision in time")
	}
	failpoint.Reach(failpoint.BeforeReply)
	reply := o.record.Reply()
	reply.Receipt = receipt
	if !o.replay {
		return reply
	}
	replay := api.Refusal(api.CodeReplay, nil)
	replay.Original = &reply
	return replay
}

func (n *Node) readRecord(index int64) (*api.Record, []byte, error) {
	text, err := n.journal.Read(index)
	if err != nil {
		return nil, nil, n.replica.checkRead(err)
	}
	var record api.Record
	return &record, text, cj1.UnmarshalLoose(text, &record)
}

// receipt proves a record under its entry's checkpoint, or any later one.
func (n *Node) receipt(ctx context.Context, o outcome) (*quorum.Receipt, error) {
	certificate, err := n.cosigner.Certify(ctx, max(o.size, o.index+1))
	if err != nil {
		return nil, err
	}
	hashes, err := n.journal.ProveRecord(o.index, certificate.Size)
	if err != nil {
		return nil, n.replica.checkRead(err)
	}
	return &quorum.Receipt{
		Index:  o.index,
		Roster: certificate.Roster.Seq,
		Record: string(o.text),
		Proof:  tlogproof.Format(o.index, hashes, certificate.Note),
	}, nil
}
