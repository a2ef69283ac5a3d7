package provider

// A search is the provider's web search tool in a request.
type search struct {
	limit     int64 // 0 if there is no tool, it is removed, or it is unlimited
	unlimited bool  // the upstream takes no limit
	set       func(limit int64) []edit
	remove    []edit // nil if the request depends on the tool
	removed   bool
}

const unlimitedSearch = "a web search on an upstream that takes no limit on searches"

func (s search) edits() []edit {
	switch {
	case s.removed:
		return s.remove
	case s.limit > 0:
		return s.set(s.limit)
	}
	return nil
}

// limitSearches reads or inserts the provider's own limit, a member of object.
func (r *reader) limitSearches(object *value, name string) {
	old := r.get(object, name)
	has := r.number(old, 1, maxCount)
	r.search.limit = min(has, maxSearches)
	if has == 0 {
		r.search.limit = defaultSearches
	}
	r.search.set = func(limit int64) []edit { return lower(object, old, name, has, limit) }
}

// FewerSearches returns the request with half its limit on searches, or false if it can have no fewer.
// Each search adds a whole context window to the bound, so this is the first thing to lower.
// The last step removes the tool, where it is just one of several that the model may choose:
// Codex offers it on every call. That step also gives a bound to a search that takes no limit.
func (r *Request) FewerSearches() (*Request, bool) {
	fewer := *r
	switch s := r.search; {
	case s.limit > 1:
		fewer.search.limit /= 2
	case s.remove != nil && !s.removed:
		fewer.search = search{remove: s.remove, removed: true}
		if r.Unbounded == unlimitedSearch {
			fewer.Unbounded = ""
		}
	default:
		return r, false
	}
	return &fewer, true
}

// without removes element i from a list of two or more objects.
func without(list []*value, i int) []edit {
	if i == 0 {
		return []edit{{start: list[0].start, end: list[1].start}}
	}
	return []edit{{start: list[i-1].start + len(list[i-1].raw), end: list[i].start + len(list[i].raw)}}
}
