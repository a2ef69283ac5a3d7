package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/quorum"
)

// maxStalledRounds is how many times each node's stream may end without a new record
// before an export fails.
const maxStalledRounds = 3

// ExportOptions configures Export.
type ExportOptions struct {
	// Challenge goes into the closing mark, so that whoever chose it can distinguish
	// this export from an older one.
	Challenge string
	// Progress, if not nil, is called after each record.
	Progress func(written, total int64)
	// Range, if not nil, makes the export a part, which verify.Parts reads.
	Range *ExportRange
}

// Exported describes a complete export.
type Exported struct {
	Records int64
	// Checkpoint is the one under which every record is proved.
	Checkpoint Checkpoint
	// Archived, unless it is zero, is the index below which a part leaves out archived records.
	Archived int64
}

// Export journals an audit mark, and writes the tenant's records up to it with
// their proofs, in the format that package verify reads. Only an auditor may.
//
// Each record is checked before it is written, and a broken stream is resumed
// at another node. After an error, what was written is incomplete: discard it.
func (c *Client) Export(ctx context.Context, w io.Writer, options ExportOptions) (Exported, error) {
	mark, err := c.Do(ctx, api.OpAuditMark, api.MarkArgs{Challenge: options.Challenge})
	if err != nil {
		return Exported{}, err
	}
	e, err := c.newExport(mark)
	if err != nil {
		return Exported{}, err
	}
	e.out, e.progress, e.span, e.take = bufio.NewWriterSize(w, streamBufferBytes), options.Progress, options.Range, e.write
	e.target = func() string {
		return fmt.Sprintf("%s?mark=%d&size=%d&after=%d", api.PathExport, mark.Receipt.Index, e.checkpoint.Size, e.last)
	}
	if e.span == nil {
		e.writeLine(api.ExportHeader{Format: api.ExportFormat, Cluster: c.Cluster(), Tenant: c.config.Tenant,
			Records: mark.Record.TenantSeq, Rosters: c.currentTrust().Records()})
		err = c.fillExport(ctx, e)
	} else {
		err = c.fillPart(ctx, e)
	}
	if err != nil {
		return Exported{}, err
	}
	if err := cmp.Or(e.writeErr, e.out.Flush()); err != nil {
		return Exported{}, fmt.Errorf("write the export: %w", err)
	}
	return Exported{e.written, e.checkpoint, e.archived}, nil
}

func (c *Client) newExport(mark Certificate) (e *export, err error) {
	e = &export{verifier: c.currentVerifier(), mark: mark}
	e.checkpoint.Checkpoint, err = e.verifier.Verify(mark.Receipt)
	e.checkpoint.Roster = mark.Receipt.Roster
	_, e.checkpoint.Note, _ = strings.Cut(mark.Receipt.Proof, "\n\n")
	return e, err
}

// fillExport asks node after node, until the mark is written or a write fails.
func (c *Client) fillExport(ctx context.Context, e *export) error {
	for stalled := 0; e.writeErr == nil && !e.ended; {
		s, err := c.openStream(ctx, e.target(), "application/x-ndjson")
		if e.skipArchived(err) {
			continue
		} else if err != nil {
			return err
		}
		before := e.written
		if err = e.copyFrom(s); err == nil {
			break
		}
		c.skipEndpoint(s)
		if stalled++; e.written > before {
			stalled = 0
		}
		if stalled == maxStalledRounds*len(c.endpoints) || ctx.Err() != nil {
			message := fmt.Sprintf("the export was interrupted after %d of %d records", e.written, e.total())
			return withContext(ctx, api.CodeUnavailable, message, fmt.Errorf("%s: %w", s.endpoint.url, err))
		}
	}
	return nil
}

// An export is the state of one Export call.
type export struct {
	out        *bufio.Writer
	writeErr   error
	verifier   *quorum.Verifier
	mark       Certificate
	checkpoint Checkpoint
	progress   func(written, total int64)
	// target is what to ask the next node for, and take checks and uses each record. Its error means that the node failed.
	target    func() string
	take      func(quorum.Receipt, recordPlace) error
	span      *ExportRange // nil for a whole export
	archived  int64        // as in Exported
	written   int64
	seq, last int64 // the last record's tenant_seq and index
	ended     bool
	line      []byte
}

// A recordPlace is where a record stands in its tenant's journal.
type recordPlace struct {
	Tenant    string `json:"tenant"`
	TenantSeq int64  `json:"tenant_seq"`
	At        int64  `json:"at"`
}

// total is the number of records if the export goes on to its mark.
func (e *export) total() int64 {
	if e.out == nil {
		return e.written + e.mark.Receipt.Index - e.last
	}
	return e.written + e.mark.Record.TenantSeq - e.seq
}

// write takes the tenant's next record.
func (e *export) write(receipt quorum.Receipt, record recordPlace) error {
	follows := record.TenantSeq == e.seq+1 || e.span != nil && e.seq == 0
	switch {
	case !follows && e.written == 0 && e.archived > 0, e.span != nil && e.span.endsAt(receipt.Index, record.At):
		e.ended = true
		return nil
	case !follows || record.Tenant != e.mark.Record.Tenant || receipt.Index <= e.last:
		return fmt.Errorf("record %d is not the tenant's number %d", receipt.Index, e.seq+1)
	}
	e.writeLine(receipt)
	e.written, e.seq, e.last, e.ended = e.written+1, record.TenantSeq, receipt.Index, record.TenantSeq == e.mark.Record.TenantSeq
	if e.progress != nil {
		e.progress(e.written, e.total())
	}
	return nil
}

// copyFrom writes what one node sends. An error means that this node failed.
func (e *export) copyFrom(s *stream) error {
	defer s.close()
	lines := s.lines()
	for e.writeErr == nil && !e.ended {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
		}
		if len(lines.Bytes()) == 0 { // a keep-alive
			continue
		}
		receipt, record, err := e.nextReceipt(lines.Bytes())
		if err == nil {
			err = e.take(receipt, record)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadReceipt, err)
		}
	}
	return nil
}

// nextReceipt completes a line with the mark's checkpoint, and checks its proof.
func (e *export) nextReceipt(line []byte) (receipt quorum.Receipt, record recordPlace, err error) {
	if err := json.Unmarshal(line, &receipt); err != nil {
		return receipt, record, err
	}
	// Without this, a node could insert a checkpoint of its own choice.
	if strings.Index(receipt.Proof, "\n\n") != len(receipt.Proof)-2 {
		return receipt, record, errors.New("the proof does not end where its checkpoint belongs")
	}
	receipt.Roster, receipt.Proof = e.checkpoint.Roster, receipt.Proof+e.checkpoint.Note
	if checkpoint, err := e.verifier.Verify(receipt); err != nil || checkpoint != e.checkpoint.Checkpoint {
		return receipt, record, cmp.Or(err, errors.New("the proof is under another checkpoint"))
	}
	// A certified record is CJ1, so the check for duplicate names can be skipped.
	e.line = append(e.line[:0], receipt.Record...)
	if err := json.Unmarshal(e.line, &record, jsontext.AllowDuplicateNames(true)); err != nil {
		return receipt, record, err
	}
	return receipt, record, nil
}

func (e *export) writeLine(v any) {
	e.writeErr = cmp.Or(json.MarshalWrite(e.out, v), e.out.WriteByte('\n'))
}
