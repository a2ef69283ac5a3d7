package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

const missionsPerPage = 25

type missionPage struct {
	Items []missionRow `json:"items"`
	// Counts has all of the tenant's missions by status, and Matches those that were asked for.
	Counts  map[api.MissionStatus]int `json:"counts"`
	Matches int                       `json:"matches"`
	Page    int                       `json:"page"`
	Pages   int                       `json:"pages"`
}

type missionRow struct {
	api.MissionSummary
	// Nearest names the dimension whose budget or limit is closest to running out, if any is finite.
	Nearest string `json:"nearest,omitzero"`
	share   float64
}

// missions takes the parameters q, status, page and order ("nearest" to a limit first, or else by name).
func (s *Server) missions(r *http.Request) (any, error) {
	query := r.URL.Query()
	wanted, err := number("page", query.Get("page"))
	if err != nil {
		return nil, err
	}
	status, words := api.MissionStatus(strings.ToUpper(query.Get("status"))), strings.Fields(strings.ToLower(query.Get("q")))
	page, rows := missionPage{Counts: map[api.MissionStatus]int{}}, []missionRow{}
	for m, err := range s.cluster.Missions(r.Context(), "") {
		if err != nil {
			return nil, err
		}
		page.Counts[m.Status]++
		if (status == "" || status == m.Status) && mentions(&m, words) {
			rows = append(rows, rowOf(m))
		}
	}
	if query.Get("order") == "nearest" {
		slices.SortStableFunc(rows, func(x, y missionRow) int { return cmp.Compare(y.share, x.share) })
	}
	page.Matches, page.Pages = len(rows), max(1, (len(rows)+missionsPerPage-1)/missionsPerPage)
	page.Page = int(min(max(wanted, 1), int64(page.Pages)))
	page.Items = rows[(page.Page-1)*missionsPerPage : min(page.Page*missionsPerPage, len(rows))]
	return page, nil
}

func mentions(m *api.MissionSummary, words []string) bool {
	text := strings.ToLower(m.MissionID + " " + m.Principal + " " + m.Objective)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// rowOf looks only at limits and the cumulative budgets: the later dimensions count what is currently active.
func rowOf(m api.MissionSummary) missionRow {
	row := missionRow{MissionSummary: m, share: -1}
	consider := func(name string, usage api.Usage) {
		spent := float64(usage.Used + usage.Held)
		if usage.Limit == contract.Unlimited || usage.Limit == 0 && spent == 0 {
			return
		}
		if share := spent / float64(usage.Limit); share > row.share {
			row.Nearest, row.share = name, share
		}
	}
	for d := range contract.MaxConcurrency {
		consider(d.String(), m.Budget[d.String()])
	}
	for _, l := range m.Limits {
		consider(l.Dimension, api.Usage{Limit: l.Amount, Used: l.Used, Held: l.Held})
	}
	return row
}
