// Package quorum checks that a majority of a cluster's nodes have certified a journal record.
// It does no I/O.
//
// A Trust is the chain of admin-signed rosters that says who the nodes are. Each node signs a
// Checkpoint of its own journal. A Receipt, the USE certificate, is a record with a proof that it
// lies under a checkpoint which a majority of a roster signed.
//
//	trust, err := quorum.ParseTrust(trustJSON)
//	verifier := quorum.NewVerifier(trust)
//	checkpoint, err := verifier.VerifyCurrent(receipt)
//
// The formats are C2SP's signed-note, tlog-checkpoint and tlog-proof.
package quorum

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cain42/cain/contract"
)

const (
	// maxNodes is the number of signatures that every signed-note verifier must handle.
	maxNodes  = 16
	maxAdmins = 64
)

// A Roster names a cluster's admins and voters. It is signed under contract.DomainRoster.
type Roster struct {
	Cluster    string         `json:"cluster"`
	Seq        int64          `json:"seq"`         // from 1
	PrevDigest string         `json:"prev_digest"` // empty in the first
	Admins     []contract.Key `json:"admins"`
	Nodes      []Node         `json:"nodes"`
}

// A Node is a voter.
type Node struct {
	ID  string       `json:"id"`
	Key contract.Key `json:"key"`
}

// Majority returns how many nodes must sign a checkpoint.
func (r Roster) Majority() int { return len(r.Nodes)/2 + 1 }

// Node finds a voter by its id.
func (r Roster) Node(id string) (Node, bool) {
	i := slices.IndexFunc(r.Nodes, func(n Node) bool { return n.ID == id })
	if i < 0 {
		return Node{}, false
	}
	return r.Nodes[i], true
}

// Validate checks a roster by itself. No key may appear twice: one machine would count as two
// voters, or a node could sign rosters.
func (r Roster) Validate() error {
	switch {
	case !contract.ValidName(r.Cluster):
		return fmt.Errorf("the roster's cluster %.80q is not a valid name", r.Cluster)
	case r.Seq < 1:
		return errors.New("a roster's seq starts at 1")
	case r.Seq == 1 && r.PrevDigest != "":
		return errors.New("the first roster must have an empty prev_digest")
	case r.Seq > 1 && !contract.ValidDigest(r.PrevDigest):
		return fmt.Errorf("roster %d needs its predecessor's digest in prev_digest", r.Seq)
	case len(r.Admins) < 1 || len(r.Admins) > maxAdmins:
		return fmt.Errorf("a roster needs 1 to %d admins, not %d", maxAdmins, len(r.Admins))
	case len(r.Nodes) < 1 || len(r.Nodes) > maxNodes:
		return fmt.Errorf("a roster needs 1 to %d nodes, not %d", maxNodes, len(r.Nodes))
	}
	keys := slices.Clone(r.Admins)
	for i, node := range r.Nodes {
		if !contract.ValidName(node.ID) {
			return fmt.Errorf("the roster's node id %.80q is not a valid name", node.ID)
		}
		if slices.ContainsFunc(r.Nodes[:i], func(n Node) bool { return n.ID == node.ID }) {
			return fmt.Errorf("the roster lists node %s twice", node.ID)
		}
		keys = append(keys, node.Key)
	}
	for i, key := range keys {
		if !key.Valid() {
			return fmt.Errorf("the roster's key %.80q is not a usable Ed25519 key", key)
		}
		if slices.Contains(keys[:i], key) {
			return fmt.Errorf("the roster lists key %s twice; each admin and node needs its own", key)
		}
	}
	return nil
}

func (r Roster) clone() Roster {
	r.Admins, r.Nodes = slices.Clone(r.Admins), slices.Clone(r.Nodes)
	return r
}

// changedVoters counts the nodes in only one of two rosters, so a new key for a node counts twice.
func changedVoters(a, b Roster) int {
	changed := len(a.Nodes) + len(b.Nodes)
	for _, node := range a.Nodes {
		if slices.Contains(b.Nodes, node) {
			changed -= 2
		}
	}
	return changed
}
