// Package cosign gathers a majority's signatures on a node's checkpoints.
//
// The node that wants a certificate asks each peer for its own checkpoint at
// the same size. A peer signs only what its own journal says, so a certificate
// shows that a majority derived the same records. The exchange also finds a
// node whose journal is not the majority's.
package cosign

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/quorum"
)

const (
	// askTimeout bounds the wait for one peer, which may be far behind.
	askTimeout    = 2 * time.Second
	retryInterval = 25 * time.Millisecond
	// spareDelay delays requests to a peer whose signature the last certificate did not
	// need. It then signs one round in several, and takes over that soon if another fails.
	spareDelay = 25 * time.Millisecond
	// roundTimeout is how long a round may last before one for a later
	// checkpoint, if there is any, replaces it.
	roundTimeout = time.Second
)

// A Head is a node's journal at an entry boundary, and the roster in force there.
type Head struct {
	quorum.Checkpoint
	Roster quorum.Roster
}

// A Certificate is a Head that a majority signed.
type Certificate struct {
	Head
	Note       string
	signatures map[string][]byte
}

// Config is what a Cosigner needs of its node.
type Config struct {
	ID     string
	Signer contract.Signer
	// Head returns the node's latest head.
	Head func() Head
	// HeadAt waits until the node has applied size records, and returns its
	// checkpoint at that size with its latest roster.
	HeadAt func(ctx context.Context, size int64) (Head, error)
	// Ask delivers a request to a peer's Answer.
	Ask func(ctx context.Context, peer string, request Request) (Response, error)
	// Certified is given each new certificate, before any caller is.
	Certified func(note string)
	// Spares is told which voters each new certificate did not need.
	Spares func(ids []string)
	// Diverged is told that the majority has another journal.
	Diverged func(error)
	// Fatal stops the node.
	Fatal func(error)
}

// A Cosigner both gathers certificates and signs for its peers.
type Cosigner struct {
	Config
	wanted    watch.Value[demand]
	round     watch.Value[*round]
	certified watch.Value[*Certificate]
}

// A demand is the size that callers wait for, and until when.
type demand struct {
	size  int64
	until time.Time
}

// A round collects signatures on one checkpoint. There is one at a time, so
// that all peers sign the same size.
type round struct {
	head Head
	ctx  context.Context // ends with the round
	end  context.CancelFunc

	mu         sync.Mutex
	signatures map[[32]byte]map[string][]byte // by root, then node
}

// New returns a Cosigner, which gathers certificates while Run runs.
func New(config Config) *Cosigner { return &Cosigner{Config: config} }

// Certify returns a certificate for at least size records, which this node
// must have applied.
func (c *Cosigner) Certify(ctx context.Context, size int64) (*Certificate, error) {
	c.Want(size)
	return c.certified.Await(ctx, func(latest *Certificate) bool { return latest.covers(size) })
}

// Want starts on a certificate for size records, without waiting for it.
func (c *Cosigner) Want(size int64) {
	c.wanted.Update(func(d *demand) bool {
		*d = demand{max(d.size, size), time.Now().Add(demandTimeout)}
		return true
	})
}

// demandTimeout is how long peers are asked after the last caller came.
const demandTimeout = time.Minute

func (c *Certificate) covers(size int64) bool { return size == 0 || c != nil && c.Size >= size }

// Run gathers the certificates that are wanted, until ctx ends.
func (c *Cosigner) Run(ctx context.Context) {
	var askers sync.WaitGroup
	defer askers.Wait()
	asked := map[string]bool{c.ID: true}
	unmet := func(d demand) bool { return !c.certified.Get().covers(d.size) && time.Now().Before(d.until) }
	for ctx.Err() == nil {
		if _, err := c.wanted.Await(ctx, unmet); err != nil {
			return
		}
		head := c.Head()
		for _, node := range head.Roster.Nodes {
			if !asked[node.ID] {
				asked[node.ID] = true
				askers.Go(func() { c.keepAsking(ctx, node.ID) })
			}
		}
		c.runRound(ctx, head)
	}
}

func (c *Cosigner) runRound(ctx context.Context, head Head) {
	r := &round{head: head, signatures: map[[32]byte]map[string][]byte{}}
	r.ctx, r.end = context.WithTimeout(ctx, roundTimeout)
	defer r.end()
	c.round.Set(r)
	if own, err := r.head.Sign(c.Signer); err != nil {
		c.Fatal(fmt.Errorf("sign a checkpoint: %w", err))
	} else {
		c.count(r, c.ID, Response{r.head.Root, own})
	}
	<-r.ctx.Done()
}

// keepAsking asks one peer in each round, skipping those that pass while it is
// busy. A peer is asked even when the others have made the majority, since that
// is how it learns if its journal differs.
func (c *Cosigner) keepAsking(ctx context.Context, peer string) {
	var last *round
	for {
		r, err := c.round.Await(ctx, func(r *round) bool { return r != last })
		if err != nil || ctx.Err() != nil {
			return
		}
		if latest := c.certified.Get(); latest != nil && latest.signatures[peer] == nil {
			time.Sleep(spareDelay)
			r = c.round.Get()
		}
		if _, votes := r.head.Roster.Node(peer); !votes {
			last = r
			continue
		}
		response, err := c.ask(ctx, peer, Request{Size: r.head.Size})
		if err != nil {
			time.Sleep(retryInterval)
			if r.ctx.Err() != nil {
				last = r
			}
			continue
		}
		last = r
		c.count(r, peer, response)
		if response.Root != r.head.Root {
			c.reportDivergence(ctx, r, peer)
		}
	}
}

func (c *Cosigner) ask(ctx context.Context, peer string, request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return c.Ask(ctx, peer, request)
}

// reportDivergence shows a peer that disagreed what the majority signed.
func (c *Cosigner) reportDivergence(ctx context.Context, r *round, peer string) {
	<-r.ctx.Done()
	if certificate := c.certified.Get(); certificate.covers(r.head.Size) {
		// If this is lost, the next round finds the same disagreement.
		_, _ = c.ask(ctx, peer, Request{certificate.Size, &Majority{certificate.Root, certificate.signatures}})
	}
}

// count adds a node's signature to a round, and ends the round at a majority.
func (c *Cosigner) count(r *round, id string, response Response) {
	theirs := r.head.Checkpoint
	theirs.Root = response.Root
	if c.certified.Get().covers(theirs.Size) {
		r.end() // a late answer to an earlier round may have done this one's work
		return
	}
	if node, ok := r.head.Roster.Node(id); !ok || id != c.ID && !theirs.SignedBy(node.Key, response.Signature) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.signatures[theirs.Root] == nil {
		r.signatures[theirs.Root] = map[string][]byte{}
	}
	signatures := r.signatures[theirs.Root]
	signatures[id] = response.Signature
	if len(signatures) < r.head.Roster.Majority() {
		return
	}
	defer r.end()
	if theirs.Root != r.head.Root {
		c.Diverged(diverged(r.head.Checkpoint, theirs.Root))
		return
	}
	note, err := theirs.Note(r.head.Roster, signatures)
	if err != nil {
		c.Fatal(fmt.Errorf("write a certificate: %w", err))
		return
	}
	c.Certified(note)
	var spares []string
	for _, node := range r.head.Roster.Nodes {
		if signatures[node.ID] == nil {
			spares = append(spares, node.ID)
		}
	}
	c.Spares(spares)
	c.certified.Update(func(latest **Certificate) bool {
		if (*latest).covers(theirs.Size) {
			return false
		}
		*latest = &Certificate{r.head, note, maps.Clone(signatures)}
		return true
	})
}
