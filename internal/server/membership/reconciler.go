package membership

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// A node reconciles every reconcileInterval while it applies entries or has a change to finish, and otherwise every idleInterval.
	reconcileInterval = 100 * time.Millisecond
	idleInterval      = time.Second
	// A removed node that is down is notified every notifyInterval, until notifyTimeout.
	notifyInterval = time.Second
	notifyTimeout  = 10 * time.Minute
)

// Config is what a Reconciler and a Guard need from their node.
type Config struct {
	Directory      *Directory
	Replica        *replica.Replica
	Peers          *peers.Client
	Log            hclog.Logger
	RequestTimeout time.Duration
	// Leading reports whether the node is the leader and has applied all earlier entries.
	Leading func() bool
	// CaughtUp reports whether the node has had the whole log at some time since it started.
	CaughtUp func() bool
}

// A Reconciler makes the Directory, and on the leader Raft's configuration, match
// the state. It compares the two rather than follow events, so that any leader
// finishes a change that another began.
type Reconciler struct {
	Config
	removed   atomic.Bool // the leader has said that this node was removed
	notifying sync.WaitGroup
}

// Run reconciles until ctx ends. It calls fatal if the node must stop.
func (r *Reconciler) Run(ctx context.Context, fatal func(error)) {
	defer r.notifying.Wait()
	var applied <-chan struct{}
	for watch.Sleep(ctx, reconcileInterval) {
		if applied != nil && r.settled() && !watch.TickOr(ctx, idleInterval, applied) {
			return
		}
		_, applied = r.Replica.Progress().Watch()
		if err := r.updateDirectory(); err != nil {
			fatal(err)
			return
		}
		if !r.Leading() {
			continue
		}
		if err := r.changeRaft(ctx); err != nil && ctx.Err() == nil {
			r.Log.Warn("could not change Raft's members, and will try again", "error", err)
			watch.Sleep(ctx, time.Second)
		}
	}
}

// settled reports whether the node has caught up, and Raft's configuration matches the Directory.
func (r *Reconciler) settled() bool {
	d := r.Directory
	for _, m := range d.known.Get().Members {
		server, inRaft := d.server(m.ID)
		if inRaft == (m.State == api.MemberRemoved) || m.State == api.MemberVoter && !server.Voter {
			return false
		}
	}
	return r.CaughtUp()
}

// updateDirectory saves the state's members if they have changed, and returns an
// error if this node is not one of them.
func (r *Reconciler) updateDirectory() error {
	d := r.Directory
	list, changed := d.known.Get(), false
	current := r.CaughtUp()
	_ = r.Replica.View(func(state *fsm.State) {
		if seq := state.ClusterSeq(); seq > list.Seq || current && seq != list.Seq {
			list, changed = memberList{Seq: seq, Members: state.Members()}, true
		}
	})
	own := list.find(d.self.ID)
	_, inRaft := d.server(d.self.ID)
	list.Left = own.State == api.MemberRemoved && !inRaft || r.removed.Load()
	if changed || list.Left {
		if err := d.save(list); err != nil {
			return fmt.Errorf("save the list of members: %w", err)
		}
	}
	if list.Left {
		return ErrRemoved
	}
	if own.Key != "" && own.Key != d.self.Signer.Key() && current {
		return fmt.Errorf("the node's key is not the one that the cluster has for %s", own.ID)
	}
	return nil
}

// AwaitDirectory waits up to a second for the Directory to reflect what has been
// applied, so that a caller who has just changed the members sees the change.
func (c *Config) AwaitDirectory(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var seq int64
	_ = c.Replica.View(func(state *fsm.State) { seq = state.ClusterSeq() })
	_, _ = c.Directory.known.Await(ctx, func(list memberList) bool { return list.Seq >= seq })
}

// changeRaft makes at most one change that brings Raft closer to the state. The
// node is the leader, so the state that it reads here is current.
func (r *Reconciler) changeRaft(ctx context.Context) error {
	d := r.Directory
	list, fresh := d.known.Get(), false
	_ = r.Replica.View(func(state *fsm.State) { fresh = state.ClusterSeq() == list.Seq })
	if !fresh {
		return nil
	}
	attempt, cancel := context.WithTimeout(ctx, r.RequestTimeout)
	defer cancel()
	for _, m := range list.Members {
		server, inRaft := d.server(m.ID)
		switch {
		case m.State == api.MemberRemoved && m.ID == d.self.ID:
			return d.Raft.TransferLeadership(attempt)
		case m.State == api.MemberRemoved && inRaft:
			r.Log.Info("removing a member", "id", m.ID)
			err := d.Raft.RemoveServer(attempt, m.ID)
			if err == nil {
				r.notifying.Go(func() { r.notifyRemoved(ctx, m.ID) })
			}
			return err
		case m.State == api.MemberJoining && !inRaft, m.State == api.MemberVoter && !server.Voter:
			r.Log.Info("adding a member", "id", m.ID, "as", m.State)
			return d.Raft.AddServer(attempt, consensus.Server{ID: m.ID, Address: d.Address(m.ID), Voter: m.State == api.MemberVoter})
		}
	}
	return nil
}

// notifyRemoved tells a node that it was removed. Raft sends it nothing more, and it can no longer ask.
func (r *Reconciler) notifyRemoved(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, r.RequestTimeout)
		_, err := peers.NotifyRemoved.Call(attempt, r.Peers, id, id)
		cancel()
		if err == nil || !watch.Sleep(ctx, notifyInterval) {
			return
		}
	}
}

// HandleRemoved answers peers.NotifyRemoved. It checks the id, since another node may have had this address.
func (r *Reconciler) HandleRemoved(_ context.Context, id string) (struct{}, error) {
	if id == r.Directory.self.ID {
		r.removed.Store(true)
	}
	return struct{}{}, nil
}
