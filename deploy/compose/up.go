package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/clusterdir"
)

const (
	// defaultPort is docker-compose.yml's, and does not overlap the ports of 'cainnode dev'.
	defaultPort = 7411
	healthWait  = 90 * time.Second
)

// up does only the steps that remain, so it also finishes an interrupted run. Zero
// for nodes or port keeps the cluster's own.
func (p *project) up(ctx context.Context, nodes, port int) error {
	if err := p.loadTopology(); err != nil {
		return err
	}
	if p.topology == (topology{}) {
		if err := p.create(topology{p.name, cmp.Or(nodes, 3), cmp.Or(port, defaultPort)}); err != nil {
			return err
		}
	} else if s := p.topology; cmp.Or(nodes, s.Nodes) != s.Nodes || cmp.Or(port, s.FirstPort) != s.FirstPort {
		return fmt.Errorf("the cluster was made with NODES=%d FIRST_PORT=%d; 'make destroy' deletes it, and PROJECT names another", s.Nodes, s.FirstPort)
	}
	for _, step := range []func() error{p.initialise, p.fillVolumes, p.start} {
		if err := step(); err != nil {
			return err
		}
	}
	profile, err := client.LoadProfile(p.dir)
	if err != nil {
		return err
	}
	if err := clusterdir.SetUpDev(ctx, profile); err != nil {
		return err
	}
	path, err := syntax.Quote(clusterdir.ProfilePath(p.dir), syntax.LangBash)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "warning: whoever can read %s holds every role, so keep agents out of it.\n", p.dir)
	fmt.Printf("%d nodes are healthy. To use them:\n\n  export CAIN_PROFILE=%s\n  bin/cainctl status\n", p.topology.Nodes, path)
	return nil
}

// create claims the folder for a new cluster.
func (p *project) create(s topology) error {
	if s.Nodes != 3 && s.Nodes != 5 {
		return errors.New("NODES must be 3 or 5")
	}
	if last := 65536 - s.Nodes; s.FirstPort < 1 || s.FirstPort > last {
		return fmt.Errorf("FIRST_PORT must be between 1 and %d", last)
	}
	volumes, err := p.volumes()
	if err != nil {
		return err
	}
	if len(volumes) > 0 {
		return fmt.Errorf("the project %s has volumes, but their profile is not in %s; set CLUSTER_DIR, or delete them with 'make destroy'", p.name, p.dir)
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	p.topology = s
	return os.WriteFile(filepath.Join(p.dir, topologyFile), text, 0o644)
}

func (p *project) initialise() error {
	if clusterdir.Exists(p.dir) {
		return nil
	}
	args := []string{"cluster", "init", "--dir", p.dir}
	for i, id := range p.topology.ids() {
		args = append(args, "--node", id+"="+id+":7400", "--endpoint", fmt.Sprintf("https://127.0.0.1:%d", p.topology.FirstPort+i))
	}
	if out, err := exec.Command("bin/cainctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("cainctl cluster init: %w: %s", err, out)
	}
	return nil
}

// fillVolumes moves in the node folders that are still here, before any node has run.
func (p *project) fillVolumes() error {
	volumes, err := p.volumes()
	if err != nil {
		return err
	}
	var waiting []string
	for _, id := range p.topology.ids() {
		if _, err := os.Stat(clusterdir.NodeConfigPath(p.dir, id)); err == nil {
			waiting = append(waiting, id)
		} else if !slices.Contains(volumes, p.name+"_"+id) {
			return fmt.Errorf("the volume of %s is gone, and its key with it; 'make destroy' deletes the rest of the cluster", id)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	if err := p.compose(append([]string{"up", "--no-start"}, waiting...)...); err != nil {
		return err
	}
	for _, id := range waiting {
		if err := p.moveToVolume(id); err != nil {
			return err
		}
	}
	return nil
}

// start returns once every node passes its health check.
func (p *project) start() error {
	if err := p.compose(append([]string{"up", "--detach"}, p.topology.ids()...)...); err != nil {
		return err
	}
	for deadline := time.Now().Add(healthWait); ; time.Sleep(250 * time.Millisecond) {
		healthy, err := p.containers("status=running", "health=healthy")
		if err != nil || len(healthy) == p.topology.Nodes {
			return err
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("only %d of %d nodes are healthy after %v; their logs are above", len(healthy), p.topology.Nodes, healthWait),
				p.compose(append([]string{"logs", "--tail", "20"}, p.topology.ids()...)...))
		}
	}
}
