package clusterdir

import (
	"fmt"
	"os"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/quorum"
)

// A NodeIdentity says who a node is, and which cluster it belongs to.
type NodeIdentity struct {
	ID     string
	Signer contract.Signer
	Trust  *quorum.Trust // trust.json
}

// LoadIdentity reads the key and the trust file that a node.yaml names.
func (c *NodeConfig) LoadIdentity() (NodeIdentity, error) {
	signer, err := keys.Load(c.Key, nil)
	if err != nil {
		return NodeIdentity{}, err
	}
	text, err := os.ReadFile(c.Trust)
	if err != nil {
		return NodeIdentity{}, err
	}
	trust, err := quorum.ParseTrust(text)
	if err != nil {
		return NodeIdentity{}, fmt.Errorf("%s: %w", c.Trust, err)
	}
	return NodeIdentity{c.ID, signer, trust}, nil
}

// IsFounder reports whether the node is in the cluster's first roster.
func (n NodeIdentity) IsFounder() bool {
	_, ok := n.Trust.Current().Node(n.ID)
	return ok
}
