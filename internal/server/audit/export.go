package audit

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/journal"
	"github.com/cain42/cain/internal/signing/tlogproof"
)

// blockRecords is the size of the subtrees in which an export is proved. Within one, the
// records' own hashes give the lower part of each proof and the upper part is shared, so
// only one proof is read from disk for each block. It is a power of two.
const blockRecords = 128

// recheckInterval is how often an export checks its token and key again, and
// sends a keep-alive while it skips other tenants' records.
const recheckInterval = time.Second

var errEnded = errors.New("the export has ended")

// Export streams the tenant's records up to an audit mark, each as a receipt
// whose proof omits the checkpoint: the caller has that from the mark.
func (s *Service) Export(ctx context.Context, token contract.Signed, span backend.ExportRange, out backend.LineWriter) api.Reply {
	r, refusal := s.authenticateFor(ctx, token, span.Cluster)
	if refusal == nil {
		refusal = s.checkExport(r, span)
	}
	if refusal != nil {
		return *refusal
	}
	release, refusal := s.exports.acquire(r)
	if refusal != nil {
		return *refusal
	}
	defer release()
	e := &exporter{Service: s, ctx: ctx, out: out, token: token, span: span, matcher: newMatcher(r, api.JournalFilter{})}
	from, to := (span.After+1)/blockRecords*blockRecords, min((span.Mark/blockRecords+1)*blockRecords, span.Size)
	err := e.sendRange(from, to)
	switch {
	case e.end != nil:
		return *e.end
	case err != nil:
		return s.failed(err)
	}
	return api.Success(nil)
}

func (s *Service) checkExport(r reader, span backend.ExportRange) *api.Reply {
	if !r.Export {
		return new(api.Refusalf(api.CodeForbidden, "only an auditor may export the journal"))
	}
	if span.After >= span.Mark || span.Mark >= span.Size || span.Size > r.size {
		return new(api.Refusalf(api.CodeMalformed, "an export needs after < mark < size, and size at most the journal's %d", r.size))
	}
	if span.After+1 < r.archived {
		return new(s.archived())
	}
	if holes := s.config.Journal.Missing(); len(holes) > 0 {
		return new(s.failed(&journal.MissingError{Hole: holes[0]}))
	}
	if span.Cluster {
		return nil
	}
	text, err := s.config.Journal.Read(span.Mark)
	if err != nil {
		return new(s.failed(err))
	}
	if isMark, _ := newMatcher(r, api.JournalFilter{Kind: api.KindAuditMark}).matches(text); !isMark {
		return new(api.Refusalf(api.CodeNotFound, "record %d is not an audit mark of this tenant; send audit.mark first", span.Mark))
	}
	return nil
}

// An exporter is one export in progress.
type exporter struct {
	*Service
	ctx       context.Context
	endTurn   func()
	out       backend.LineWriter
	token     contract.Signed
	span      backend.ExportRange
	matcher   *matcher
	checked   time.Time
	lines     [][]byte
	lineBytes int
	end       *api.Reply // set once the export must stop
}

// A blockEntry is a record of the block that is being read. Its text is nil if it
// is too much to keep, and is then read again.
type blockEntry struct {
	entry
	hash   tlog.Hash
	wanted bool
}

func (e *exporter) sendRange(from, to int64) error {
	e.endTurn = func() {}
	defer func() { e.endTurn() }()
	if err := e.outsideTurn(func() {}); err != nil {
		return err
	}
	block, held := make([]blockEntry, 0, blockRecords), 0
	return e.config.Journal.ScanAll(from, to, func(index int64, record []byte) (err error) {
		next := blockEntry{entry: entry{index: index}}
		if index > e.span.After && index <= e.span.Mark {
			if next.wanted, err = e.wants(record); err != nil {
				return err
			}
		}
		if held += len(record); held <= 4*maxHeldBytes {
			next.record = record
		} else {
			next.hash = journal.LeafHash(record)
		}
		if block = append(block, next); len(block) < blockRecords && index < to-1 {
			return nil
		}
		if err = e.outsideTurn(e.recheck); err == nil {
			err = e.sendBlock(block)
		}
		clear(block)
		block, held = block[:0], 0
		return err
	})
}

