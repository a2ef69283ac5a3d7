package verify

import (
	"bytes"
	"errors"
	"io"

	"github.com/cain42/cain/verify/internal/certificate"
	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/replay"
	"github.com/cain42/cain/verify/internal/wire"
)

const partFormat = "cain.export.part.v1"

// A part is one of the files of Parts, read as far as its first record.
type part struct {
	header
	name  string
	in    *lines
	chain *certificate.Chain
	first int64 // the tenant_seq that its first record claims
	end   *partEnd
}

// A partEnd is the last line of a file that has partFormat.
type partEnd struct {
	End int64 `json:"end"`
	// Marked says that the last record is the audit mark that was made for the file.
	Marked bool `json:"marked"`
}

// marked reports whether the file claims to have all that was journaled when it was made.
func (p *part) marked() bool { return p.Format != partFormat || p.end != nil && p.end.Marked }

// openPart returns a part even with an error. A file of another cluster gets a chain from its own first roster.
func openPart(file File, trust []byte, cluster string) (*part, error) {
	p := &part{name: file.Name, in: newLines(file.Reader)}
	text, err := p.in.next()
	if errors.Is(err, io.EOF) {
		return p, failure.Truncated.Errorf("the file is empty")
	} else if err != nil {
		return p, err
	}
	if err := wire.DecodeKnown("the file's header", text, &p.header); err != nil {
		return p, err
	}
	if p.Format != exportFormat && p.Format != partFormat {
		return p, failure.Unsupported.Errorf("the first line has the format %q, not %s or %s", p.Format, exportFormat, partFormat)
	}
	if err := wire.Decode("the file's header", text, &p.header); err != nil {
		return p, err
	}
	if !wire.IsName(p.Tenant) && (p.Tenant != "" || p.Format != partFormat) {
		return p, failure.Malformed.Errorf("the header's tenant %q is not a name", p.Tenant)
	}
	if p.Cluster != cluster && len(p.Rosters) > 0 {
		trust = wire.Encode(p.Rosters[0])
	}
	if p.chain, err = certificate.Trust(clean(trust)); err != nil {
		return p, err
	}
	if p.chain.Cluster() != p.Cluster {
		return p, failure.Foreign.Errorf("the header names cluster %q, and its rosters another", p.Cluster)
	}
	if err := p.chain.Extend(p.Rosters); err != nil {
		return p, err
	}
	return p, p.peek()
}

func (p *part) peek() error {
	text, err := p.in.next()
	if errors.Is(err, io.EOF) {
		return failure.Truncated.Errorf("the file has no records")
	} else if err != nil {
		return err
	}
	var receipt certificate.Receipt
	if err := wire.Decode("the receipt", text, &receipt); err != nil {
		return err
	}
	if label := replay.Label([]byte(receipt.Record)); label != nil { // otherwise it fails in its turn
		p.first = label.Seq
	}
	if p.in.ahead = text; p.Format == partFormat {
		p.in.isEnd = func(text []byte) bool { return bytes.HasPrefix(text, []byte(`{"end":`)) }
	}
	return nil
}

// each passes on the file's records, once they are certified and follow one another, and then checks its end.
func (p *part) each(take func(entry) error) error {
	last, count := entry{line: p.in.number, index: -1}, int64(0)
	for e := range entries(p.in, p.chain) {
		if e.err == nil {
			e.err = p.checkFollows(e, last, count)
		}
		if e.err == nil {
			e.err = take(e)
		}
		if e.err != nil {
			return p.attribute(e, e.err)
		}
		last, count = e, count+1
	}
	return p.attribute(last, p.checkEnd(last, count))
}

func (p *part) checkFollows(e, last entry, count int64) error {
	switch seq := p.first + count; {
	case e.record.Tenant != p.Tenant:
		return failure.Foreign.Errorf("the record is of tenant %q, not %q", e.record.Tenant, p.Tenant)
	case e.record.Seq != seq:
		return failure.Sequence.Errorf("record %d should come here: one is missing, repeated or out of order", seq)
	case p.Format == partFormat:
		return e.checkFollows(last, seq)
	case p.first != 1:
		return failure.Sequence.Errorf("record 1 should come here: a whole export starts with it")
	}
	return e.checkFollows(last, p.Records)
}

func (p *part) checkEnd(last entry, count int64) error {
	if p.Format != partFormat {
		if count < p.Records || last.record.Kind != "AUDIT_MARK" {
			return failure.Truncated.Errorf("the export ends here, short of its audit mark or of the %d records that its header declares", p.Records)
		}
		return nil
	}
	if p.in.end == nil {
		return failure.Truncated.Errorf("the file ends here, without its closing line")
	}
	p.end = new(partEnd)
	if err := wire.Decode("the closing line", p.in.end, p.end); err != nil {
		return err
	}
	if p.end.End != count || p.end.Marked && last.record.Kind != "AUDIT_MARK" {
		return failure.Truncated.Errorf("the file's %d records are not the %d that its closing line describes", count, p.end.End)
	}
	if _, err := p.in.next(); err == nil {
		return failure.Malformed.Errorf("something follows the closing line; give each part as a file of its own")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (p *part) attribute(e entry, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) { // as from a compressed file
		err = failure.Truncated.Errorf("the file is cut short")
	}
	err = e.attribute(err)
	if located, ok := errors.AsType[*Error](err); ok {
		located.File = printable(p.name, 512)
	}
	return err
}
