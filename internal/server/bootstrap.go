package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/util/durable"
)

// firstStart reports whether the marker file may say that this node has never run.
func (c *Config) firstStart() bool {
	_, err := os.Stat(c.BootstrapMarker)
	return !errors.Is(err, os.ErrNotExist)
}

// bootstrap creates the cluster, or prepares to join it, if the marker file says
// that this node has never run. The marker is deleted before Raft starts, so a
// node that later loses its data cannot come back and vote a second time.
func bootstrap(c *Config, storage *consensus.Storage, members *membership.Directory) error {
	marker := c.BootstrapMarker
	if _, err := os.Stat(marker); errors.Is(err, os.ErrNotExist) {
		if storage.Used() {
			return nil
		}
		return fmt.Errorf("%w: %s has no Raft log, and the node has run before; it has forgotten its votes, so it cannot rejoin under this id: use 'cainctl cluster remove', and add a node with a new id",
			consensus.ErrWiped, c.DataDir)
	} else if err != nil {
		return err
	}
	if err := beginLog(c, storage, members); err != nil {
		return err
	}
	if err := errors.Join(durable.SyncDir(c.DataDir), durable.SyncDir(filepath.Dir(c.DataDir))); err != nil {
		return err
	}
	if err := os.Remove(marker); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(marker))
}

// beginLog gives a founder the first entry. A later node waits for the leader to send it the log.
func beginLog(c *Config, storage *consensus.Storage, members *membership.Directory) error {
	if storage.Used() {
		return nil
	}
	if !c.IsFounder() {
		return storage.MarkUsed()
	}
	var servers []consensus.Server
	for _, node := range c.Trust.Current().Nodes {
		servers = append(servers, consensus.Server{ID: node.ID, Address: members.Address(node.ID), Voter: true})
	}
	return storage.Bootstrap(servers)
}
