package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

var errClosed = errors.New("the node is shutting down")

// A lifetime says whether a node has stopped, and why.
type lifetime struct {
	ctx     context.Context // ends when the node stops
	stop    context.CancelCauseFunc
	failure atomic.Pointer[error]
	report  func(error)
}

func newLifetime(log hclog.Logger, onFatal func(error)) *lifetime {
	l := &lifetime{}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	l.report = func(err error) {
		log.Error("stopping", "cause", err)
		l.stop(err)
		if onFatal != nil {
			onFatal(err)
		}
	}
	return l
}

// Done is closed when the node stops, by Close or by a fault.
func (l *lifetime) Done() <-chan struct{} { return l.ctx.Done() }

// Err returns the fault that stopped the node, if one did.
func (l *lifetime) Err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fatal stops the node for a fault after which its state cannot be trusted.
func (l *lifetime) fatal(err error) {
	// After Close, a request that is still running may find the files closed.
	if !errors.Is(context.Cause(l.ctx), errClosed) && l.failure.CompareAndSwap(nil, &err) {
		l.report(err)
	}
}

// withTimeout returns a context that also ends when the node stops.
func (l *lifetime) withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	release := context.AfterFunc(l.ctx, cancel)
	return ctx, func() { release(); cancel() }
}
