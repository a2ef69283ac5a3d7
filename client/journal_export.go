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
}

// Exported describes a complete export.
type Exported struct {
	Records int64
	// Checkpoint is the one under which every record is proved.
	Checkpoint Checkpoint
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
	e := &export{out: bufio.NewWriterSize(w, streamBufferBytes), verifier: c.currentVerifier(), mark: mark, progress: options.Progress}
	if e.checkpoint.Checkpoint, err = e.verifier.Verify(mark.Receipt); err != nil {
		return Exported{}, err
	}
	e.checkpoint.Roster = mark.Receipt.Roster
	_, e.checkpoint.Note, _ = strings.Cut(mark.Receipt.Proof, "\n\n")
	e.writeLine(api.ExportHeader{Format: api.ExportFormat, Cluster: c.Cluster(), Tenant: c.config.Tenant,
		Records: mark.Record.TenantSeq, Rosters: c.currentTrust().Records()})
	if err := c.fillExport(ctx, e); err != nil {
		return Exported{}, err
	}
	if err := cmp.Or(e.writeErr, e.out.Flush()); err != nil {
		return Exported{}, fmt.Errorf("write the export: %w", err)
	}
	return Exported{e.written, e.checkpoint}, nil
}

// fillExport asks node after node, until the mark is written or a write fails.
func (c *Client) fillExport(ctx context.Context, e *export) error {
	for stalled := 0; e.writeErr == nil && !e.complete(); {
		target := fmt.Sprintf("%s?mark=%d&size=%d&after=%d", api.PathExport, e.mark.Receipt.Index, e.checkpoint.Size, e.last)
		s, err := c.openStream(ctx, target, "application/x-ndjson")
		if err != nil {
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
			message := fmt.Sprintf("the export was interrupted after %d of %d records", e.written, e.mark.Record.TenantSeq)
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
	written    int64 // which is also the last record's tenant_seq
	last       int64 // its index
	line       []byte
}

func (e *export) complete() bool { return e.written == e.mark.Record.TenantSeq }

// copyFrom writes what one node sends. An error means that this node failed.
func (e *export) copyFrom(s *stream) error {
	defer s.close()
	lines := s.lines()
	for e.writeErr == nil && !e.complete() {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
		}
		if len(lines.Bytes()) == 0 { // a keep-alive
			continue
		}
		receipt, err := e.nextReceipt(lines.Bytes())
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadReceipt, err)
		}
		e.writeLine(receipt)
		if e.written, e.last = e.written+1, receipt.Index; e.progress != nil {
			e.progress(e.written, e.mark.Record.TenantSeq)
		}
	}
	return nil
}

// nextReceipt completes a line with the mark's checkpoint, and checks that it
// proves the tenant's next record.
func (e *export) nextReceipt(line []byte) (receipt quorum.Receipt, err error) {
	if err := json.Unmarshal(line, &receipt); err != nil {
		return receipt, err
	}
	// Without this, a node could insert a checkpoint of its own choice.
	if strings.Index(receipt.Proof, "\n\n") != len(receipt.Proof)-2 {
		return receipt, errors.New("the proof does not end where its checkpoint belongs")
	}
	receipt.Roster, receipt.Proof = e.checkpoint.Roster, receipt.Proof+e.checkpoint.Note
	if checkpoint, err := e.verifier.Verify(receipt); err != nil || checkpoint != e.checkpoint.Checkpoint {
		return receipt, cmp.Or(err, errors.New("the proof is under another checkpoint"))
	}
	var record struct {
		Tenant    string `json:"tenant"`
		TenantSeq int64  `json:"tenant_seq"`
	}
	// A certified record is CJ1, so the check for duplicate names can be skipped.
	e.line = append(e.line[:0], receipt.Record...)
	if err := json.Unmarshal(e.line, &record, jsontext.AllowDuplicateNames(true)); err != nil {
		return receipt, err
	}
	if record.Tenant != e.mark.Record.Tenant || record.TenantSeq != e.written+1 {
		return receipt, fmt.Errorf("record %d is not the tenant's number %d", receipt.Index, e.written+1)
	}
	return receipt, nil
}

func (e *export) writeLine(v any) {
	e.writeErr = cmp.Or(json.MarshalWrite(e.out, v), e.out.WriteByte('\n'))
}
