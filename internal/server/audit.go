package server

import (
	"context"

	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/server/audit"
	"github.com/cain42/cain/internal/server/cosign"
)

// NewAudit returns a server of this node's journal.
func (n *Node) NewAudit() backend.Audit {
	return audit.New(audit.Config{
		Journal:   n.journal,
		OpenToken: n.openToken,
		Sync:      n.sync,
		View:      n.replica.view,
		Now:       n.now,
		Applied: func() <-chan struct{} {
			_, applied := n.replica.progress.Watch()
			return applied
		},
		WhileLed: n.whileLed,
		Certify: func(ctx context.Context, size int64) (*cosign.Certificate, error) {
			ctx, cancel := n.bound(ctx, n.config.RequestTimeout)
			defer cancel()
			return n.cosigner.Certify(ctx, size)
		},
		ReadFailed: func(err error) { n.log.Warn("cannot read the journal", "error", n.replica.checkRead(err)) },
	})
}

// whileLed returns a context that also ends when the node loses its present leader, or stops.
func (n *Node) whileLed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(n.ctx, cancel)
	leader := n.leader.Get().id
	go func() {
		_, _ = n.leader.Await(ctx, func(r reign) bool { return r.id == "" || r.id != leader })
		cancel()
	}()
	return ctx, func() { release(); cancel() }
}
