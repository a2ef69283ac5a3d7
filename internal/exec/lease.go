package exec

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

const (
	// pollWait is short, so that a node that hangs is soon left for another.
	pollWait = 3 * time.Second
	// watchDelay spares a quick command the request that watches it.
	watchDelay = 20 * time.Millisecond
	retryPause = 100 * time.Millisecond
)

// Stopped says that a command's leave to run ended before the command did.
type Stopped struct {
	// Code is the cluster's reason, or api.CodeUnavailable if the lease lapsed
	// without a word from it.
	Code api.Code
}

func (s *Stopped) Error() string {
	switch s.Code {
	case api.CodeUnavailable:
		return "its lease lapsed before the cluster could renew it"
	case api.CodeLeaseLapsed:
		return "its lease lapsed"
	case api.CodeMissionCancelled:
		return "the mission was cancelled"
	case api.CodeMissionSuspended:
		return "the mission was suspended"
	case api.CodeMissionExpired:
		return "the mission expired"
	case api.CodeTenantHalted:
		return "the tenant was halted"
	}
	return "the cluster withdrew its leave to run"
}

// A lease is one action's leave to run.
type lease struct {
	agent       *client.Client
	mission, id string
	length      time.Duration
	deadline    atomic.Pointer[time.Time]
	// charge is what the action was charged at admission, by budget.
	charge map[string]int64
}

// startAt takes the moment before a request was sent. The cluster counts from a
// later one, so by this clock the lease ends first, whatever the wall clocks say.
func (l *lease) startAt(sent time.Time) {
	deadline := sent.Add(l.length)
	l.deadline.Store(&deadline)
}

func (l *lease) remaining() time.Duration { return time.Until(*l.deadline.Load()) }

// renew returns a *Stopped if the cluster refuses, and other errors if it is
// worth trying again.
func (l *lease) renew(ctx context.Context) error {
	sent := time.Now()
	_, err := l.agent.Extend(ctx, api.ExtendArgs{MissionID: l.mission, AuthorizationID: l.id, LeaseMS: l.length.Milliseconds()})
	if refused(err) {
		return &Stopped{client.CodeOf(err)}
	}
	if err == nil {
		l.startAt(sent)
	}
	return err
}

// confirm renews the lease now, and returns a *Stopped unless that succeeds.
func (l *lease) confirm(ctx context.Context) error {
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

// keep renews and watches the lease until release is called. The context ends,
// with a *Stopped as its cause, once the command must not run.
func (l *lease) keep(ctx context.Context) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	for _, guard := range []func(context.Context) error{l.expire, l.keepRenewing, l.watch} {
		wg.Go(func() { stop(guard(ctx)) })
	}
	return ctx, func() {
		stop(nil)
		wg.Wait()
	}
}

// expire needs no answer from anyone, so no hung request can delay it.
func (l *lease) expire(ctx context.Context) error {
	for pause(ctx, l.remaining()) {
		if l.remaining() <= 0 {
			return &Stopped{api.CodeUnavailable}
		}
	}
	return nil
}

// keepRenewing leaves two thirds of the lease for a failover.
func (l *lease) keepRenewing(ctx context.Context) error {
	for pause(ctx, max(l.remaining()-l.length*2/3, retryPause)) {
		if stopped, ok := errors.AsType[*Stopped](l.renew(ctx)); ok {
			return stopped
		}
	}
	return nil
}

// watch only makes a stop prompt. If it can't read, the next renewal decides.
func (l *lease) watch(ctx context.Context) error {
	for delay := watchDelay; pause(ctx, delay); delay = retryPause {
		if action, err := l.agent.Action(ctx, l.mission, l.id, pollWait); err == nil && action.Stop != "" {
			return &Stopped{action.Stop}
		}
	}
	return nil
}

// refused tells the cluster's no from the lack of an answer.
func refused(err error) bool {
	switch client.CodeOf(err) {
	case api.CodeOK, "", api.CodeUnavailable, api.CodeOutcomeUnknown, api.CodeRateLimited:
		return false
	}
	return true
}

// pause reports whether ctx is still live after d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
