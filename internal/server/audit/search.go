package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/report"
	"github.com/cain42/cain/internal/server/index"
	"github.com/cain42/cain/internal/server/journal"
)

const (
	// maxPageSegments bounds how much of the index one page searches.
	maxPageSegments = 256
	// maxGap is how many unwanted records are read between two wanted ones, rather than seek.
	maxGap = 8
)

// A search narrows a page's scan to the records whose summaries match, a segment at a time.
type search struct {
	*Service
	matcher   *matcher
	summaries []report.Summary
	// indexed and unindexed count the segments that it has searched, with and without a stored file.
	indexed, unindexed int
}

// exhausted reports whether the page has done its share of work.
func (s *search) exhausted() bool {
	return s.indexed >= maxPageSegments || s.unindexed*index.SegmentRecords >= maxScanRecords
}

// next returns the first part of rest in the filter's order, and the runs within it that must be read.
func (s *search) next(rest journal.Range) (part journal.Range, runs []journal.Range) {
	x, newest := s.config.Index, s.matcher.filter.Newest
	if x == nil {
		return rest, []journal.Range{rest}
	}
	bounds := x.Bounds(rest.From)
	if newest {
		bounds = x.Bounds(rest.To - 1)
	}
	part = intersect(bounds, rest)
	var segment *index.Segment
	switch r := s.matcher.reader; {
	case bounds.To > r.size:
	case bounds.To <= r.archived: // few of its records remain
		s.indexed++
	default:
		if segment = x.Stored(bounds.From); segment != nil {
			s.indexed++
		} else {
			s.unindexed++
			segment, _ = x.Build(bounds.From) // the scan meets the same error, if it concerns this part
		}
	}
	if segment == nil {
		return part, []journal.Range{part}
	}
	if runs = s.runs(segment, part); newest {
		slices.Reverse(runs)
	}
	return part, runs
}

func intersect(a, b journal.Range) journal.Range {
	return journal.Range{From: max(a.From, b.From), To: min(a.To, b.To)}
}

func (s *search) runs(segment *index.Segment, part journal.Range) (runs []journal.Range) {
	r, f := &s.matcher.reader, &s.matcher.filter
	if !mentions(segment, r.tenant, cmp.Or(f.Mission, r.Mission), cmp.Or(f.Agent, r.Agent), string(f.Kind), string(f.Verdict)) {
		return nil
	}
	s.summaries = segment.Summaries(s.summaries)
	for i := range s.summaries {
		switch next := &s.summaries[i]; {
		case next.Index < part.From || next.Index >= part.To || !r.sees(next) || !s.matcher.wanted(next):
		case len(runs) > 0 && next.Index-runs[len(runs)-1].To <= maxGap:
			runs[len(runs)-1].To = next.Index + 1
		default:
			runs = append(runs, journal.Range{From: next.Index, To: next.Index + 1})
		}
	}
	return runs
}

// mentions reports whether a segment has each name that is not empty, if only as the root agent of an actor.
func mentions(segment *index.Segment, names ...string) bool {
	for _, name := range names {
		if name != "" && !segment.Mentions(func(text string) bool {
			rest, found := strings.CutPrefix(text, name)
			return found && (rest == "" || rest[0] == '/')
		}) {
			return false
		}
	}
	return true
}
