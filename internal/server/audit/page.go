package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/journal"
)

// Limits on what one page scans and returns. Either byte limit may be exceeded by one record.
const (
	maxScanRecords = 10_000
	maxScanBytes   = 32 << 20
	maxPageBytes   = 2 << 20
)

// backwardStep is how many records are buffered at a time in a reverse scan.
const backwardStep = 64

var errFull = errors.New("the page is full")

// Page returns one page of records.
func (s *Service) Page(ctx context.Context, token contract.Signed, f api.JournalFilter) api.Reply {
	return s.serve(ctx, token, func(r reader) api.Reply { return s.page(ctx, r, f) })
}

func (s *Service) page(ctx context.Context, r reader, f api.JournalFilter) api.Reply {
	done, refusal := s.config.Turn(ctx, r.tenant, r.Agent)
	if refusal != nil {
		return *refusal
	}
	defer done()
	span, err := s.span(f, r.size)
	if err != nil {
		return s.failed(err)
	}
	entries, rest, err := s.scan(newMatcher(r, f), span, maxPageBytes)
	if err == nil {
		err = s.show(ctx, entries)
	}
	if err != nil {
		return s.failed(err)
	}
	text := []byte(`{"items":[`)
	for i, e := range entries {
		if i > 0 {
			text = append(text, ',')
		}
		text = e.appendTo(text)
	}
	text = append(text, ']')
	if rest.From < rest.To {
		last := rest.From - 1
		if f.Newest {
			last = rest.To
		}
		text = fmt.Appendf(text, `,"next":"%d"`, last)
	}
	return api.Success(append(text, '}'))
}

// span returns the records among the first size that can meet the filter's
// cursor and times. Record 0, the first roster, is no tenant's.
func (s *Service) span(f api.JournalFilter, size int64) (span journal.Range, err error) {
	span = journal.Range{From: 1, To: size}
	if f.Newest && f.After != 0 {
		span.To = min(f.After, size)
	} else {
		span.From = min(f.After, size-1) + 1
	}
	if f.Authorization != "" { // which names the index of its first record
		first, _ := strconv.ParseInt(f.Authorization[1:], 10, 64)
		span.From = min(max(span.From, first), span.To)
	}
	if f.Since != 0 {
		span.From, err = s.firstAt(f.Since, span)
	}
	if f.Until != 0 && err == nil {
		span.To, err = s.firstAt(f.Until, span)
	}
	return span, err
}

// firstAt finds the first record of span from that time on, or else span's end.
// Times never go back.
func (s *Service) firstAt(at int64, span journal.Range) (int64, error) {
	for archived := s.archivedBefore(); span.From < span.To; {
		middle := span.From + (span.To-span.From)/2
		if middle < archived && archived < span.To { // Next is slow among dropped records, so rule those out first
			middle = archived
		}
		index, text, err := s.config.Journal.Next(middle, span.To)
		if err != nil {
			return 0, err
		} else if text == nil {
			span.To = middle
			continue
		}
		f, err := report.Summarize(text)
		if err != nil {
			return 0, err
		}
		if f.At < at {
			span.From = index + 1
		} else {
			span.To = middle
		}
	}
	return span.From, nil
}

// scan does one page's work on span, and returns the part that it did not reach.
func (s *Service) scan(m *matcher, span journal.Range, maxBytes int) (entries []entry, rest journal.Range, err error) {
	limit, walk := cmp.Or(m.filter.Limit, api.DefaultPageSize), s.config.Journal.Scan
	if m.filter.Newest {
		walk = s.scanBackward
	}
	var records, read, held int
	rest = span
	visit := func(index int64, record []byte) error {
		match, err := m.matches(record)
		if err != nil {
			return err
		}
		if match { // a copy, since the record would keep its whole frame alive
			entries, held = append(entries, entry{index, slices.Clone(record)}), held+len(record)
		}
		if m.filter.Newest {
			rest.To = index
		} else {
			rest.From = index + 1
		}
		records, read = records+1, read+len(record)
		if len(entries) == limit || held >= maxBytes || records == maxScanRecords || read >= maxScanBytes {
			return errFull
		}
		return nil
	}
	for search := (search{Service: s, matcher: m}); rest.From < rest.To && !search.exhausted(); {
		part, runs := search.next(rest)
		for _, run := range runs {
			if err := walk(run.From, run.To, visit); errors.Is(err, errFull) {
				return entries, rest, nil
			} else if err != nil {
				return nil, rest, err
			}
		}
		if m.filter.Newest {
			rest.To = part.From
		} else {
			rest.From = part.To
		}
	}
	return entries, rest, nil
}

// scanBackward is journal.Journal.Scan, newest first.
func (s *Service) scanBackward(from, to int64, visit func(int64, []byte) error) error {
	for ; to > from; to -= backwardStep {
		step := make([]entry, 0, backwardStep)
		err := s.config.Journal.Scan(max(from, to-backwardStep), to, func(index int64, record []byte) error {
			step = append(step, entry{index, record})
			return nil
		})
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(step) {
			if err := visit(e.index, e.record); err != nil {
				return err
			}
		}
	}
	return nil
}
