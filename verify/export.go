package verify

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"runtime"
	"sync"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/replay"
	"github.com/cain42/cain/verify/internal/wire"
)

// Lines are read in batches of about batchBytes bytes, and at most batchLines lines.
const (
	batchBytes = 1 << 20
	batchLines = 1024
)

const exportFormat = "cain.export.v1"

type header struct {
	Format  string        `json:"format"`
	Cluster string        `json:"cluster"`
	Tenant  string        `json:"tenant"`
	Records int64         `json:"records"`
	Rosters []wire.Signed `json:"rosters"`
}

// Export verifies one tenant's exported journal, as a stream. Its error is an
// *Error that names the first bad record, a *TrustError, or r's own. Only the
// calling goroutine reads r.
func Export(r io.Reader, trust []byte, options Options) (*Report, error) {
	chain, err := openTrust(trust)
	if err != nil {
		return nil, err
	}
	in := newLines(r)
	h, err := readHeader(in, chain)
	if err != nil {
		return nil, entry{line: max(in.number, 1), index: -1}.attribute(err)
	}
	var report *Report
	tenant, last := replay.New(h.Tenant, chain), entry{line: in.number, index: -1}
	for e := range entries(in, chain) {
		if e.err == nil {
			e.err = tenant.Apply(e.record)
		}
		if e.err == nil {
			e.err = e.checkFollows(last, h.Records)
		}
		if e.err != nil {
			return nil, e.attribute(e.err)
		}
		if report == nil {
			report = newReport(chain, e)
		}
		report.count(e.record)
		last = e
		if options.Record != nil {
			options.Record(e.index, []byte(e.text))
		}
		if options.Progress != nil {
			options.Progress(report.Records, h.Records)
		}
	}
	if report == nil || report.Records < h.Records {
		return nil, last.attribute(failure.Truncated.Errorf("the export ends here, short of the %d records that its header declares", h.Records))
	}
	if err := tenant.Finish(options.Challenge); err != nil {
		return nil, last.attribute(err)
	}
	report.Rules = tenant.Rules()
	report.describeExport(chain, options.Challenge != "")
	report.describeErased(tenant.Erased())
	return report, nil
}

func (e entry) checkFollows(last entry, total int64) error {
	switch c := last.checkpoint; {
	case c != nil && (e.checkpoint.Note != c.Note || e.checkpoint.Roster != c.Roster):
		return failure.Checkpoint.Errorf("the record is under another checkpoint than those before it")
	case e.index <= last.index:
		return failure.Sequence.Errorf("the journal has this record before the one that it follows here")
	case e.record.Seq > total:
		return failure.Sequence.Errorf("the header declares only %d records", total)
	}
	return nil
}

func readHeader(in *lines, chain *certificate.Chain) (*header, error) {
	text, err := in.next()
	if errors.Is(err, io.EOF) {
		return nil, failure.Truncated.Errorf("the export is empty")
	} else if err != nil {
		return nil, err
	}
	h := new(header)
	if err := wire.DecodeKnown("the export's header", text, h); err != nil {
		return nil, err
	}
	if h.Format == partFormat {
		return nil, failure.Unsupported.Errorf("this is only a part of an export; verify it with Parts")
	}
	if h.Format != exportFormat {
		return nil, failure.Unsupported.Errorf("the first line has the format %q, not that of an export, cain.export.v1", h.Format)
	}
	if err := wire.Decode("the export's header", text, h); err != nil {
		return nil, err
	}
	if h.Cluster != chain.Cluster() {
		return nil, failure.Foreign.Errorf("the export is of cluster %q, and the trust file of %q", h.Cluster, chain.Cluster())
	}
	if !wire.IsName(h.Tenant) {
		return nil, failure.Malformed.Errorf("the header's tenant %q is not a name", h.Tenant)
	}
	return h, chain.Extend(h.Rosters)
}

// lines reads the lines of an export that are not blank.
type lines struct {
	reader *bufio.Reader
	number int64
	// ahead is a line that was read and put back.
	ahead []byte
	// isEnd, if set, recognises the line that ends the receipts, which is then kept as end.
	isEnd func([]byte) bool
	end   []byte
}

func newLines(r io.Reader) *lines { return &lines{reader: bufio.NewReaderSize(r, 64<<10)} }

// next returns a line that the caller may keep. A line that a read error cut short is dropped.
func (l *lines) next() ([]byte, error) {
	if text := l.ahead; text != nil {
		l.ahead = nil
		return text, nil
	}
	for {
		l.number++
		var text []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var part []byte
			part, err = l.reader.ReadSlice('\n')
			if text = append(text, part...); len(text) > maxText {
				return nil, failure.TooLarge.Errorf("the line is longer than 8 MiB")
			}
		}
		if text = clean(text); len(text) > 0 && (err == nil || errors.Is(err, io.EOF)) {
			return text, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// entries yields the receipts in order. The next batch is verified on all
// cores while the caller replays this one, and no goroutine outlives the loop.
func entries(in *lines, chain *certificate.Chain) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		var workers sync.WaitGroup
		defer workers.Wait()
		var ready []entry
		var known *certificate.Checkpoint
		for more := true; more || len(ready) > 0; {
			var batch []entry
			if more {
				var texts [][]byte
				batch, texts, more = readBatch(in)
				verifyBatch(&workers, batch, texts, chain, known)
			}
			for _, e := range ready {
				if !yield(e) {
					return
				}
				known = e.checkpoint
			}
			workers.Wait()
			ready = batch
		}
	}
}

// readBatch returns an entry for each text, and a last one without if reading failed.
func readBatch(in *lines) (batch []entry, texts [][]byte, more bool) {
	for size := 0; size < batchBytes && len(batch) < batchLines; {
		text, err := in.next()
		if errors.Is(err, io.EOF) {
			return batch, texts, false
		}
		if in.isEnd != nil && in.isEnd(text) {
			in.end = text
			return batch, texts, false
		}
		if batch = append(batch, entry{line: in.number, index: -1, err: err}); err != nil {
			return batch, texts, false
		}
		texts, size = append(texts, text), size+len(text)
	}
	return batch, texts, true
}

func verifyBatch(workers *sync.WaitGroup, batch []entry, texts [][]byte, chain *certificate.Chain, known *certificate.Checkpoint) {
	count := min(runtime.GOMAXPROCS(0), len(texts))
	for first := range count {
		workers.Go(func() {
			known := known
			for i := first; i < len(texts); i += count {
				receipt, line := new(certificate.Receipt), batch[i].line
				if batch[i].err = wire.Decode("the receipt", texts[i], receipt); batch[i].err == nil {
					batch[i] = verifyEntry(receipt, chain, known)
					batch[i].line, known = line, batch[i].checkpoint
				}
				if batch[i].err != nil {
					return // the replay stops here, before any entry that this worker leaves
				}
			}
		})
	}
}
