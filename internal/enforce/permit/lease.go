package permit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// DefaultLease outlasts an election, yet soon stops an action that cannot reach the cluster.
	DefaultLease = 15 * time.Second
	// staleAfter is how old an authorization may be when its action starts, before it must
	// be confirmed again.
	staleAfter = 250 * time.Millisecond
	// pollWait is short, so that the client soon fails over from a node that hangs.
	pollWait = 3 * time.Second
	// watchDelay lets a quick action finish without sending a watch request.
	watchDelay = 20 * time.Millisecond
	retryPause = 100 * time.Millisecond
)

// Stopped says that an action's authorization ended before the action did.
type Stopped struct {
	// Code is the cluster's reason, or api.CodeUnavailable if the lease expired with no
	// reply from the cluster.
	Code api.Code
}

func (s *Stopped) Error() string {
	switch s.Code {
	case api.CodeUnavailable:
		return "its lease expired before the cluster could renew it"
	case api.CodeLeaseLapsed:
		return "its lease expired"
	case api.CodeMissionCancelled:
		return "the mission was cancelled"
	case api.CodeMissionSuspended:
		return "the mission was suspended"
	case api.CodeMissionExpired:
		return "the mission expired"
	case api.CodeTenantHalted:
		return "the tenant was halted"
	}
	return "the cluster withdrew its authorization"
}

// A Lease is one action's authorization to run, which expires unless it is renewed.
type Lease struct {
	// ID is the action's authorization id, and Record its certified TX_INTENT.
	ID     string
	Record api.Record

	agent    *client.Client
	mission  string
	length   time.Duration
	deadline atomic.Pointer[time.Time]
	asked    time.Time
	// suspended keeps the regular renewals from shortening the lease that Suspend asked for.
	suspended atomic.Bool
}

// startAt takes the moment before a request was sent. The cluster counts from a
// later one, so by this clock the lease ends first, whatever the wall clocks say.
func (l *Lease) startAt(sent time.Time) {
	deadline := sent.Add(l.length)
	l.deadline.Store(&deadline)
}

func (l *Lease) remaining() time.Duration { return time.Until(*l.deadline.Load()) }

// renew returns a *Stopped if the cluster refuses, and other errors if it is
// worth trying again.
func (l *Lease) renew(ctx context.Context) error {
	sent := time.Now()
	_, err := l.agent.Extend(ctx, api.ExtendArgs{MissionID: l.mission, AuthorizationID: l.ID, LeaseMS: l.length.Milliseconds()})
	if Refused(err) {
		return &Stopped{client.CodeOf(err)}
	}
	if err == nil {
		l.startAt(sent)
	}
	return err
}

// Fresh returns nil if the action may start now. A failover may have used up
// most of the lease, and the mission may have been stopped while the reply was on
// its way or the caller got ready, so in those cases it asks again.
func (l *Lease) Fresh(ctx context.Context) error {
	if l.remaining() < l.length/2 || time.Since(l.asked) > staleAfter {
		return l.Confirm(ctx)
	}
	return nil
}

// Confirm renews the lease now, and returns a *Stopped unless that succeeds.
func (l *Lease) Confirm(ctx context.Context) error {
	err := l.renew(ctx)
	if _, stopped := errors.AsType[*Stopped](err); stopped {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil || l.remaining() <= 0 {
		return &Stopped{api.CodeUnavailable}
	}
	return nil
}

// Keep renews and watches the lease until release is called. The context ends,
// with a *Stopped as its cause, once the action must not run.
func (l *Lease) Keep(ctx context.Context) (_ context.Context, release func()) {
	return l.keep(ctx, l.watch)
}

func (l *Lease) keep(ctx context.Context, watch func(context.Context) error) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	for _, guard := range []func(context.Context) error{l.expire, l.keepRenewing, watch} {
		wg.Go(func() { stop(guard(ctx)) })
	}
	return ctx, func() {
		stop(nil)
		wg.Wait()
	}
}

// expire needs no answer from anyone, so no hung request can delay it.
func (l *Lease) expire(ctx context.Context) error {
	for watch.Sleep(ctx, min(l.remaining(), l.length)) {
		if l.remaining() <= 0 {
			return &Stopped{api.CodeUnavailable}
		}
	}
	return nil
}

// keepRenewing leaves two thirds of the lease for a failover.
func (l *Lease) keepRenewing(ctx context.Context) error {
	for watch.Sleep(ctx, max(min(l.remaining(), l.length)-l.length*2/3, retryPause)) {
		if l.suspended.Load() {
			continue
		}
		if stopped, ok := errors.AsType[*Stopped](l.renew(ctx)); ok {
			return stopped
		}
	}
	return nil
}

// watch only makes the action stop sooner. If its reads fail, the next renewal decides.
func (l *Lease) watch(ctx context.Context) error {
	for delay := watchDelay; watch.Sleep(ctx, delay); delay = retryPause {
		if action, err := l.agent.Action(ctx, l.mission, l.ID, pollWait); err == nil && action.Stop != "" {
			return &Stopped{action.Stop}
		}
	}
	return nil
}

// Refused reports whether err is a refusal by the cluster, rather than a missing answer.
func Refused(err error) bool {
	switch client.CodeOf(err) {
	case api.CodeOK, "", api.CodeUnavailable, api.CodeOutcomeUnknown, api.CodeRateLimited:
		return false
	}
	return true
}
