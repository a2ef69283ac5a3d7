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
	case m == beyond && c.Leading(): // any other node may just be behind
		c.ahead.Set(note)
	case m == differs && c.unreported.Get() == "" && !c.known(c.claim(note)):
		if _, certified := c.open(note); certified {
			c.keep(note)
		}
	}
}

// keep saves a certificate of another history. From then on, the node admits nothing as leader.
func (c *Checker) keep(note string) {
	kept, err := c.unreported.replace(note, func(present string) bool { return present == "" })
	if kept {
		c.must(errors.Join(err, c.unreported.file.Sync()))
		c.Log.Error("the cluster has certified two histories; see 'cainctl cluster fork'", "other", note, "own", c.certificate.Get())
	}
}

// Unreported returns the certificate of another history that the journal has no record of yet, or "".
func (c *Checker) Unreported() string { return c.unreported.Get() }

// Refusal refuses a command that would start work while a fork is unreported, as the state will once it is.
func (c *Checker) Refusal(command *fsm.Command) *api.Reply {
	if !command.StartsWork() || c.unreported.Get() == "" {
		return nil
	}
	return new(api.Refusal(api.CodeForkDetected, nil))
}

func (c *Checker) reportRegularly(ctx context.Context) {
	for watch.Sleep(ctx, reportInterval) {
		c.forgetSettled()
		if note := cmp.Or(c.unreported.Get(), c.ahead.Get()); note != "" && c.Leading() {
			c.ahead.Set("")
			attempt, cancel := context.WithTimeout(ctx, callTimeout)
			if _, err := c.Judge(attempt, note); err != nil {
				c.Log.Debug("could not check a certificate, and will try again", "error", err)
			}
			cancel()
		}
	}
}

// forgetSettled drops the unreported certificate once the state knows it, or once the roster has
// changed so much that it could not be reported.
func (c *Checker) forgetSettled() {
	note := c.unreported.Get()
	if note == "" || !c.CaughtUp() {
		return
	}
	if other, certified := c.open(note); !certified || c.known(other) || c.match(other.Size, other.Root) == matches {
		_, err := c.unreported.replace("", func(present string) bool { return present == note })
		c.must(err)
	}
}

// Check compares a client's checkpoint with this cluster's history. If they conflict, it returns the
// proof, and admissions have stopped unless an admin has cleared that fork. leader is the leader's id.
func (c *Checker) Check(ctx context.Context, note, leader string) (fork *quorum.Fork) {
	if leader == "" || c.matchNote(note) == matches {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// After an error the client keeps its checkpoint, and shows it again.
	if leader == c.ID {
		fork, _ = c.Judge(ctx, note)
	} else {
		fork, _ = peers.JudgeCheckpoint.Call(ctx, c.Peers, leader, note)
	}
	return fork
}

// Judge runs on the leader. If a note is a certificate of another history, it reports the fork and returns its proof.
func (c *Checker) Judge(ctx context.Context, note string) (*quorum.Fork, error) {
	if !c.Leading() || c.matchNote(note) == matches {
		return nil, nil
	}
	other, certified := c.open(note)
	if !certified {
		return nil, nil
	}
	// All that was certified before this call is in the journal after it.
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	if m := c.match(other.Size, other.Root); m == matches || m == unknown {
		return nil, nil
	}
	if !c.known(other) {
		c.keep(note)
	}
	c.reporting.Lock()
	defer c.reporting.Unlock()
	fork, err := c.prove(ctx, note, other)
	if err == nil && !c.known(other) && c.Replica.Progress().Get().Rules >= forkRules {
		err = c.report(ctx, fork)
		c.forgetSettled()
	}
	return fork, err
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
