package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/watch"
	"github.com/cain42/cain/quorum"
)

const (
	reportInterval = 100 * time.Millisecond
	reportLifeMS   = 60_000
	// forkRules is the first rules version that can record a fork.
	forkRules = 2
)

// open returns a note's checkpoint, if a majority of the current roster signed it.
func (c *Checker) open(note string) (quorum.Checkpoint, bool) {
	checkpoint, err := quorum.OpenCheckpoint(note, cmp.Or(c.Replica.Progress().Get().Trust, c.Trust).Current())
	return checkpoint, err == nil
}

func (c *Checker) known(other quorum.Checkpoint) (known bool) {
	_ = c.Replica.View(func(state *fsm.State) { known = state.KnowsFork(other) })
	return known
}

// examine follows up a peer's certificate.
func (c *Checker) examine(note string, m match) {
	switch {
	case m == beyond:
		c.ahead.Set(note)
	case m == differs && c.isNews(note):
		if _, certified := c.open(note); certified {
			c.keep(note)
		}
	}
}

// isUnreported reports whether a saved certificate is unknown to the state. One that was saved while
// the node replayed its log may be of a fork that is cleared.
func (c *Checker) isUnreported(note string) bool { return note != "" && !c.known(c.claim(note)) }

// isNews reports whether a certificate of another history would stop anything that is not stopped yet.
func (c *Checker) isNews(note string) bool {
	return c.isUnreported(note) && !c.isUnreported(c.unreported.Get())
}

// keep saves a certificate of another history, unless the state knows it or one is saved already.
// From then on, the node admits nothing as leader.
func (c *Checker) keep(note string) {
	saved := c.unreported.Get()
	if c.isUnreported(saved) || !c.isUnreported(note) {
		return
	}
	kept, err := c.unreported.replace(note, func(present string) bool { return present == saved || present == "" })
	if kept {
		c.must(errors.Join(err, c.unreported.file.Sync()))
		c.Log.Error("the cluster has certified two histories; see 'cainctl cluster fork'", "other", note, "own", c.certificate.Get())
	}
}

// Unreported returns the certificate of another history that the journal has no record of yet, or "".
func (c *Checker) Unreported() string { return c.unreported.Get() }

// Refusal refuses a command that would start work while a fork is unreported, as the state will once it is.
func (c *Checker) Refusal(command *fsm.Command) *api.Reply {
	if !command.StartsWork() || !c.isUnreported(c.unreported.Get()) {
		return nil
	}
	return new(api.Refusal(api.CodeForkDetected, nil))
}

func (c *Checker) reportRegularly(ctx context.Context) {
	for c.awaitCertificate(ctx); watch.Sleep(ctx, reportInterval); c.awaitCertificate(ctx) {
		c.forgetSettled()
		if err := c.followUp(ctx); err != nil {
			c.Log.Debug("could not check a certificate, and will try again", "error", err)
		}
	}
}

// awaitCertificate waits while there is none to follow up.
func (c *Checker) awaitCertificate(ctx context.Context) {
	ahead, shown := c.ahead.Watch()
	unreported, saved := c.unreported.Watch()
	if ahead != "" || unreported != "" {
		return
	}
	select {
	case <-shown:
	case <-saved:
	case <-ctx.Done():
	}
}

// followUp checks a certificate that was beyond the journal and, on the leader, reports one that is saved.
func (c *Checker) followUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ahead := c.ahead.Get()
	c.ahead.Set("") // after an error, the peer shows it again
	if c.isNews(ahead) {
		if _, _, err := c.conflicts(ctx, ahead); err != nil {
			return err
		}
	}
	if note := c.unreported.Get(); note != "" && c.Leading() {
		_, err := c.Judge(ctx, note)
		return err
	}
	return nil
}

