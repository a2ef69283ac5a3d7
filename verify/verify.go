// Package verify checks a journal export or a receipt offline, against nothing
// but a cluster's trust file.
//
// It is a second implementation, written from docs/reference/formats.md and
// docs/reference/journal-rules.md, and shares no code with the cluster: a bug in one is
// unlikely to be in the other. docs/reference/verification.md says what it proves.
//
//	report, err := verify.Export(file, trust, verify.Options{})
//	if bad, ok := errors.AsType[*verify.Error](err); ok {
//		log.Fatalf("record %d fails with %s", bad.TenantSeq, bad.Reason)
//	}
package verify

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/replay"
)

// maxText bounds a line of an export, and each other input.
const maxText = 8 << 20

// clean drops a byte order mark and surrounding space.
func clean(text []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))) }

func openTrust(trust []byte) (*certificate.Chain, error) {
	if len(trust) > maxText {
		return nil, &TrustError{Message: "it is larger than 8 MiB"}
	}
	chain, err := certificate.Trust(clean(trust))
	if err != nil {
		return nil, &TrustError{Message: printable(err.Error(), 512)}
	}
	return chain, nil
}

// An entry is a receipt after the checks that need no other receipt.
type entry struct {
	line, index int64
	text        string // of the record
	receipt     *certificate.Receipt
	record      *replay.Record
	checkpoint  *certificate.Checkpoint
	err         error
}

// verifyEntry checks a receipt's certificate, and then its record.
func verifyEntry(receipt *certificate.Receipt, chain *certificate.Chain, known *certificate.Checkpoint) entry {
	e := entry{text: receipt.Record, index: receipt.Index, receipt: receipt}
	if e.checkpoint, e.err = chain.Check(receipt, known); e.err == nil {
		e.record, e.err = replay.Parse([]byte(receipt.Record), receipt.Details, receipt.Index)
	} else {
		e.record = replay.Label([]byte(receipt.Record))
	}
	return e
}

// attribute turns a verification failure into an *Error that names this entry. Any other error
// comes from the reader, and is returned unchanged.
func (e entry) attribute(err error) error {
	cause, ok := errors.AsType[*failure.Error](err)
	if !ok {
		return err
	}
	located := &Error{Line: e.line, Index: e.index, Reason: string(cause.Reason), Message: printable(cause.Message, 512)}
	if e.record != nil {
		located.TenantSeq, located.Kind = e.record.Seq, printable(e.record.Kind, 32)
	}
	return located
}

// printable escapes all but printable ASCII, and cuts text that is longer than limit.
func printable(text string, limit int) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case out.Len() >= limit:
			return out.String() + "..."
		case ' ' <= r && r <= '~':
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

func newReport(chain *certificate.Chain, e entry) *Report {
	c := e.checkpoint
	return &Report{Cluster: chain.Cluster(), Tenant: e.record.Tenant, Kinds: map[string]int64{}, Verdicts: map[string]int64{},
		CheckpointSize: c.Size, CheckpointRoot: base64.StdEncoding.EncodeToString(c.Root), Roster: c.Roster, Signers: c.Signers}
}

func (r *Report) count(record *replay.Record) {
	r.Records++
	r.Kinds[record.Kind]++
	if record.Verdict != "" {
		r.Verdicts[record.Verdict]++
	}
	r.LastAt = record.At
}
