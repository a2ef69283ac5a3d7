// Package certificate checks that a majority of a cluster's nodes have certified a
// record: the chain of rosters, signed checkpoints and inclusion proofs.
package certificate

import (
	"slices"

	"github.com/cain42/cain/verify/internal/failure"
	"github.com/cain42/cain/verify/internal/wire"
)

type node struct {
	ID  string   `json:"id"`
	Key wire.Key `json:"key"`
}

type roster struct {
	Admins     []wire.Key `json:"admins"`
	Cluster    string     `json:"cluster"`
	Nodes      []node     `json:"nodes"`
	PrevDigest string     `json:"prev_digest"`
	Seq        int64      `json:"seq"`

	digest string
	signer wire.Key
}

// A Chain is a cluster's rosters, from the first.
type Chain struct {
	rosters []*roster
	// known are the rosters that came with the trust file. No list may contradict them.
	known []*roster
}

// Trust starts a chain at a trust file: the first roster, or {"rosters": [...]} with its known successors.
func Trust(text []byte) (*Chain, error) {
	var list struct {
		Rosters []wire.Signed `json:"rosters"`
	}
	// Strictly, since an export's header lists rosters too, and must not vouch for itself.
	if wire.Decode("the rosters", text, &list) != nil || len(list.Rosters) == 0 {
		return trustFirst(text)
	}
	c, err := trustFirst(wire.Encode(list.Rosters[0]))
	if err == nil {
		err = c.Extend(list.Rosters)
	}
	if err != nil {
		return nil, err
	}
	return &Chain{rosters: c.rosters[:1:1], known: c.rosters}, nil
}

func trustFirst(text []byte) (*Chain, error) {
	var signed wire.Signed
	if err := wire.Decode("the roster", text, &signed); err != nil {
		return nil, err
	}
	first, err := openRoster(signed)
	switch {
	case err != nil:
		return nil, err
	case first.Seq != 1 || first.PrevDigest != "":
		return nil, failure.Roster.Errorf("roster %d is not a cluster's first", first.Seq)
	case !slices.Contains(first.Admins, first.signer):
		return nil, failure.Roster.Errorf("the roster is not signed by one of its admins")
	}
	return &Chain{rosters: []*roster{first}}, nil
}

// openRoster takes any spacing and order of keys, since rosters are also sent outside records.
func openRoster(signed wire.Signed) (*roster, error) {
	r := &roster{signer: signed.Key}
	if err := wire.Decode("the roster's body", signed.Body, r); err != nil {
		return nil, err
	}
	signed.Body = wire.Encode(signed.Body)
	if err := signed.Open("the roster", "CAIN42/ROSTER/v1", r); err != nil {
		return nil, err
	}
	r.digest = signed.Digest()
	if len(r.Nodes) == 0 || slices.ContainsFunc(r.Admins, func(k wire.Key) bool { return !k.Valid() }) {
		return nil, failure.Roster.Errorf("roster %d has no nodes, or an admin with a weak key", r.Seq)
	}
	ids, keys := map[string]bool{}, map[wire.Key]bool{}
	for _, n := range r.Nodes {
		if ids[n.ID] || keys[n.Key] || !wire.IsName(n.ID) || !n.Key.Valid() {
			return nil, failure.Roster.Errorf("node %q of roster %d has a repeated or invalid id or key", n.ID, r.Seq)
		}
		ids[n.ID], keys[n.Key] = true, true
	}
	if !wire.IsName(r.Cluster) {
		return nil, failure.Roster.Errorf("the cluster %q is not a name", r.Cluster)
	}
	return r, nil
}

// Extend adds the successors in a list that starts with the trusted roster.
func (c *Chain) Extend(list []wire.Signed) error {
	if len(list) == 0 {
		return failure.Roster.Errorf("the list of rosters is empty")
	}
	for i, signed := range list {
		next, err := openRoster(signed)
		if err != nil {
			return failure.Roster.Errorf("roster %d: %v", i+1, err)
		}
		last := c.rosters[len(c.rosters)-1]
		switch {
		case i == 0 && (next.digest != last.digest || !slices.Contains(last.Admins, next.signer)):
			return failure.Roster.Errorf("the first roster, of cluster %q, is not the trust file's, of %q", next.Cluster, last.Cluster)
		case i == 0:
			continue
		case i < len(c.known) && next.digest != c.known[i].digest:
			return failure.Roster.Errorf("roster %d is not the one that is already known; a removed admin may have signed it", i+1)
		case next.Cluster != last.Cluster || next.Seq != last.Seq+1 || next.PrevDigest != last.digest:
			return failure.Roster.Errorf("roster %d does not follow roster %d", next.Seq, last.Seq)
		case !slices.Contains(last.Admins, next.signer):
			return failure.Roster.Errorf("roster %d is not signed by an admin of its predecessor", next.Seq)
		case missing(last.Nodes, next.Nodes)+missing(next.Nodes, last.Nodes) > 1:
			return failure.Roster.Errorf("roster %d changes more than one node", next.Seq)
		}
		c.rosters = append(c.rosters, next)
	}
	return nil
}

func missing(nodes, from []node) (count int) {
	for _, n := range nodes {
		if !slices.Contains(from, n) {
			count++
		}
	}
	return count
}

// Cluster returns the cluster's id.
func (c *Chain) Cluster() string { return c.rosters[0].Cluster }

// Latest returns the seq of the last roster.
func (c *Chain) Latest() int64 { return int64(len(c.rosters)) }

// HasAdmin reports whether roster seq has this admin, or with 0 whether any has.
func (c *Chain) HasAdmin(key wire.Key, seq int64) bool {
	return slices.ContainsFunc(c.rosters, func(r *roster) bool { return (seq == 0 || r.Seq == seq) && slices.Contains(r.Admins, key) })
}

// Origin returns the digest of the first roster.
func (c *Chain) Origin() string { return c.rosters[0].digest }

// Agrees reports whether one of the chains begins with the other.
func (c *Chain) Agrees(other *Chain) bool {
	last := min(c.Latest(), other.Latest()) - 1
	return c.rosters[last].digest == other.rosters[last].digest
}
