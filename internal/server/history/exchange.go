package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/failpoint"
	"github.com/cain42/cain/internal/server/cosign"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/util/watch"
)

const (
	// Peers compare every idleInterval, and after a new certificate as often as every busyInterval.
	// Two that agree have nothing to tell each other until one of them changes or restarts, and that
	// one then calls. Meanwhile they compare only every agreedInterval.
	agreedInterval = 5 * time.Second
	idleInterval   = 500 * time.Millisecond
	busyInterval   = 50 * time.Millisecond
	retryInterval  = 200 * time.Millisecond
	// allowWait is how long an RPC waits for the first comparison.
	allowWait = 250 * time.Millisecond
)

// A comparison is the result of the last exchange with a peer.
type comparison struct {
	// earlierRelease says that the peer makes no comparisons.
	earlierRelease bool
	// differs says that the two journals differ. Only the node with the longer one can tell, and
	// foundHere says that this node did.
	differs, foundHere bool
	// lacksTheirs says that this node's journal does not lead to the peer's certificate.
	lacksTheirs bool
	// certified says that this node has a certificate which the peer's different history lacks, and
	// uncertified that it has none. Only the answer to this node's own call can tell.
	certified, uncertified bool
}

// Allow says why Raft may not talk to a peer, or returns nil.
func (c *Checker) Allow(peer string) error {
	last, found := c.compared.Get()[peer]
	if !found {
		// A member that this node has not heard of yet can only be a leader, which compares first.
		if !slices.Contains(c.Members.Peers(), peer) {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), allowWait)
		defer cancel()
		if _, err := c.compared.Await(ctx, func(all map[string]comparison) bool { last, found = all[peer]; return found }); err != nil {
			return fmt.Errorf("%s has not reached %s since it started", c.ID, peer)
		}
	}
	if last.differs && !failpoint.TrustsDisk() {
		return fmt.Errorf("the journals of %s and %s differ", c.ID, peer)
	}
	return nil
}

// peersWhere lists the members for whose last comparison is holds.
func (c *Checker) peersWhere(is func(comparison) bool) []string {
	all := c.compared.Get()
	return slices.DeleteFunc(c.Members.Peers(), func(peer string) bool { return !is(all[peer]) })
}

// Conflict describes the peers whose history is not this node's, or returns nil.
func (c *Checker) Conflict() error {
	if others := c.peersWhere(func(last comparison) bool { return last.differs }); len(others) > 0 {
		return fmt.Errorf("this node's journal differs from that of %s; keep its folder, and see 'cainctl cluster fork'", strings.Join(others, " and "))
	}
	return nil
}

func (c *Checker) exchangeRegularly(ctx context.Context, peer string) {
	var last agreement
	for ctx.Err() == nil && slices.Contains(c.Members.Peers(), peer) {
		_, certified := c.certificate.Watch()
		if !c.stillAgrees(peer, last) {
			var err error
			if last, err = c.exchange(ctx, peer); err != nil {
				watch.Sleep(ctx, retryInterval)
				continue
			}
		}
		select {
		case <-certified:
			watch.Sleep(ctx, busyInterval)
		case <-time.After(watch.UntilTick(max(idleInterval, c.MinInterval))):
		case <-ctx.Done():
		}
	}
}

// An agreement is a History that both sides of an exchange had. It is zero if they had different ones.
type agreement struct {
	history *peers.History
	until   time.Time
}

// agree reports whether two nodes know the same, and neither has anything to follow up.
func agree(a, b *peers.History) bool {
	untroubled := func(h *peers.History) bool { return h.Unreported == "" && !h.Differs && !h.LacksCertificate }
	return untroubled(a) && untroubled(b) && a.Size == b.Size && a.Root == b.Root && a.Certificate == b.Certificate && maps.Equal(a.Marks, b.Marks)
}

func (c *Checker) stillAgrees(peer string, last agreement) bool {
	if !time.Now().Before(last.until) || !c.CaughtUp() || c.compared.Get()[peer] != (comparison{}) {
		return false
	}
	own, err := c.describe(peer)
	return err == nil && agree(own, last.history)
}

