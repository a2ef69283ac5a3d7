package quorum

import (
	"encoding/base64"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// A Fork holds two certified checkpoints of one cluster that cannot both be true.
//
// If Own is the smaller, the two alone do not show that. The proof is then the receipt of the
// record that reported the fork, whose index is below Other's size: the records that Other covers
// were written before it was signed, so none of them can quote it.
type Fork struct {
	// Other and Own are signed notes. Own is of the journal of the node that found the fork.
	Other string `json:"other"`
	Own   string `json:"own"`
	// Root is the root of Own's journal at Other's size, and Proof the RFC 6962 consistency proof
	// from there to Own, in base64. Both are empty if Own is the smaller.
	Root  string   `json:"root,omitzero"`
	Proof []string `json:"proof,omitempty"`
}

// Verify returns the two checkpoints, if a majority of the roster signed each and they conflict.
// reportedAt is the index of the record that reported the fork, or negative if there is none.
func (f Fork) Verify(roster Roster, reportedAt int64) (other, own Checkpoint, err error) {
	other, otherErr := OpenCheckpoint(f.Other, roster)
	own, ownErr := OpenCheckpoint(f.Own, roster)
	if err := errors.Join(otherErr, ownErr); err != nil {
		return other, own, err
	}
	if own.Size >= other.Size {
		return other, own, f.checkPrefix(other, own)
	}
	if reportedAt < 0 || reportedAt >= other.Size {
		return other, own, fmt.Errorf("the checkpoint of %d records may continue that of %d", other.Size, own.Size)
	}
	return other, own, nil
}

func (f Fork) checkPrefix(other, own Checkpoint) error {
	hashes := make([]tlog.Hash, 1+len(f.Proof))
	for i, text := range append([]string{f.Root}, f.Proof...) {
		raw, err := base64.StdEncoding.Strict().DecodeString(text)
		if err != nil || len(raw) != tlog.HashSize {
			return fmt.Errorf("%.60q is not a hash in base64", text)
		}
		hashes[i] = tlog.Hash(raw)
	}
	if err := tlog.CheckTree(hashes[1:], own.Size, own.Root, other.Size, hashes[0]); err != nil {
		return fmt.Errorf("the consistency proof is wrong: %w", err)
	}
	if hashes[0] == other.Root {
		return errors.New("the two checkpoints are of one history")
	}
	return nil
}
