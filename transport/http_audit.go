package transport

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/signing/cj1"
)

type auditServer struct{ audit backend.Audit }

func (s auditServer) register(mux routes) {
	mux.Handle(api.PathJournal, endpoint{http.MethodGet, s.page})
	mux.Handle(api.PathJournal+"/{index}", endpoint{http.MethodGet, s.record})
	mux.Handle(api.PathCheckpoint, endpoint{http.MethodGet, s.checkpoint})
	mux.Handle(api.PathReport, endpoint{http.MethodGet, s.report})
	mux.Handle(api.PathEvents, streamEndpoint{eventStream, s.events})
	mux.Handle(api.PathExport, streamEndpoint{jsonLines, s.export})
	mux.Handle(api.PathArchive, streamEndpoint{jsonLines, s.archive})
}

// withToken answers a request that has a token and whose parameters gave no error.
func withToken(r *http.Request, malformed error, answer func(contract.Signed) api.Reply) api.Reply {
	token, refusal := bearerToken(r)
	switch {
	case refusal != nil:
		return *refusal
	case malformed != nil:
		return api.Refusalf(api.CodeMalformed, "%v", malformed)
	}
	return answer(token)
}

func (s auditServer) page(r *http.Request) api.Reply {
	f, err := parseFilter(r, true)
	return withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Page(r.Context(), token, f) })
}

func (s auditServer) record(r *http.Request) api.Reply {
	var index int64
	err := errors.Join(intParam(&index)("the index", r.PathValue("index")), params{}.parse(r))
	return withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Record(r.Context(), token, index) })
}

func (s auditServer) checkpoint(r *http.Request) api.Reply {
	var since int64
	err := params{"since": intParam(&since)}.parse(r)
	return withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Checkpoint(r.Context(), token, since) })
}

func (s auditServer) report(r *http.Request) api.Reply {
	var q api.ReportQuery
	err := params{
		"by": func(_, value string) error {
			q.By = strings.Split(strings.ToLower(value), ",")
			return nil
		},
		"totals": func(_, value string) (err error) {
			if q.Totals, err = strconv.ParseBool(value); err != nil {
				return errors.New("totals must be true or false")
			}
			return nil
		},
		"zone": stringParam(&q.Zone, strings.TrimSpace), "since": intParam(&q.Since), "until": intParam(&q.Until),
		"mission": stringParam(&q.Mission, strings.ToLower), "agent": stringParam(&q.Agent, strings.ToLower),
		"credential": stringParam(&q.Credential, strings.ToLower), "class": stringParam(&q.Class, strings.ToLower),
		"approver": stringParam(&q.Approver, strings.ToLower), "status": stringParam(&q.Status, strings.ToUpper),
		"min_cost_micros": intParam(&q.MinCostMicros), "cost_below_micros": intParam(&q.CostBelowMicros), "after": intParam(&q.After), "size": intParam(&q.Size),
	}.parse(r)
	return withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Report(r.Context(), token, q) })
}

func (s auditServer) events(r *http.Request, out *streamWriter) api.Reply {
	f, err := parseFilter(r, false)
	// A browser reconnects to the first URL, so the header is newer than its parameters.
	if last := r.Header.Get("Last-Event-ID"); last != "" && err == nil {
		err = intParam(&f.After)("Last-Event-ID", last)
	}
	reply := withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Follow(r.Context(), token, f, out) })
	if out.started {
		_ = out.write([]byte("event: end\ndata: "), encode(reply), []byte("\n\n")) // a disconnected client resumes
	}
	return reply
}

func (s auditServer) export(r *http.Request, out *streamWriter) api.Reply {
	var span backend.ExportRange
	err := params{"after": intParam(&span.After), "mark": intParam(&span.Mark), "size": intParam(&span.Size)}.parse(r)
	return s.stream(r, out, span, err)
}

func (s auditServer) archive(r *http.Request, out *streamWriter) api.Reply {
	span := backend.ExportRange{Cluster: true}
	err := params{"from": intParam(&span.After), "mark": intParam(&span.Mark), "size": intParam(&span.Size)}.parse(r)
	span.After--
	return s.stream(r, out, span, err)
}

func (s auditServer) stream(r *http.Request, out *streamWriter, span backend.ExportRange, err error) api.Reply {
	reply := withToken(r, err, func(token contract.Signed) api.Reply { return s.audit.Export(r.Context(), token, span, out) })
	if out.started && !reply.OK {
		panic(http.ErrAbortHandler) // so that no client mistakes a partial export for a complete one
	}
	return reply
}

func parseFilter(r *http.Request, paged bool) (f api.JournalFilter, err error) {
	known := params{
		"mission": stringParam(&f.Mission, strings.ToLower), "agent": stringParam(&f.Agent, strings.ToLower),
		"authorization": stringParam(&f.Authorization, strings.ToLower),
		"kind":          stringParam(&f.Kind, strings.ToUpper), "verdict": stringParam(&f.Verdict, strings.ToUpper),
		"since": intParam(&f.Since), "until": intParam(&f.Until), "after": intParam(&f.After),
		// A stream has no pages, but takes the same filter.
		"limit": func(name, value string) (err error) {
			f.Limit, err = parseRange(name, value, 1, api.MaxPageSize)
			return err
		},
	}
	if paged {
		known["order"] = func(_, value string) error {
			if f.Newest = strings.EqualFold(value, "newest"); !f.Newest && !strings.EqualFold(value, "oldest") {
				return errors.New("order must be oldest or newest")
			}
			return nil
		}
	}
	if err := known.parse(r); err != nil {
		return f, err
	}
	return f, f.Validate()
}

// params are the URL parameters that a path takes, each with the function that stores it.
type params map[string]func(name, value string) error

// parse refuses unknown parameters, as parseQuery does.
func (p params) parse(r *http.Request) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errors.New("the URL's parameters are not properly encoded")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		store, known := p[name]
		switch {
		case !known:
			return fmt.Errorf("the parameter %.80q is unknown here; this path takes %v", name, slices.Sorted(maps.Keys(p)))
		case len(values[name]) > 1:
			return fmt.Errorf("the parameter %q is repeated", name)
		}
		if err := store(name, values.Get(name)); err != nil {
			return err
		}
	}
	return nil
}

func stringParam[T ~string](into *T, fold func(string) string) func(name, value string) error {
	return func(_, value string) error {
		*into = T(fold(value))
		return nil
	}
}

func intParam(into *int64) func(name, value string) error {
	return func(name, value string) (err error) {
		if *into, err = strconv.ParseInt(value, 10, 64); err != nil || *into < 0 || *into > cj1.MaxInt {
			return fmt.Errorf("%s must be a whole number from 0 to 2^53−1", name)
		}
		return nil
	}
}
