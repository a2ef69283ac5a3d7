package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/quorum"
)

// ErrNotExtended is wrapped by the error of CheckExtends when a majority has
// signed a journal that is shorter than the saved one, or not proved to begin with it.
var ErrNotExtended = errors.New("today's journal does not extend the saved checkpoint")

// ErrBadCheckpoint is wrapped by the error of CheckExtends when the saved text
// is not a checkpoint that a majority of this cluster signed.
var ErrBadCheckpoint = errors.New("the saved checkpoint is not valid")

// A Checkpoint is a size and root of the journal that a majority signed.
type Checkpoint struct {
	quorum.Checkpoint
	// Roster is the seq of a roster whose majority signed.
	Roster int64
	// Note is the signed note: the text to save, and to give to CheckExtends.
	Note string
}

// Checkpoint returns the journal's latest checkpoint, verified under the
// current roster.
func (c *Client) Checkpoint(ctx context.Context) (Checkpoint, error) {
	return c.checkpointSince(ctx, 0, func(Checkpoint, [][]byte) error { return nil })
}

// CheckExtends checks that today's journal begins with all that a saved
// Checkpoint.Note covered, and returns both checkpoints. Any roster of the
// cluster may have signed the saved one.
func (c *Client) CheckExtends(ctx context.Context, savedNote string) (saved, current Checkpoint, err error) {
	trust, err := c.Rosters(ctx)
	if err != nil {
		return Checkpoint{}, Checkpoint{}, err
	}
	if saved, err = openSaved(savedNote, trust); err != nil {
		return Checkpoint{}, Checkpoint{}, fmt.Errorf("%w: %w", ErrBadCheckpoint, err)
	}
	// One node's stale note or false proof must not be mistaken for a fork, so the other nodes
	// are asked too.
	var inconsistent error
	current, err = c.checkpointSince(ctx, saved.Size, func(current Checkpoint, proof [][]byte) error {
		inconsistent = checkConsistency(saved, current, proof)
		return inconsistent
	})
	if err != nil && inconsistent != nil {
		err = inconsistent
	}
	return saved, current, err
}

func checkConsistency(saved, current Checkpoint, proof [][]byte) error {
	if current.Size < saved.Size {
		return fmt.Errorf("%w: it has %d records, and had %d", ErrNotExtended, current.Size, saved.Size)
	}
	hashes := make(tlog.TreeProof, len(proof))
	for i, hash := range proof {
		copy(hashes[i][:], hash)
	}
	if tlog.CheckTree(hashes, current.Size, current.Root, saved.Size, saved.Root) != nil {
		return fmt.Errorf("%w: its first %d records are not the saved ones", ErrNotExtended, saved.Size)
	}
	return nil
}

func (c *Client) checkpointSince(ctx context.Context, size int64, check func(Checkpoint, [][]byte) error) (Checkpoint, error) {
	var current Checkpoint
	err := c.readVerified(ctx, fmt.Sprintf("%s?since=%d", api.PathCheckpoint, size), func(ctx context.Context, reply api.Reply) (err error) {
		var view api.CheckpointView
		if err := cj1.UnmarshalLoose(reply.Result, &view); err != nil {
			return err
		}
		trust := c.currentTrust()
		if view.Roster > trust.Current().Seq {
			if trust, err = c.Rosters(ctx); err != nil {
				return fmt.Errorf("fetch roster %d: %s", view.Roster, err.Error())
			}
		}
		if view.Roster < trust.Current().Seq {
			return quorum.ErrSuperseded
		}
		if current, err = openCheckpoint(view.Note, trust.Current()); err != nil {
			return err
		}
		return check(current, view.Proof)
	})
	if err != nil {
		return Checkpoint{}, err
	}
	return current, nil
}

func (c *Client) currentTrust() *quorum.Trust {
	c.trustMu.Lock()
	defer c.trustMu.Unlock()
	return c.trust
}

// openSaved undoes the changes that an editor or email makes to a note (BOM, line endings,
// surrounding space), and finds the first roster that signed it.
func openSaved(text string, trust *quorum.Trust) (saved Checkpoint, err error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")) + "\n"
	for _, signed := range trust.Records() {
		var roster quorum.Roster
		if err := cj1.UnmarshalLoose(signed.Body, &roster); err != nil {
			return Checkpoint{}, err
		}
		if saved, err = openCheckpoint(text, roster); err == nil {
			break
		}
	}
	return saved, err
}

func openCheckpoint(text string, roster quorum.Roster) (Checkpoint, error) {
	checkpoint, err := quorum.OpenCheckpoint(text, roster)
	if err == nil && checkpoint.Size == 0 {
		err = errors.New("it is a checkpoint of an empty journal")
	}
	return Checkpoint{checkpoint, roster.Seq, text}, err
}