// forgetSettled drops the unreported certificate once the state knows it, or once the roster has
// changed so much that it could not be reported.
func (c *Checker) forgetSettled() {
	note := c.unreported.Get()
	if note == "" || !c.CaughtUp() {
		return
	}
	if other, certified := c.open(note); !certified || c.known(other) || c.match(other.Size, other.Root) == matches {
		if !certified {
			c.Log.Warn("the nodes that certified another history are no longer a majority, so that fork stops nothing any more", "other", note)
		}
		_, err := c.unreported.replace("", func(present string) bool { return present == note })
		c.must(err)
	}
}

// Has reports whether a note claims nothing that this node's journal lacks.
func (c *Checker) Has(note string) bool { return c.matchNote(note) == matches }

// Check asks the leader to Judge a client's checkpoint.
func (c *Checker) Check(ctx context.Context, note, leader string) (*quorum.Fork, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch {
	case leader == c.ID:
		return c.Judge(ctx, note)
	case c.compared.Get()[leader].earlierRelease:
		return nil, nil
	}
	return peers.JudgeCheckpoint.Call(ctx, c.Peers, leader, note)
}

// Judge runs on the leader. If a note is a certificate of another history, admissions stop, unless an
// admin has cleared that fork, and it returns the proof if it can. An error means that it could not tell.
func (c *Checker) Judge(ctx context.Context, note string) (*quorum.Fork, error) {
	if c.Has(note) {
		return nil, nil
	}
	if !c.Leading() {
		return nil, consensus.ErrNotLeader
	}
	other, conflict, err := c.conflicts(ctx, note)
	if !conflict {
		return nil, err
	}
	c.reporting.Lock()
	defer c.reporting.Unlock()
	fork, err := c.prove(ctx, note, other)
	if err == nil && !c.known(other) && c.Replica.Progress().Get().Rules >= forkRules {
		err = c.report(ctx, fork)
		c.forgetSettled()
	}
	if err != nil {
		c.Log.Debug("could not report a fork, and will try again", "error", err)
	}
	return fork, nil
}

// conflicts reports whether a note is a certificate of another history, and keeps it if so.
func (c *Checker) conflicts(ctx context.Context, note string) (other quorum.Checkpoint, conflict bool, err error) {
	other, certified := c.open(note)
	if !certified {
		return other, false, nil
	}
	m := c.match(other.Size, other.Root)
	if m == beyond {
		// All that was certified before this call is in the journal after it.
		if err := c.Sync(ctx); err != nil {
			return other, false, err
		}
		m = c.match(other.Size, other.Root)
	}
	if conflict = m == differs || m == beyond; conflict {
		c.keep(note)
	}
	return other, conflict, nil
}

func (c *Checker) prove(ctx context.Context, note string, other quorum.Checkpoint) (*quorum.Fork, error) {
	own, err := c.Certify(ctx, c.Replica.Progress().Get().Size)
	if err != nil {
		return nil, err
	}
	fork := &quorum.Fork{Other: note, Own: own.Note}
	if own.Size < other.Size {
		return fork, nil
	}
	root, rootErr := c.Replica.Journal.RootAt(other.Size)
	proof, err := c.Replica.Journal.ProveTree(other.Size, own.Size)
	if err := errors.Join(rootErr, err); err != nil {
		return nil, c.Replica.CheckRead(err)
	}
	fork.Root = base64.StdEncoding.EncodeToString(root[:])
	for _, hash := range proof {
		fork.Proof = append(fork.Proof, base64.StdEncoding.EncodeToString(hash[:]))
	}
	return fork, nil
}

func (c *Checker) report(ctx context.Context, fork *quorum.Fork) error {
	signed, err := contract.Sign(c.Signer, contract.DomainCommand, api.Command{Cluster: c.Trust.Cluster(), Op: api.OpForkReport,
		Args: cj1.MustMarshal(api.ForkReportArgs{Fork: *fork}), Nonce: rand.Text(), ExpiresAt: c.Now() + reportLifeMS})
	if err != nil {
		return err
	}
	if reply := c.Submit(ctx, []api.Request{{Command: signed}})[0]; reply.Code != api.CodeOK {
		return errors.New(reply.Message)
	}
	return nil
}
