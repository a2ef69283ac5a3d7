package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	osexec "os/exec"
	"path/filepath"

	"github.com/cain42/cain/internal/cli/app"
)

var nodeIDs = []string{"n1", "n2", "n3"}

// findNode looks for cainnode beside cainctl, and then on PATH.
func findNode(cainctl string) (string, error) {
	for _, candidate := range []string{filepath.Join(filepath.Dir(cainctl), "cainnode"), "cainnode"} {
		if path, err := osexec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", app.Failf("cannot find cainnode beside cainctl or on PATH").
		WithHint("build both with 'go install ./cmd/...' in a clone, or run 'make demo' there")
}

// freePorts returns the first of count free loopback ports in a row. They are
// below the ephemeral port range that systems use for outgoing connections.
func freePorts(count int) (int, error) {
	for range 100 {
		if first := 10000 + rand.IntN(10000); allFree(first, count) {
			return first, nil
		}
	}
	return 0, errors.New("cannot find free ports on 127.0.0.1")
}

func allFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}

func (s *tour) startNodes() {
	port, err := freePorts(2 * len(nodeIDs))
	s.check(err)
	args := []string{"cluster", "init", "--dir", "../cluster", "--tenant", "demo"}
	for i, id := range nodeIDs {
		args = append(args, "--node", fmt.Sprintf("%s=127.0.0.1:%d", id, port+2*i))
	}
	s.run(0, "", args...)
	for _, id := range nodeIDs {
		config := "../cluster/" + id + "/node.yaml"
		s.typed("cainnode run --config " + config + " &")
		s.nodes[id] = s.spawn(s.cainnode, "run", "--config", config)
	}
	s.typed("export CAIN_PROFILE=../cluster/profile.json")
	s.awaitLeader()
}

// awaitLeader returns the leader's id once every running node is ready.
func (s *tour) awaitLeader() (leader string) {
	s.await("the nodes to elect a leader", func() bool {
		for id, node := range s.nodes {
			if node.ended() {
				s.failf("node %s stopped:\n%s", id, &node.output)
			}
		}
		p := s.spawn(s.cainctl, "status", "--json")
		if s.await("the cluster's status", p.ended); s.err != nil {
			return false
		}
		var status struct {
			Leader string
			Ready  int
		}
		s.check(json.Unmarshal(p.output.Bytes(), &status))
		leader = status.Leader
		return s.nodes[leader] != nil && status.Ready == len(s.nodes)
	})
	return leader
}

func (s *tour) killLeader() { s.kill(s.awaitLeader(), ", the leader") }

func (s *tour) killNodes() {
	for _, id := range nodeIDs {
		s.kill(id, "")
	}
}

// kill ends a node, if it still runs.
func (s *tour) kill(id, remark string) {
	node := s.nodes[id]
	if s.err != nil || node == nil {
		return
	}
	s.typed(fmt.Sprintf("kill -9 %d    # %s%s", node.cmd.Process.Pid, id, remark))
	s.check(node.cmd.Process.Signal(os.Kill))
	s.await("node "+id+" to die", node.ended)
	delete(s.nodes, id)
}
