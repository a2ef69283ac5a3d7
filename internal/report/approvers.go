package report

import (
	"slices"
	"strings"

	"github.com/cain42/cain/api"
)

// A request has the signers of the APPROVAL records since it was last opened. A rejection is
// final, so for a request that an allowed action consumed, all of those are approvals.
type request struct {
	signers []string
	// opened says that its opening has been seen, and so every signer.
	opened bool
}

func (r *request) approve(name string) {
	if i, found := slices.BinarySearch(r.signers, name); !found {
		r.signers = slices.Insert(r.signers, i, strings.Clone(name))
	}
}

func (b *Builder) request(id string) *request {
	if b.requests[id] == nil {
		b.requests[id] = &request{}
	}
	return b.requests[id]
}

// approvers returns who approved a request that is being consumed. One that was opened before
// the report's first record is followed backwards, along with all others on the way.
func (b *Builder) approvers(id string) (names []string, incomplete bool) {
	r := b.request(id)
	for !r.opened && b.Earlier != nil {
		run := b.Earlier()
		if len(run) == 0 {
			break
		}
		for i := range slices.Backward(run) {
			b.addEarlier(&run[i])
		}
	}
	return r.signers, !r.opened
}

func (b *Builder) addEarlier(s *Summary) {
	if s.Tenant != b.tenant {
		return
	}
	for _, e := range s.Events {
		if e.Type == api.EventRequestOpened {
			b.request(e.Request).opened = true
		}
	}
	if s.Kind == api.KindApproval && !b.request(s.Request).opened {
		b.request(s.Request).approve(s.Actor)
	}
}
