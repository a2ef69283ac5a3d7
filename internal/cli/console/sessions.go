package console

import (
	"net/http"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/sessions"
)

const callsPerPage = 100

// A sessionPage is a session with one page of the calls that match.
type sessionPage struct {
	*sessions.Detail
	Matches int `json:"matches"`
	Page    int `json:"page"`
	Pages   int `json:"pages"`
}

// sessionQuery takes the parameters q, mission, since, limit and only.
func sessionQuery(r *http.Request) (q sessions.Query, err error) {
	get := r.URL.Query().Get
	limit, err := number("limit", get("limit"))
	if err != nil {
		return q, err
	}
	q = sessions.Query{Search: get("q"), Mission: strings.ToLower(strings.TrimSpace(get("mission"))), Limit: int(limit), Only: sessions.Kind(get("only"))}
	if q.Since, err = app.ParseTime("since", get("since"), time.Now().UnixMilli(), time.Local); err != nil {
		return q, refusef(api.CodeMalformed, "%v", err)
	}
	return q, nil
}

func (s *Server) sessionList(r *http.Request) (any, error) {
	q, err := sessionQuery(r)
	if err != nil {
		return nil, err
	}
	return s.sessions.List(r.Context(), q)
}

// session also takes id, page and diffs. An id may be any text, so it is not part of the path.
func (s *Server) session(r *http.Request) (any, error) {
	get := r.URL.Query().Get
	q, err := sessionQuery(r)
	if err != nil {
		return nil, err
	}
	page, err := number("page", get("page"))
	if err != nil {
		return nil, err
	}
	detail, err := s.sessions.Show(r.Context(), get("id"), q)
	if err != nil {
		return nil, err
	}
	result := sessionPage{Detail: detail, Matches: len(detail.Calls), Pages: max(1, (len(detail.Calls)+callsPerPage-1)/callsPerPage)}
	result.Page = min(max(1, int(page)), result.Pages)
	detail.Calls = detail.Calls[(result.Page-1)*callsPerPage : min(result.Page*callsPerPage, result.Matches)]
	if get("diffs") != "" {
		s.sessions.AddDiffs(r.Context(), detail)
	}
	return result, nil
}
