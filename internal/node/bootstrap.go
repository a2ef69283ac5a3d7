package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

// bootstrap founds the cluster if the marker says that this node has never run.
// The marker goes before Raft starts, so a node that has lost its data cannot
// come back and vote as if it had promised nothing.
func (n *Node) bootstrap() error {
	marker := n.config.BootstrapMarker
	if _, err := os.Stat(marker); errors.Is(err, os.ErrNotExist) {
		if n.store.Used() {
			return nil
		}
		return fmt.Errorf("%w: %s has no Raft log, and the node has run before; it has forgotten its votes, so it cannot rejoin under this id",
			ErrWiped, n.config.DataDir)
	} else if err != nil {
		return err
	}
	var members raft.Configuration
	for _, m := range n.config.Members {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Peer)})
	}
	if err := n.store.Bootstrap(members); err != nil {
		return err
	}
	if err := errors.Join(syncDir(n.config.DataDir), syncDir(filepath.Dir(n.config.DataDir))); err != nil {
		return err
	}
	if err := os.Remove(marker); err != nil {
		return err
	}
	return syncDir(filepath.Dir(marker))
}

// ErrWiped reports a node that has lost its data.
var ErrWiped = errors.New("the node's data is gone")
