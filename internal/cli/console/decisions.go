package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/records"
)

const (
	decisionsPerPage = 50
	// searchTimeout bounds the search for a rare kind of decision in a long journal.
	searchTimeout = 5 * time.Second
)

// A decisionPage has the newest decisions that match. The page polls for those
// after Head, so its cost is the same however busy the cluster
// is, and any node can answer the next time.
type decisionPage struct {
	listing[decisionRow]
	// Head and HeadAt are the index and time of the newest record that was searched.
	Head   int64 `json:"head"`
	HeadAt int64 `json:"head_at"`
	// Cut says that the search ran out of time.
	Cut bool `json:"cut"`
}

type decisionRow struct {
	Index   int64       `json:"index"`
	At      int64       `json:"at"`
	Verdict api.Verdict `json:"verdict"`
	Code    api.Code    `json:"code"`
	Mission string      `json:"mission"`
	Actor   string      `json:"actor"`
	Class   string      `json:"class"`
	What    string      `json:"what"`
}

// decisions takes the filters mission, agent and verdict; before, an index; and
// head and head_at, from the previous answer.
func (s *Server) decisions(r *http.Request) (any, error) {
	filter, seen, err := decisionFilter(r.URL.Query())
	if err != nil {
		return nil, err
	}
	page := decisionPage{listing: listing[decisionRow]{Items: []decisionRow{}}}
	for newest, err := range s.cluster.Journal(r.Context(), api.JournalFilter{Newest: true, Limit: 1, After: filter.After}) {
		if err != nil {
			return nil, err
		}
		page.Head, page.HeadAt = newest.Index, newest.Record.At
		break
	}
	if page.Head <= seen {
		return page, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchTimeout)
	defer cancel()
	filter.After = page.Head + 1
	for e, err := range s.cluster.Journal(ctx, filter) {
		if page.Cut = errors.Is(err, context.DeadlineExceeded); err != nil && !page.Cut {
			return nil, err
		}
		if page.Cut || e.Index <= seen {
			break
		}
		if page.More = len(page.Items) == decisionsPerPage; page.More {
			break
		}
		page.Items = append(page.Items, decisionRowOf(e))
	}
	return page, nil
}

func decisionFilter(query url.Values) (f api.JournalFilter, seen int64, err error) {
	name := func(key string) string { return strings.ToLower(strings.TrimSpace(query.Get(key))) }
	f = api.JournalFilter{Kind: api.KindDecision, Newest: true, Limit: decisionsPerPage + 1,
		Mission: name("mission"), Agent: name("agent"), Verdict: api.Verdict(strings.ToUpper(name("verdict")))}
	for key, value := range map[string]*int64{"before": &f.After, "head": &seen, "head_at": &f.Since} {
		if *value, err = number(key, query.Get(key)); err != nil {
			return f, 0, err
		}
	}
	if err := f.Validate(); err != nil {
		return f, 0, refusef(api.CodeMalformed, "%v", err)
	}
	return f, seen, nil
}

func decisionRowOf(e api.JournalEntry) decisionRow {
	r := &e.Record
	args := records.Decode[api.AdmitArgs](records.Command(r).Args)
	row := decisionRow{e.Index, r.At, r.Verdict, r.Code, cmp.Or(args.MissionID, r.MissionID), r.Actor, args.Action.Class, args.Action.Resource}
	if r.Assessment != nil && r.Assessment.Summary != "" && row.Class == contract.ClassExec {
		row.What = r.Assessment.Summary
	}
	if r.CommandDigest != nil {
		row.What = app.DescribeDigest(r)
	}
	return row
}