func (c *Checker) exchange(ctx context.Context, peer string) (agreed agreement, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	own, err := c.describe(peer)
	if err != nil {
		return agreed, err
	}
	status, err := peers.GetStatus.Call(ctx, c.Peers, peer, peers.Hello{History: own})
	if err != nil {
		return agreed, err
	}
	theirs := status.History
	if theirs == nil { // an earlier release, which remembers nothing
		c.record(peer, func(last *comparison) { *last = comparison{earlierRelease: true} })
		return agreed, nil
	}
	if err := c.compare(theirs, true); err != nil {
		return agreed, err
	}
	voters := c.Members.Voters()
	against := slices.DeleteFunc(c.peersWhere(func(last comparison) bool { return last.uncertified }), func(id string) bool { return !slices.Contains(voters, id) })
	if len(against) > len(voters)/2 && !c.holdsEvidence() {
		c.Fatal(fmt.Errorf("%w: %s have another, and no certificate supports this one", cosign.ErrDiverged, strings.Join(against, " and ")))
	}
	if agree(own, theirs) {
		agreed = agreement{own, time.Now().Add(agreedInterval)}
	}
	return agreed, nil
}

// Answer compares with a peer that has called, and returns this node's side.
func (c *Checker) Answer(theirs *peers.History) (*peers.History, error) {
	if err := c.compare(theirs, false); err != nil {
		return nil, err
	}
	return c.describe(theirs.From)
}

func (c *Checker) describe(peer string) (*peers.History, error) {
	last, size := c.compared.Get()[peer], c.Replica.Journal.Size()
	root, err := c.Replica.Journal.RootAt(size)
	h := &peers.History{From: c.ID, Marks: map[string]consensus.Mark{}, Size: size, Root: root,
		Certificate: c.certificate.Get(), Unreported: c.unreported.Get(), Differs: last.foundHere, LacksCertificate: last.lacksTheirs}
	for _, id := range append(c.Members.Peers(), c.ID) {
		h.Marks[id] = c.Marks.Of(id)
	}
	return h, c.Replica.CheckRead(err)
}

func (c *Checker) compare(theirs *peers.History, isAnswer bool) error {
	// Once a node has caught up, it has all that its cluster has. A peer that remembers more is of another history.
	if !c.CaughtUp() {
		if err := c.Marks.CheckSeen(theirs.From, theirs.Marks[c.ID]); err != nil {
			c.Fatal(err)
			return err
		}
	}
	journal, certificate := c.match(theirs.Size, theirs.Root), c.matchNote(theirs.Certificate)
	differ := journal == differs || journal != matches && theirs.Differs
	c.record(theirs.From, func(last *comparison) {
		if differ && !last.differs {
			c.Log.Error("a peer's journal differs from this node's, so Raft will not talk to it", "peer", theirs.From)
		}
		last.earlierRelease = false
		last.differs, last.foundHere, last.lacksTheirs = differ, journal == differs, certificate != matches
		if isAnswer {
			last.certified, last.uncertified = differ && theirs.LacksCertificate, differ && !theirs.LacksCertificate
		}
	})
	if !differ {
		for _, id := range c.Members.Peers() {
			c.Marks.Saw(id, theirs.Marks[id])
		}
	}
	if certificate == matches {
		c.Certified(theirs.Certificate)
	}
	if certificate != beyond || c.Leading() { // any other node is often just behind
		c.examine(theirs.Certificate, certificate)
	}
	// The peer's word is not enough: its own journal may be the damaged one.
	c.examine(theirs.Unreported, c.matchNote(theirs.Unreported))
	return nil
}

func (c *Checker) record(peer string, change func(*comparison)) {
	c.compared.Update(func(all *map[string]comparison) bool {
		before, found := (*all)[peer]
		after := before
		if change(&after); found && after == before {
			return false
		}
		next := map[string]comparison{}
		maps.Copy(next, *all)
		next[peer], *all = after, next
		return true
	})
}

// holdsEvidence reports whether a majority once certified this node's side of a difference.
func (c *Checker) holdsEvidence() bool {
	return len(c.peersWhere(func(last comparison) bool { return last.certified })) > 0
}

// Diverged is told that a majority has signed another journal than this node's. It stops the
// node, unless its own history was certified too: the node then has the proof of a fork.
func (c *Checker) Diverged(err error) {
	if !c.holdsEvidence() {
		var calls sync.WaitGroup
		for _, peer := range c.Members.Peers() {
			calls.Go(func() { _, _ = c.exchange(context.Background(), peer) })
		}
		calls.Wait()
	}
	if !c.holdsEvidence() {
		c.Fatal(err)
	}
}
