package server

import "slices"

// A fairQueue gives each tenant with something waiting an equal share of the entries, by
// start-time fair queueing: the next proposal is that of the tenant that has had least.
type fairQueue struct {
	tenants      []*tenantQueue
	count, bytes int
	// clock is what the tenant that was served last had had by then. One that
	// was idle starts from there, and so cannot save up its share.
	clock float64
}

type tenantQueue struct {
	name    string
	waiting []*proposal
	bytes   int
	served  float64 // in entries
}

func (f *fairQueue) find(tenant string) *tenantQueue {
	for _, t := range f.tenants {
		if t.name == tenant {
			return t
		}
	}
	return nil
}

// hasRoom reports whether p fits in a queue of that length. A tenant
// that is below an equal part of it fits however much the others have.
func (f *fairQueue) hasRoom(p *proposal, limit int) bool {
	t := f.find(p.tenant)
	return f.count < limit && f.bytes+p.bytes <= maxQueueBytes ||
		t == nil || len(t.waiting) < limit/len(f.tenants) && t.bytes+p.bytes <= maxQueueBytes/len(f.tenants)
}

func (f *fairQueue) push(p *proposal) {
	t := f.find(p.tenant)
	if t == nil {
		t = &tenantQueue{name: p.tenant}
		f.tenants = append(f.tenants, t)
	}
	t.waiting, t.bytes, t.served = append(t.waiting, p), t.bytes+p.bytes, max(t.served, f.clock)
	f.count, f.bytes, p.queued = f.count+1, f.bytes+p.bytes, true
}

// next returns the tenant whose turn it is, among those whose first proposal is eligible.
func (f *fairQueue) next(eligible func(*proposal) bool) (next *tenantQueue) {
	for _, t := range f.tenants {
		if len(t.waiting) > 0 && (next == nil || t.served < next.served) && eligible(t.waiting[0]) {
			next = t
		}
	}
	return next
}

// pop removes a tenant's first proposal.
func (f *fairQueue) pop(t *tenantQueue) {
	p := t.waiting[0]
	t.waiting[0], t.waiting, t.bytes = nil, t.waiting[1:], t.bytes-p.bytes
	f.clock, t.served = max(f.clock, t.served), t.served+p.share()
	f.count, f.bytes, p.queued, p.after = f.count-1, f.bytes-p.bytes, false, nil
}

// forgetIdle drops the tenants that have nothing waiting, once the others have caught up with them.
func (f *fairQueue) forgetIdle() {
	f.tenants = slices.DeleteFunc(f.tenants, func(t *tenantQueue) bool {
		return len(t.waiting) == 0 && (f.count == 0 || t.served <= f.clock)
	})
	if f.count == 0 {
		f.clock = 0
	}
}
