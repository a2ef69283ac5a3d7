package permit

import (
	"context"
	"time"

	"github.com/cain42/cain/internal/util/watch"
)

// groupWatchDelay keeps a series of short actions from each starting, and dropping, a long poll.
const groupWatchDelay = 100 * time.Millisecond

// A Group keeps the leases of one agent in one mission with a single long poll. What stops one of
// them, such as a cancellation, usually stops all, so the others look only when that one has stopped.
type Group struct {
	polling chan struct{}
	stopped watch.Value[struct{}]
}

// NewGroup returns a Group with no leases.
func NewGroup() *Group { return &Group{polling: make(chan struct{}, 1)} }

// Keep is Lease.Keep for a member of the group.
func (g *Group) Keep(ctx context.Context, l *Lease) (_ context.Context, release func()) {
	return l.keep(ctx, func(ctx context.Context) error { return g.watch(ctx, l) })
}

func (g *Group) watch(ctx context.Context, l *Lease) error {
	_, stopped := g.stopped.Watch()
	for watch.Sleep(ctx, groupWatchDelay) {
		select {
		case g.polling <- struct{}{}:
			err := l.watch(ctx)
			if <-g.polling; err != nil {
				g.stopped.Set(struct{}{})
			}
			return err
		case <-stopped:
			_, stopped = g.stopped.Watch()
			if action, err := l.agent.Action(ctx, l.mission, l.ID, 0); err == nil && action.Stop != "" {
				return &Stopped{action.Stop}
			}
		case <-ctx.Done():
		}
	}
	return nil
}
