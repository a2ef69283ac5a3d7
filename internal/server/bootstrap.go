package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/cain42/cain/internal/util/durable"
)

// bootstrap founds the cluster, or prepares to join it, if the marker says that this node has never run.
// The marker goes before Raft starts, so a node that has lost its data cannot
// come back and vote as if it had promised nothing.
func (n *Node) bootstrap() error {
	marker := n.config.BootstrapMarker
	if _, err := os.Stat(marker); errors.Is(err, os.ErrNotExist) {
		if n.store.Used() {
			return nil
		}
		return fmt.Errorf("%w: %s has no Raft log, and the node has run before; it has forgotten its votes, so it cannot rejoin under this id: use 'cainctl cluster remove', and add a node with a new id",
			ErrWiped, n.config.DataDir)
	} else if err != nil {
		return err
	}
	if err := n.beginLog(); err != nil {
		return err
	}
	if err := errors.Join(durable.SyncDir(n.config.DataDir), durable.SyncDir(filepath.Dir(n.config.DataDir))); err != nil {
		return err
	}
	if err := os.Remove(marker); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(marker))
}

// beginLog gives a founder the first entry. A later node gets only a term, which
// marks its store as used, and waits for the leader to send it the log.
func (n *Node) beginLog() error {
	if n.store.Used() {
		return nil
	}
	if !n.config.founder() {
		return n.store.SetUint64([]byte("CurrentTerm"), 1)
	}
	var members raft.Configuration
	for _, node := range n.config.Trust.Current().Nodes {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(node.ID), Address: raft.ServerAddress(n.peerAddress(node.ID))})
	}
	return n.store.Bootstrap(members)
}

// requireHistory refuses a node with neither a log nor a snapshot, unless it has
// come to join and has had nothing yet.
func (n *Node) requireHistory(snapshotIndex uint64) error {
	last, err := n.store.LastIndex()
	if err == nil && last == 0 && snapshotIndex == 0 && (n.config.founder() || n.members.known.Get().Seq > 0) {
		return fmt.Errorf("%w: the Raft log is empty, and the snapshot that replaced it is missing or damaged", ErrWiped)
	}
	return err
}

// ErrWiped reports a node that has lost its data.
var ErrWiped = errors.New("the node's data is gone")
