package server

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/backend"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/audit"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/refusal"
)

// NewAudit returns a server of this node's journal.
func (n *Node) NewAudit() backend.Audit {
	return audit.New(audit.Config{
		Journal:   n.replica.Journal,
		Details:   n.details,
		Index:     n.index,
		OpenToken: n.openToken,
		Sync:      n.syncer.sync,
		View:      n.replica.View,
		Now:       n.time.cluster,
		Applied: func() <-chan struct{} {
			_, applied := n.replica.Progress().Watch()
			return applied
		},
		WhileLeaderKnown: n.untilLeaderChanges,
		Certify: func(ctx context.Context, size int64) (*cosign.Certificate, error) {
			ctx, cancel := n.withTimeout(ctx, n.config.RequestTimeout)
			defer cancel()
			return n.cosigner.Certify(ctx, size)
		},
		Limit: func(tenant, agent string, key contract.Key, answer func() api.Reply) api.Reply {
			return n.limits.read(reader(tenant, agent, key, ""), 0, answer)
		},
		Turn: func(ctx context.Context, tenant, agent string) (func(), *api.Reply) {
			done, refused := n.limits.scans.Turn(ctx, reader(tenant, agent, "", "").Group)
			if refused != nil { // only because ctx has ended
				return nil, new(refusal.Unavailable("the request ended while it waited for its turn"))
			}
			return done, nil
		},
		ReadFailed: func(err error) { n.log.Warn("cannot read the journal", "error", n.replica.CheckRead(err)) },
	})
}

// untilLeaderChanges returns a context that also ends when the node loses its current leader, or stops.
func (p *parts) untilLeaderChanges(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(p.ctx, cancel)
	leader := p.raft.Leader().Get().ID
	go func() {
		_, _ = p.raft.Leader().Await(ctx, func(l consensus.Leader) bool { return l.ID == "" || l.ID != leader })
		cancel()
	}()
	return ctx, func() { release(); cancel() }
}

func (n *Node) updateIndex(ctx context.Context) {
	archived := func() int64 {
		if a := n.replica.Progress().Get().Archived; a != nil {
			return a.Before
		}
		return 0
	}
	n.index.Run(ctx, archived, func(err error) {
		n.log.Warn("cannot update the index of the journal", "error", n.replica.CheckRead(err))
	})
}
