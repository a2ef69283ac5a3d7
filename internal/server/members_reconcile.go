package server

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

const (
	reconcileEvery = 100 * time.Millisecond
	// A removed node that is down is told so every dismissEvery, for dismissFor.
	dismissEvery = time.Second
	dismissFor   = 10 * time.Minute
)

// reconcile keeps the node's members, and on the leader Raft's configuration, in
// step with the state. It acts on what is and not on what happened, so that any
// leader finishes what another began.
func (n *Node) reconcile(ctx context.Context) {
	n.members.raft.Store(n.raft)
	for pause(ctx, reconcileEvery) {
		if err := n.followMembers(); err != nil {
			n.fatal(err)
			return
		}
		if !n.leading() {
			continue
		}
		if step := n.nextStep(); step != nil {
			bounded, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
			if err := step(bounded); err != nil && ctx.Err() == nil {
				n.log.Warn("could not change Raft's members, and will try again", "error", err)
				pause(ctx, time.Second)
			}
			cancel()
		}
	}
}

// followMembers saves the state's members if they are news, and returns an error
// if this node has no place among them.
func (n *Node) followMembers() error {
	list, changed := n.members.known.Get(), false
	current := n.caughtUp.Load()
	_ = n.replica.view(func(state *fsm.State) {
		if seq := state.ClusterSeq(); seq > list.Seq || current && seq != list.Seq {
			list, changed = memberList{Seq: seq, Members: state.Members()}, true
		}
	})
	own := list.find(n.config.ID)
	_, inRaft := n.members.server(n.config.ID)
	list.Left = own.State == api.MemberRemoved && !inRaft || n.members.dismissed.Load()
	if changed || list.Left {
		if err := n.saveMembers(list); err != nil {
			return fmt.Errorf("save the list of members: %w", err)
		}
	}
	if list.Left {
		return ErrRemoved
	}
	if own.Key != "" && own.Key != n.config.Signer.Key() && current {
		return fmt.Errorf("the node's key is not the one that the cluster has for %s", own.ID)
	}
	return nil
}

// awaitMembers gives reconcile a moment to take in what has been applied, so that
// whoever has just changed the members sees the change.
func (n *Node) awaitMembers(ctx context.Context) {
	ctx, cancel := n.bound(ctx, time.Second)
	defer cancel()
	var seq int64
	_ = n.replica.view(func(state *fsm.State) { seq = state.ClusterSeq() })
	_, _ = n.members.known.Await(ctx, func(list memberList) bool { return list.Seq >= seq })
}

// nextStep returns one change that brings Raft closer to the state, or nil. The
// caller leads, so the state that it reads here is current.
func (n *Node) nextStep() func(context.Context) error {
	list, fresh := n.members.known.Get(), false
	_ = n.replica.view(func(state *fsm.State) { fresh = state.ClusterSeq() == list.Seq })
	if !fresh {
		return nil
	}
	for _, m := range list.Members {
		server, inRaft := n.members.server(m.ID)
		switch {
		case m.State == api.MemberRemoved && m.ID == n.config.ID:
			return func(ctx context.Context) error { return n.await(ctx, n.raft.LeadershipTransfer) }
		case m.State == api.MemberRemoved && inRaft:
			return func(ctx context.Context) error { return n.dropServer(ctx, m.ID) }
		case m.State == api.MemberJoining && !inRaft:
			return n.addServer(m, n.raft.AddNonvoter)
		case m.State == api.MemberVoter && (!inRaft || server.Suffrage != raft.Voter):
			return n.addServer(m, n.raft.AddVoter)
		}
	}
	return nil
}

func (n *Node) addServer(m api.Member, add func(raft.ServerID, raft.ServerAddress, uint64, time.Duration) raft.IndexFuture) func(context.Context) error {
	return func(ctx context.Context) error {
		n.log.Info("adding a member", "id", m.ID, "as", m.State)
		return n.await(ctx, func() raft.Future {
			return add(raft.ServerID(m.ID), raft.ServerAddress(n.peerAddress(m.ID)), 0, n.config.RequestTimeout)
		})
	}
}

func (n *Node) dropServer(ctx context.Context, id string) error {
	n.log.Info("removing a member", "id", id)
	err := n.await(ctx, func() raft.Future { return n.raft.RemoveServer(raft.ServerID(id), 0, n.config.RequestTimeout) })
	if err == nil {
		n.workers.Go(func() { n.dismiss(id) })
	}
	return err
}

// dismiss tells a removed node so. Raft sends it nothing more, and it cannot ask.
func (n *Node) dismiss(id string) {
	ctx, cancel := context.WithTimeout(n.ctx, dismissFor)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
		_, err := call[struct{}](attempt, n, id, methodDismiss, id)
		cancel()
		if err == nil || !pause(ctx, dismissEvery) {
			return
		}
	}
}

// answerDismiss checks the id, since another node may have had this address.
func (n *Node) answerDismiss(_ context.Context, id string) (struct{}, error) {
	if id == n.config.ID {
		n.members.dismissed.Store(true)
	}
	return struct{}{}, nil
}
