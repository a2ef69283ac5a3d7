package contract

import "cmp"

// MaxApprovalTimeoutMS is the longest ApprovalTimeoutMS: 30 days.
const MaxApprovalTimeoutMS int64 = 30 * dayMS

// RequestLifetimeMS is how long a request for approval waits for its answer.
func (m *Mission) RequestLifetimeMS() int64 { return cmp.Or(m.ApprovalTimeoutMS, hourMS) }

// ApprovalLifetimeMS is how long an approval can be used, once it is given.
func (m *Mission) ApprovalLifetimeMS() int64 { return cmp.Or(m.ApprovalTimeoutMS, 15*minuteMS) }

func checkApprovalTimeout(ms int64) Fault {
	return unless(ms == 0 || 1000 <= ms && ms <= MaxApprovalTimeoutMS, faultTimeout)
}

// compareTimeouts notes a widening if either lifetime grows, even if the other shrinks.
func (c *Change) compareTimeouts(old, next *Mission) {
	switch {
	case next.RequestLifetimeMS() > old.RequestLifetimeMS() || next.ApprovalLifetimeMS() > old.ApprovalLifetimeMS():
		c.note(true, "approval_timeout:longer")
	case next.ApprovalTimeoutMS != old.ApprovalTimeoutMS:
		c.note(false, "approval_timeout:shorter")
	}
}
