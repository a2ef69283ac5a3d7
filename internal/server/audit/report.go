package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/journal"
)

const (
	reportPageActions = 10_000
	// maxBuildTime is how long one report waits for missing segments. It is within a client's wait for a node.
	maxBuildTime = 2 * time.Second
)

// Report returns an api.Report on the actions whose decisions the reader may see.
func (s *Service) Report(ctx context.Context, token contract.Signed, q api.ReportQuery) api.Reply {
	return s.serve(ctx, token, func(r reader) api.Reply {
		result, refusal := s.report(ctx, r, q, reportPageActions)
		if refusal != nil {
			return *refusal
		}
		text, err := json.Marshal(result)
		if err != nil {
			return s.failed(err)
		}
		return api.Success(text)
	})
}

func (s *Service) report(ctx context.Context, r reader, q api.ReportQuery, pageSize int) (result api.Report, _ *api.Reply) {
	b, err := report.NewBuilder(r.tenant, q)
	if err == nil && q.Size > r.size {
		err = errors.New("size is beyond the journal's end")
	}
	if err != nil {
		return result, new(api.Refusalf(api.CodeMalformed, "%v", err))
	}
	// Nodes drop archived records at different moments, so none of them counts.
	first, size := max(r.archived, 1), cmp.Or(q.Size, r.size)
	span, err := s.span(api.JournalFilter{Since: q.Since, After: max(q.After, first-1)}, size)
	if err != nil {
		return result, new(s.failed(err))
	}
	source := &summarySource{Service: s, ctx: ctx, reader: r, mission: q.Mission, earlier: journal.Range{From: first, To: span.From}}
	b.Visible, b.Earlier, b.PageSize = r.sees, source.previous, pageSize
	var run []report.Summary
	for span.From < span.To && !b.Done() && source.refusal == nil {
		part := intersect(s.config.Index.Bounds(span.From), span)
		run, span.From = source.read(part, run), part.To
		for i := range run {
			b.Add(&run[i])
		}
	}
	if source.refusal != nil {
		return result, source.refusal
	}
	if result, err = b.Finish(); err != nil {
		return result, new(api.Refusalf(api.CodeMalformed, "%v", err))
	}
	result.Size = size
	if result.CompleteFrom, err = s.completeFrom(r, q.Since); err != nil {
		return result, new(s.failed(err))
	}
	now, refusal := s.lookUp(r.tenant, r.key)
	if refusal == nil && now.archived != r.archived {
		refusal = unavailable("records were archived while the report was made")
	}
	return result, refusal
}

// completeFrom returns the time of the first record that is not archived, if a period starts no later.
func (s *Service) completeFrom(r reader, since int64) (at int64, err error) {
	if r.archived <= 1 {
		return 0, nil
	}
	err = s.config.Index.Summarize(journal.Range{From: r.archived, To: r.archived + 1}, func(first *report.Summary) {
		if since <= first.At {
			at = first.At
		}
	})
	return at, err
}

// A summarySource reads summaries for one report. After a refusal it returns none.
type summarySource struct {
	*Service
	ctx     context.Context
	reader  reader
	mission string
	refusal *api.Reply
	// earlier is what previous has yet to return.
	earlier   journal.Range
	buffer    []report.Summary
	buildTime time.Duration
}

// previous is a report.Builder's Earlier.
func (s *summarySource) previous() []report.Summary {
	for s.earlier.From < s.earlier.To && s.refusal == nil {
		part := intersect(s.config.Index.Bounds(s.earlier.To-1), s.earlier)
		if s.buffer, s.earlier.To = s.read(part, s.buffer), part.From; len(s.buffer) > 0 {
			return s.buffer
		}
	}
	return nil
}

// read returns the summaries of part of a segment in the memory of buffer, or none if the report needs none of them.
func (s *summarySource) read(part journal.Range, buffer []report.Summary) []report.Summary {
	run, x := buffer[:0], s.config.Index
	done, refusal := s.config.Turn(s.ctx, s.reader.tenant, s.reader.Agent)
	if refusal != nil {
		s.refusal = refusal
		return run
	}
	defer done()
	segment := x.Stored(part.From)
	switch began := time.Now(); {
	case s.ctx.Err() != nil:
		s.refusal = unavailable("the reader has disconnected")
		return run
	case segment == nil && s.buildTime > maxBuildTime:
		s.refusal = unavailable("this node is still building its index")
		return run
	case segment == nil && x.Bounds(part.From).To <= s.reader.size:
		segment, _ = x.Build(part.From) // Summarize meets the same error, if it concerns this part
		s.buildTime += time.Since(began)
	}
	switch {
	case segment == nil:
		if err := x.Summarize(part, func(next *report.Summary) { run = append(run, *next) }); err != nil {
			s.refusal = new(s.failed(err))
		}
	case mentions(segment, s.reader.tenant, s.mission):
		run = segment.Summaries(run)
		if len(run) > 0 && (run[0].Index < part.From || run[len(run)-1].Index >= part.To) {
			run = slices.DeleteFunc(run, func(next report.Summary) bool { return next.Index < part.From || next.Index >= part.To })
		}
	}
	return run
}
