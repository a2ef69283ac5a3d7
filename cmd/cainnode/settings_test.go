package main

import (
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// initOne writes a one-node cluster, and points CAIN_CONFIG at its node.yaml.
func initOne(t *testing.T, options clusterdir.Options) (folder string, port int) {
	t.Helper()
	dir, port := t.TempDir(), testcluster.ReservePorts(t, 2)
	node, err := clusterdir.ParseNode("n1=127.0.0.1:" + strconv.Itoa(port))
	if err == nil {
		_, err = clusterdir.Init(dir, []clusterdir.Node{node}, options)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("CAIN_CONFIG", clusterdir.NodeConfigPath(dir, "n1"))
	return filepath.Join(dir, "n1"), port
}

func loadWith(args ...string) (*clusterdir.NodeConfig, error) {
	cmd := &cobra.Command{}
	load := addSettings(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		return nil, err
	}
	return load()
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	folder, _ := initOne(t, clusterdir.Options{})
	for name, value := range map[string]string{
		"CAIN_API": "127.0.0.1:1", "CAIN_PEER": "127.0.0.1:2", "CAIN_DATA_DIR": "here", "CAIN_KEY": "",
		"CAIN_HEARTBEAT_TIMEOUT": "1s", "CAIN_AGENT_RATE": "7", "CAIN_LOG_FORMAT": "JSON",
	} {
		t.Setenv(name, value)
	}
	c, err := loadWith("--peer", "127.0.0.1:3", "--api-tls", "--heartbeat-timeout=2s")
	if err != nil {
		t.Fatal(err)
	}
	here, _ := filepath.Abs("here")
	if c.Key != filepath.Join(folder, "node.key") || c.API != "127.0.0.1:1" || c.DataDir != here || c.Tuning.AgentRate != 7 ||
		c.LogFormat != "json" || c.Peer != "127.0.0.1:3" || !c.TLS.APITLS || c.Tuning.HeartbeatTimeout != 2*time.Second {
		t.Errorf("config = %+v", c)
	}
	for _, bad := range []string{"--agent-rate=-1", "--agent-rate=99999999999", "--agent-rate=x", "--agent-rate=1.5", "--leader-lease=5", "--api-tls=maybe", "--log-format=xml"} {
		if _, err := loadWith(bad); err == nil || !strings.Contains(err.Error(), strings.Split(bad, "=")[0]) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}

func TestHealthFollowsTheNode(t *testing.T) {
	for _, secure := range []bool{false, true} {
		t.Run("tls="+strconv.FormatBool(secure), func(t *testing.T) {
			_, port := initOne(t, clusterdir.Options{TLS: secure})
			health := func() error {
				return execute(t.Context(), io.Discard, "health", "--api", "0.0.0.0:"+strconv.Itoa(port))
			}
			if _, failed := errors.AsType[failure](health()); !failed {
				t.Fatal("a node that is not running is healthy")
			}
			ended := make(chan error, 1)
			go func() { ended <- execute(t.Context(), io.Discard, "run") }()
			t.Cleanup(func() {
				if err := <-ended; err != nil {
					t.Error(err)
				}
			})
			deadline := time.Now().Add(time.Minute)
			for err := health(); err != nil; err = health() {
				if len(ended) > 0 || time.Now().After(deadline) {
					t.Fatal(err)
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}
