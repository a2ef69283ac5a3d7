//go:build compose

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

func TestThreeNodesLoseNothingToAKillAPartitionAndARestart(t *testing.T) {
	c := startCluster(t, 3)
	for _, id := range c.topology.ids() {
		got := c.docker(id, "inspect", "--format", `{{.Config.User}} {{range .Mounts}}{{.Name}} {{end}}{{range .NetworkSettings.Ports}}{{range .}}{{.HostIp}} {{end}}{{end}}`)
		if want := []string{"65532:65532", c.name + "_" + id, "127.0.0.1"}; !slices.Equal(got, want) {
			t.Errorf("the user, mounts and published addresses of %s are %v, want %v", id, got, want)
		}
		if _, err := os.Stat(filepath.Join(c.dir, id)); err == nil {
			t.Errorf("the keys of %s stay outside its volume", id)
		}
	}
	stop := c.load()
	c.wantProgress("at first")

	killed := c.leader(3)
	c.docker(killed, "kill")
	c.wantProgress("with the leader killed")
	cut := c.leader(2)
	c.docker(killed, "start")
	c.leader(3)

	// The majority now needs the node that was killed.
	network := c.name + "_default"
	c.docker(cut, "network", "disconnect", network)
	c.wantProgress("with the next leader cut off")
	c.leader(2)
	c.docker(cut, "network", "connect", "--alias", cut, network)
	c.leader(3)
	stop()

	c.make("down")
	if left := must(c.containers()); len(left) > 0 {
		t.Fatalf("make down left %v", left)
	}
	c.make("up")
	c.wantNothingLost()

	for setting, want := range map[string]string{"NODES=5": "was made with NODES=3", "CLUSTER_DIR=" + t.TempDir(): "has volumes"} {
		if out, err := c.tryMake("up", setting); err == nil || !strings.Contains(out, want) {
			t.Errorf("make up %s was not refused with %q:\n%s", setting, want, out)
		}
	}
}

func TestFiveNodesWorkWithTwoDownButNotThree(t *testing.T) {
	c := startCluster(t, 5)
	stop := c.load()
	c.wantProgress("at first")
	for up := 5; up > 3; up-- {
		c.docker(c.leader(up), "kill")
	}
	c.wantProgress("with two leaders killed")
	stop()

	c.docker(c.leader(3), "kill")
	_, err := c.as("agent").Invoke(t.Context(), order, nil)
	if code := client.CodeOf(err); code != api.CodeUnavailable && code != api.CodeOutcomeUnknown {
		t.Fatalf("two of five nodes answered %s: %v", code, err)
	}
	c.make("up")
	c.leader(5)
	c.wantNothingLost()
}
