package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/details"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/replica"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// fetchRecords is how many records' details are looked for at a time.
	fetchRecords = 1024
	// The details are checked for gaps after each restore, and every fetchInterval.
	fetchInterval = 30 * time.Second
	// askTimeout bounds the wait for one peer.
	askTimeout = 2 * time.Second
)

func newDetailsReader(p *parts) *details.Reader {
	return &details.Reader{Store: p.replica.Details, Peers: p.members.Others,
		Ask: func(ctx context.Context, peer string, refs []fsm.DetailsRef) ([]string, error) {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			return peers.GetDetails.Call(ctx, p.peers, peer, refs)
		}}
}

// addSalts gives a salt to each decision that needs one, or may after a new policy in the same entry.
func addSalts(state *fsm.State, items []fsm.Item) {
	var changing []string
	for i := range items {
		switch c := items[i].Command; {
		case c == nil:
		case c.SetsRetention():
			changing = append(changing, c.Tenant())
		case state.NeedsSalt(c) || c.Action() != nil && slices.Contains(changing, c.Tenant()):
			items[i].Salt = rand.Text()
		}
	}
}

// scrubErased removes erased text from the node's files. It first waits for half of the delay, so
// that erasures share the work, and followers get the entries that are about to go.
func (p *parts) scrubErased(ctx context.Context) {
	for {
		if _, err := p.replica.Erasure().Await(ctx, func(e replica.Erasure) bool { return e.Record > p.details.Scrubbed() }); err != nil {
			return
		}
		due := p.replica.Erasure().Get()
		if !watch.Sleep(ctx, p.config.ErasureDelay/2) {
			return
		}
		// A fault of the disk stops the node. Other errors are temporary, such as a membership change in progress.
		if err := p.raft.Scrub(ctx, due.Entry, due.LastQuoting); err != nil {
			p.log.Warn("postponed the removal of erased details", "error", err)
			continue
		}
		if err := p.details.Purge(due.Record); err != nil {
			p.fatal(fmt.Errorf("remove erased details: %w", err))
			return
		}
		p.log.Info("removed erased details from the node's files", "record", due.Record)
	}
}

// addWaitingNodes completes the state's answer to api.RouteErasure.
func (p *parts) addWaitingNodes(ctx context.Context, reply api.Reply) api.Reply {
	var view api.ErasureView
	if !reply.OK || cj1.Unmarshal(reply.Result, &view) != nil || view.Index == 0 {
		return reply
	}
	ctx, cancel := p.withTimeout(ctx, askTimeout/2)
	defer cancel()
	ids := append(p.members.Others(), p.config.ID)
	statuses := p.peers.Poll(ctx, ids)
	for range ids {
		if s := <-statuses; s.Err != nil || s.Scrubbed < view.Index {
			view.Waiting = append(view.Waiting, s.ID)
		}
	}
	slices.Sort(view.Waiting)
	return api.Success(cj1.MustMarshal(view))
}

// fetchDetails gets from peers the details that a restored snapshot skipped, or that were lost.
func (p *parts) fetchDetails(ctx context.Context) {
	for wait := backfillRetry; ; {
		restored := p.replica.NextRestore()
		if wait = min(2*wait, fetchInterval); p.completeDetails(ctx) {
			wait = fetchInterval
		}
		select {
		case <-restored:
			wait = backfillRetry
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// completeDetails goes on past those that no peer has, and reports whether there were none.
func (p *parts) completeDetails(ctx context.Context) (complete bool) {
	complete = true
	for from := p.details.Complete(); ctx.Err() == nil; {
		to := min(from+fetchRecords, p.replica.Progress().Get().Size)
		if from >= to {
			break
		}
		missing, err := p.missingDetails(from, to)
		if err == nil {
			if err = p.details.Fetch(ctx, missing); err != nil && !errors.Is(err, details.ErrMissing) {
				p.fatal(fmt.Errorf("store details: %w", err))
			}
		}
		if err == nil {
			p.details.MarkComplete(from, to)
		}
		from, complete = max(to, p.details.Complete()), complete && err == nil
	}
	return complete
}

func (p *parts) missingDetails(from, to int64) (missing []details.Ref, err error) {
	erasures := p.details.Erasures()
	err = p.replica.Journal.Scan(from, to, func(index int64, record []byte) error {
		ref, has := details.RefOf(index, record)
		if !has || erasures.Covering(ref.DetailsRef) != 0 {
			return nil
		}
		text, err := p.details.Get(index)
		if text == nil {
			missing = append(missing, ref)
		}
		return err
	})
	return missing, p.replica.CheckRead(err)
}
