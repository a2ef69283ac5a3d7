package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cain42/cain/internal/consensus"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/util/durable"
)

// firstStart reports whether the marker file may say that this node has never run.
func (c *Config) firstStart() bool {
	_, err := os.Stat(c.BootstrapMarker)
	return !errors.Is(err, os.ErrNotExist)
}

// checkDataDir refuses a folder that has neither a node's data nor the marker,
// before anything is created in what may be the wrong place.
func (c *Config) checkDataDir() error {
	entries, err := os.ReadDir(c.DataDir)
	switch {
	case errors.Is(err, os.ErrNotExist):
		if !c.firstStart() {
			return missingData(c, "does not exist")
		}
	case err != nil:
		return fmt.Errorf("data_dir: %w", err)
	case c.firstStart():
	case len(entries) == 0:
		return missingData(c, "is empty")
	case !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return isNodeData(e.Name()) }):
		return missingData(c, "has no Raft log")
	}
	return nil
}

func isNodeData(name string) bool { return name == "raft" || name == "snapshots" || name == "journal" }

// missingData lists the causes, since a new volume looks just like one that lost its data.
func missingData(c *Config, state string) error {
	marker := filepath.Base(c.BootstrapMarker)
	from, found := "the data folder that cainctl wrote for it", ""
	for _, dir := range append(slices.Clone(c.UsualDataDirs), filepath.Join(c.DataDir, "data")) {
		if dir == c.DataDir {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, marker)); err == nil {
			from = dir
		} else if _, err := os.Stat(filepath.Join(dir, "journal")); err == nil {
			found = fmt.Sprintf(" %s has a node's data.", dir)
		}
	}
	return fmt.Errorf(`%w: %s %s, and the file %q, which allows a first start, is not there.
If the path is wrong or a volume is not mounted, correct data_dir, CAIN_DATA_DIR or --data-dir.%s
If node %s has never run, move (do not copy) the file %[4]q into this folder from %[7]s.
If it has run and its data is lost, do not give it that file: it has forgotten its votes, so it cannot rejoin under this id. Use 'cainctl cluster remove', and add a node with a new id`,
		consensus.ErrWiped, c.DataDir, state, marker, found, c.ID, from)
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
		return missingData(c, "has no Raft log")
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