func (e *exporter) wants(record []byte) (bool, error) {
	switch {
	case journal.IsStub(record): // archived since the export began
		return false, journal.ErrArchived
	case e.span.Cluster:
		return true, nil
	}
	return e.matcher.matches(record)
}

// outsideTurn lets the tenant's other readers have the processor while wait runs,
// which may write to a slow reader.
func (e *exporter) outsideTurn(wait func()) error {
	e.endTurn()
	e.endTurn = func() {}
	if wait(); e.end != nil {
		return errEnded
	}
	done, refusal := e.config.Turn(e.ctx, e.matcher.reader.tenant, e.matcher.reader.Agent)
	if e.end = refusal; refusal != nil {
		return errEnded
	}
	e.endTurn = done
	return nil
}

func (e *exporter) recheck() {
	if time.Since(e.checked) < recheckInterval {
		return
	}
	var tenant string
	if tenant, e.end = e.config.OpenToken(e.token); e.end == nil {
		_, e.end = e.lookUpExporter(tenant, e.token.Key, e.span.Cluster)
	}
	if e.end == nil && (e.ctx.Err() != nil || e.out.KeepAlive() != nil) {
		e.end = unavailable("the reader has disconnected, or is too slow")
	}
	e.checked = time.Now()
}

func (e *exporter) sendBlock(block []blockEntry) (err error) {
	var prove prover
	for _, next := range block {
		if !next.wanted {
			continue
		}
		if prove == nil {
			if prove, err = e.newProver(block); err != nil {
				return err
			}
		}
		if next.record == nil {
			if next.record, err = e.config.Journal.Read(next.index); err != nil {
				return err
			}
		}
		hashes, err := prove(next.index)
		if err != nil {
			return err
		}
		if err := e.send(next.entry, hashes); err != nil {
			return err
		}
	}
	return e.flush()
}

// flush writes the lines that are ready.
func (e *exporter) flush() error {
	return e.outsideTurn(func() {
		for _, line := range e.lines {
			if e.end == nil && e.out.Line(line) != nil {
				e.end = unavailable("the reader has disconnected, or is too slow")
			}
		}
		e.lines, e.lineBytes = nil, 0
	})
}

func (e *exporter) send(record entry, hashes []tlog.Hash) error {
	size := e.span.Mark
	if e.span.Cluster { // an archive's files have no mark, so later records can account for what they lack
		size = details.Now
	}
	beside, err := e.detailsOf(e.ctx, record, size)
	if err != nil {
		return err
	}
	line, err := json.Marshal(struct {
		Index   int64  `json:"index"`
		Record  string `json:"record"`
		Proof   string `json:"proof"`
		Details string `json:"details,omitzero"`
	}{record.index, string(record.record), tlogproof.Format(record.index, hashes, ""), beside})
	if e.lines, e.lineBytes = append(e.lines, line), e.lineBytes+len(line); err == nil && e.lineBytes >= maxHeldBytes {
		return e.flush()
	}
	return err
}

// A prover proves the records of one block under the export's checkpoint.
type prover func(index int64) ([]tlog.Hash, error)

func (e *exporter) newProver(block []blockEntry) (prover, error) {
	j, first := e.config.Journal, block[0].index
	if len(block) < blockRecords { // the tree's last, incomplete block
		return func(index int64) ([]tlog.Hash, error) { return j.ProveRecord(index, e.span.Size) }, nil
	}
	path, err := j.ProveRecord(first, e.span.Size)
	if err != nil {
		return nil, err
	}
	shared := path[bits.TrailingZeros(blockRecords):]
	// As in a heap, node n has the children 2n and 2n+1, and so the sibling n^1.
	var tree [2 * blockRecords]tlog.Hash
	for i, record := range block {
		if tree[blockRecords+i] = record.hash; record.record != nil {
			tree[blockRecords+i] = journal.LeafHash(record.record)
		}
	}
	for n := blockRecords - 1; n > 1; n-- {
		tree[n] = tlog.NodeHash(tree[2*n], tree[2*n+1])
	}
	return func(index int64) ([]tlog.Hash, error) {
		hashes := slices.Grow([]tlog.Hash(nil), len(path))
		for n := blockRecords + index - first; n > 1; n /= 2 {
			hashes = append(hashes, tree[n^1])
		}
		return append(hashes, shared...), nil
	}, nil
}
