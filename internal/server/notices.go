package server

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/server/peers"
)

// exchangeNotices gives a peer the leader's ledger of delivered notices. It is not in package peers, since cainctl links that.
const exchangeNotices peers.Method[notify.Ledger, notify.Answer] = "notices"

func newNotifier(p *parts) *notify.Notifier {
	return notify.New(notify.Config{
		URLs: p.config.Webhooks, Page: p.config.ApprovalsURL, LedgerPath: filepath.Join(p.config.DataDir, "notices"), Log: p.log,
		View: p.ViewState, Exchange: p.exchangeLedgers,
		Term: func() uint64 {
			if !p.syncer.leading() {
				return 0
			}
			return p.syncer.leaderTerm.Load()
		},
	})
}

func (p *parts) exchangeLedgers(ctx context.Context, ledger notify.Ledger) []notify.Answer {
	ctx, cancel := context.WithTimeout(ctx, followerTimeout)
	defer cancel()
	others := p.members.Others()
	answers := make([]notify.Answer, len(others))
	var calls sync.WaitGroup
	for i, peer := range others {
		calls.Go(func() {
			// One that is down, or of the first release, is no worse than one with nothing to say.
			if answer, err := exchangeNotices.Call(ctx, p.peers, peer, ledger); err == nil {
				answers[i] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

// ViewState runs read on this node's state, which may be behind, with the cluster's time. No entry is applied meanwhile.
func (p *parts) ViewState(read func(state *fsm.State, now int64)) error {
	return p.replica.View(func(state *fsm.State) { read(state, p.time.Now(state.Now())) })
}

// NoticesWaiting counts the notices that this node, as leader, has yet to deliver.
func (n *Node) NoticesWaiting() int64 { return n.leader.notifier.Waiting() }
