package permit

import (
	"context"
	"time"

	"github.com/cain42/cain/api"
)

// suspendTimeout keeps Ctrl-Z quick while the cluster is unreachable.
const suspendTimeout = time.Second

// Suspend is for an action whose processes are all stopped, by a runner that is about to stop too, and so
// cannot renew. It asks for the longest lease that there is, and calls wait. Afterwards it confirms
// the lease at its usual length; the processes may go on only if it returns nil.
func (l *Lease) Suspend(ctx context.Context, wait func() error) error {
	l.suspended.Store(true)
	defer l.suspended.Store(false)
	asking, cancel := context.WithTimeout(ctx, suspendTimeout)
	defer cancel()
	// If this fails, the present lease still covers a short wait.
	sent := time.Now()
	if _, err := l.agent.Extend(asking, api.ExtendArgs{MissionID: l.mission, AuthorizationID: l.ID, LeaseMS: api.MaxLeaseMS}); err == nil {
		l.deadline.Store(new(sent.Add(api.MaxLeaseMS * time.Millisecond)))
	}
	if err := wait(); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeoutCause(ctx, l.length, &Stopped{api.CodeUnavailable})
	defer cancel()
	return l.Confirm(ctx)
}
