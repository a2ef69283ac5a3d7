package verify

import (
	"bytes"
	"cmp"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/replay"
	"github.com/cain42/cain/verify/internal/wire"
)

// A reply is the API's answer to a command or, with Bare's fields, a receipt alone.
type reply struct {
	OK       *bool                `json:"ok"`
	Code     *string              `json:"code"`
	Result   wire.Raw             `json:"result"`
	Receipt  *certificate.Receipt `json:"receipt"`
	ByDigest *certificate.Receipt `json:"digest_receipt"`
	Original *reply               `json:"original"`
	Bare     certificate.Receipt  `json:",embed"`
}

// Receipt verifies one receipt: bare, in a reply, or in the original of a
// REPLAY. laterRosters is nil, an export's header line or the reply to a read
// of the rosters; it is needed if the cluster's nodes have changed.
// The error is an *Error or a *TrustError.
func Receipt(receipt, trust []byte, laterRosters []byte) (*Report, error) {
	chain, err := openTrust(trust)
	if err != nil {
		return nil, err
	}
	noEntry := entry{index: -1}
	if max(len(receipt), len(laterRosters)) > maxText {
		return nil, noEntry.attribute(failure.TooLarge.Errorf("the receipt or the list of rosters is larger than 8 MiB"))
	}
	if err := extend(chain, clean(laterRosters)); err != nil {
		return nil, noEntry.attribute(err)
	}
	answer, err := readReply(clean(receipt))
	if err != nil {
		return nil, noEntry.attribute(err)
	}
	e := verifyEntry(answer.Receipt, chain, nil)
	if e.err == nil {
		e.err = e.record.RequireCluster(chain.Cluster())
	}
	switch {
	case e.err != nil:
		return nil, e.attribute(e.err)
	case e.record.Signed != nil && !e.record.Signed.Key.Valid():
		return nil, e.attribute(failure.Signature.Errorf("the command's key is weak"))
	case !answer.agreesWith(e.record):
		return nil, e.attribute(failure.Reply.Errorf("the reply's code or result is not the certified record's, whose code is %q", e.record.Code))
	}
	report := newReport(chain, e)
	report.count(e.record)
	report.describeReceipt(chain, e.record)
	return report, nil
}

func readReply(text []byte) (*reply, error) {
	answer := new(reply)
	if err := wire.DecodeKnown("the receipt", text, answer); err != nil {
		return nil, err
	}
	if answer.Receipt == nil && answer.Original != nil {
		if answer.OK != nil && *answer.OK || answer.Code != nil && *answer.Code != "REPLAY" || answer.Result != nil {
			return nil, failure.Reply.Errorf("the reply has an original, but claims more than to be a REPLAY of it")
		}
		answer = answer.Original
	}
	if answer.Receipt == nil {
		answer.Receipt = cmp.Or(answer.ByDigest, &answer.Bare)
	}
	if answer.Receipt.Proof == "" {
		return nil, failure.Malformed.Errorf("there is no receipt here; reads, and commands that were not journaled, have none")
	}
	return answer, nil
}

func (r *reply) agreesWith(record *replay.Record) bool {
	return (r.OK == nil || *r.OK == (record.Code == "OK")) && (r.Code == nil || *r.Code == record.Code) &&
		(r.Result == nil || r.Result.Canonicalize() == nil && bytes.Equal(r.Result, record.Result))
}

// extend adds to a chain the rosters of an export's header or of a reply.
func extend(chain *certificate.Chain, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	var holder struct {
		Rosters []wire.Signed `json:"rosters"`
		Result  struct {
			Rosters []wire.Signed `json:"rosters"`
		} `json:"result"`
	}
	if err := wire.DecodeKnown("the rosters", text, &holder); err != nil {
		return err
	}
	return chain.Extend(append(holder.Rosters, holder.Result.Rosters...))
}
