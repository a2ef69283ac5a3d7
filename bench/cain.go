package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/load"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/ports"
)

// A testbed is a folder with ports and certificates for a CAIN or etcd cluster.
type testbed struct {
	servers
	dir     string
	nodes   []clusterdir.Node
	profile *client.Profile
	release func()
}

func (b *bench) newTestbed(size int) (s *testbed, err error) {
	s = &testbed{}
	port, release, err := ports.Reserve(2 * size)
	if err != nil {
		return nil, err
	}
	s.release = release
	for i := range size {
		s.nodes = append(s.nodes, clusterdir.Node{ID: fmt.Sprint("n", i+1), API: ports.Address(port + 2*i), Peer: ports.Address(port + 2*i + 1)})
	}
	if s.dir, err = os.MkdirTemp(b.out, "data-"); err != nil {
		return nil, err
	}
	s.profile, err = clusterdir.Init(s.dir, s.nodes, clusterdir.Options{TLS: true})
	return s, err
}

func (s *testbed) close() {
	s.kill()
	s.release()
	os.RemoveAll(s.dir)
}

// A cain is a cluster with one mission.
type cain struct {
	*testbed
	*load.Fleet
}

// withCAIN runs measure on a new cluster, whose nodes get the flags.
func (b *bench) withCAIN(ctx context.Context, size int, measure func(cain) error, flags ...string) error {
	s, err := b.newTestbed(size)
	if err != nil {
		return err
	}
	defer s.close()
	for _, node := range s.nodes {
		s.servers = append(s.servers, &server{log: filepath.Join(b.out, "cain-"+node.ID+".log"),
			args: append([]string{b.program("cainnode"), "run", "--config", clusterdir.NodeConfigPath(s.dir, node.ID)}, flags...)})
	}
	if err := s.start(); err != nil {
		return err
	}
	if err := retry(ctx, func() error { return clusterdir.SetUpDev(ctx, s.profile) }); err != nil {
		return err
	}
	f := &load.Fleet{Tenant: s.profile.Tenant, AgentName: "agent", PrincipalName: "alice"}
	var agent contract.Signer
	for name, signer := range map[string]*contract.Signer{"agent": &agent, "alice": &f.Approver, "authority": &f.Authority, "planner": &f.Planner} {
		if *signer, err = s.profile.Signer(name, nil); err != nil {
			return err
		}
	}
	if f.Agent, err = client.New(s.profile.Config(agent)); err != nil {
		return err
	}
	defer f.Agent.Close()
	if f.Principal, err = client.New(s.profile.Config(f.Approver)); err != nil {
		return err
	}
	defer f.Principal.Close()
	if err := f.Install(ctx, 1); err != nil {
		return err
	}
	return measure(cain{s, f})
}

func (c cain) leader(ctx context.Context) (int, api.NodeStatus, error) {
	for i, s := range c.Principal.Status(ctx) {
		if s.Status.Role == "leader" {
			return i, s.Status, nil
		}
	}
	return 0, api.NodeStatus{}, errors.New("CAIN has no leader")
}

func (c cain) data(node int, name string) string {
	return filepath.Join(c.dir, c.nodes[node].ID, "data", name)
}
