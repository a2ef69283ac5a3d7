package fsm

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
)

// maxPageBytes ends a page early. Each of a thousand delegations may show the same large scope.
const maxPageBytes = 1 << 20

// numberKey is a cursor that sorts as its number does.
func numberKey(n int64) string {
	const width = 10_000_000_000_000_000 // above every CJ1 number
	return strconv.FormatInt(width+n, 10)[1:]
}

func (q *query) pageSize() int {
	return min(cmp.Or(max(q.Limit, 0), api.DefaultPageSize), api.MaxPageSize)
}

// pageItems returns the items that follow the query's cursor, in order, and the cursor after them if there are
// more. Cursors are keys rather than positions, so items that come and go shift nothing.
func pageItems[T any](q *query, items iter.Seq[T], key func(T) string) (first []T, next string) {
	type keyed struct {
		key  string
		item T
	}
	var kept []keyed
	size := q.pageSize()
	keepFirst := func() {
		slices.SortFunc(kept, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
		if len(kept) > size {
			kept, next = kept[:size], kept[size-1].key
		}
	}
	for item := range items {
		if k := key(item); k > q.After && (next == "" || k < next) {
			if kept = append(kept, keyed{k, item}); len(kept) > 2*size {
				keepFirst()
			}
		}
	}
	keepFirst()
	for _, k := range kept {
		first = append(first, k.item)
	}
	return first, next
}

// page returns the views of pageItems, or as many as reach maxPageBytes.
func page[T, V any](q *query, items iter.Seq[T], key func(T) string, view func(T) V) (result api.Page[json.RawMessage]) {
	first, next := pageItems(q, items, key)
	for i, size := 0, 0; i < len(first); i++ {
		if size >= maxPageBytes {
			next = key(first[i-1])
			break
		}
		result.Items = append(result.Items, cj1.MustMarshal(view(first[i])))
		size += len(result.Items[i])
	}
	result.Next = next
	return result
}

// inMissions yields, in any order, the values of one of each mission's maps that keep accepts.
func inMissions[M ~map[K]V, K comparable, V any](missions []*mission, of func(*mission) M, keep func(*mission, V) bool) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, m := range missions {
			for _, value := range of(m) {
				if keep(m, value) && !yield(value) {
					return
				}
			}
		}
	}
}
