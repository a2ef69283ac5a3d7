package index

import (
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/report"
)

// maxRecentSegments bounds the memory of segments that wait to be stored.
const maxRecentSegments = 16

// recent collects segments from records as they are made, which costs far less than reading them
// back. A segment of which it has missed a record is built from the journal.
type recent struct {
	mu       sync.Mutex
	open     *encoder
	complete map[int64]*encoder // by their first record
}

// Appended tells the index of records that the journal now has, from first on.
func (x *Index) Appended(first int64, records []*api.Record) {
	r := &x.recent
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, record := range records {
		index := first + int64(i)
		if index%x.length == 0 {
			r.open = newEncoder()
		}
		if r.open == nil {
			continue
		}
		s, err := report.SummarizeRecord(record)
		if s.Index = index; err != nil || r.open.count > 0 && r.open.index != index-1 {
			r.open = nil
			continue
		}
		if r.open.add(&s); r.open.count == x.length {
			if len(r.complete)%maxRecentSegments == 0 { // after a restart, the log's replay completes stored ones
				r.complete = map[int64]*encoder{}
			}
			r.complete[index+1-x.length], r.open = r.open, nil
		}
	}
}

func (r *recent) take(from int64) *encoder {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.complete[from]
	delete(r.complete, from)
	return e
}
