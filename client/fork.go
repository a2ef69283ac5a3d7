package client

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

const forkFound = "the cluster has lost records that it had certified to this client (a fork)"

func (cmd *Command) startsWork() bool {
	return cmd.op == api.OpAdmit || cmd.op == api.OpInvoke || cmd.op == api.OpDispatch
}

// checkHistory compares a command's verified receipt with the checkpoints before it, and remembers
// its own. before is the last one when this call began. The error withholds an ALLOW.
func (c *Client) checkHistory(ctx context.Context, cmd *Command, before *seenCheckpoint, certificate Certificate) error {
	k := &c.checkpoints
	_, note, _ := strings.Cut(certificate.Receipt.Proof, "\n\n")
	last, floor := k.last.Load(), cmd.floor.Load()
	// If the client has gone on after a fork meanwhile, the receipt may be of either history.
	if last.history != before.history {
		return nil
	}
	own := last
	if note != last.note {
		own = newSeen(note, last.history)
	}
	found := false
	switch {
	case floor != nil && floor.history == last.history && certificate.Receipt.Index < floor.size:
		found = c.contradict(floor, own) // the record was written after the floor was signed, so it cannot be inside it
	case own.size == last.size && own.root != last.root:
		found = c.contradict(last, own)
	case own.size > last.size && k.advance(own):
		k.saveSoon()
	}
	if last.history.conflict.Load() == nil {
		return nil
	}
	if found {
		_ = c.reportConflict(ctx) // the next action tries again
	}
	if !cmd.startsWork() || certificate.Record.Code != api.CodeOK {
		return nil
	}
	if last = k.last.Load(); last.history.conflict.Load() != nil {
		return errorf(api.CodeForkDetected, "%s", c.conflictMessage(last))
	}
	return errorf(api.CodeForkDetected, "%s, so this action must not run; see 'cainctl cluster fork'", forkFound)
}

// contradict stops the client from allowing actions, and reports whether that is new. The stop lasts,
// because the journal soon grows past the lost checkpoint, and later receipts then show nothing.
//
// As on the nodes, only the current roster's signatures count. Otherwise a client would stop for good
// once the nodes of a lost history had been replaced, because no admin could clear that.
func (c *Client) contradict(lost, own *seenCheckpoint) bool {
	k, trust, fork := &c.checkpoints, c.currentTrust(), quorum.Fork{Other: lost.note, Own: own.note}
	if !certifiedBy(trust.Current(), lost.note) {
		// If no roster signed it, the state file was damaged.
		if k.restart(lost.history, own.note) && everCertified(trust, lost.note) {
			c.keepFork(fork, forkFound+". The nodes that signed them have been replaced since, so nothing is stopped")
		}
		return false
	}
	k.mu.Lock()
	first := k.last.Load().history == lost.history && lost.history.conflict.CompareAndSwap(nil, &own.note)
	if first {
		k.last.Store(lost)
	}
	k.mu.Unlock()
	if first {
		k.overwrite()
		c.keepFork(fork, forkFound)
	}
	return first
}

func certifiedBy(roster quorum.Roster, note string) bool {
	_, err := quorum.OpenCheckpoint(note, roster)
	return err == nil
}

func everCertified(trust *quorum.Trust, note string) bool {
	for _, record := range trust.Records() {
		var roster quorum.Roster
		if cj1.Unmarshal(record.Body, &roster) == nil && certifiedBy(roster, note) {
			return true
		}
	}
	return false
}

func (c *Client) conflictMessage(lost *seenCheckpoint) string {
	report, reset := "", "restart this client"
	if path := c.config.StateFile; path != "" {
		report, reset = fmt.Sprintf(", and have them run 'cainctl cluster fork report %s'", c.forkPath(lost.note)), "delete "+path+" and "+reset
	}
	return sanitize(fmt.Sprintf("%s, and no node has confirmed it, so this client allows no action. Tell a cluster admin%s. "+
		"Nodes of the previous release cannot record a fork: upgrade them, or repeat the lost cancellations and revocations and then %s",
		forkFound, report, reset))
}

func (c *Client) forkPath(other string) string {
	text, _, _ := strings.Cut(other, "\n\n")
	digest := sha256.Sum256([]byte(text + "\n"))
	return filepath.Join(filepath.Dir(c.config.StateFile), fmt.Sprintf("fork-%x.json", digest[:6]))
}

// keepFork saves both checkpoints, and tells the client's user.
func (c *Client) keepFork(fork quorum.Fork, message string) {
	if c.config.StateFile != "" {
		if err := replaceFile(c.forkPath(fork.Other), append(cj1.MustMarshal(fork), '\n')); err != nil {
			message += fmt.Sprintf(". The checkpoints could not be saved: %v", err)
		} else {
			message += ". Both checkpoints are in " + c.forkPath(fork.Other)
		}
	}
	if c.config.OnFork != nil {
		c.config.OnFork(fork, sanitize(message))
	}
}

// acceptFork leaves a history for the cluster's, if a node's proof about the note that was shown holds.
// From then on the cluster decides whether actions are admitted.
func (c *Client) acceptFork(ctx context.Context, from *history, shown, proof string) {
	if c.checkpoints.last.Load().history != from {
		return
	}
	if fork, err := c.openFork(ctx, shown, proof); err == nil && c.checkpoints.restart(from, fork.Own) {
		c.keepFork(fork, forkFound+". It admits no action unless a cluster admin has cleared that; see 'cainctl cluster fork'")
	}
}

// openFork checks the value of api.HeaderFork. If the cluster's checkpoint is the smaller, only the signatures can be checked.
func (c *Client) openFork(ctx context.Context, shown, proof string) (fork quorum.Fork, err error) {
	text, err := base64.StdEncoding.DecodeString(proof)
	if err != nil || json.Unmarshal(text, &fork) != nil || fork.Other != shown || shown == "" {
		return fork, errors.New("it is not about the checkpoint that was sent")
	}
	// A record at index 0 is below any size, which stands in for the report's receipt.
	if _, _, err = fork.Verify(c.currentTrust().Current(), 0); err != nil {
		if trust, fetchErr := c.Rosters(ctx); fetchErr == nil {
			_, _, err = fork.Verify(trust.Current(), 0)
		}
	}
	return fork, err
}

// refuseAfterConflict keeps a new action from being charged when its ALLOW would be withheld.
func (c *Client) refuseAfterConflict(ctx context.Context, cmd *Command) error {
	if !cmd.startsWork() || cmd.unsettled.Load() > 0 {
		return nil
	}
	if err := c.reportConflict(ctx); err != nil {
		return err
	}
	if last := c.checkpoints.last.Load(); last.history.conflict.Load() != nil {
		return errorf(api.CodeForkDetected, "%s", c.conflictMessage(last))
	}
	return nil
}
