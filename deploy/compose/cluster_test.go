//go:build compose

package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
	"github.com/cain42/cain/verify"
)

// A cluster is a Compose project that one test has to itself.
type cluster struct {
	project
	t       *testing.T
	profile *client.Profile

	mu       sync.Mutex
	receipts []quorum.Receipt
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startCluster(t *testing.T, nodes int) *cluster {
	c := &cluster{t: t, project: project{name: "cain-test-" + strings.ToLower(rand.Text()[:8]), dir: filepath.Join(t.TempDir(), "a cluster")}}
	c.topology = topology{c.name, nodes, testcluster.ReservePorts(t, nodes)}
	t.Cleanup(c.cleanUp)
	// The tests share bin/, so they build in turn; later builds find nothing to do.
	c.make("build", "image")
	t.Parallel()
	out := c.make("up", fmt.Sprint("NODES=", nodes), fmt.Sprint("FIRST_PORT=", c.topology.FirstPort))
	if want := "export CAIN_PROFILE='" + c.dir + "/profile.json'"; !strings.Contains(out, want) {
		t.Fatalf("make up did not print %s:\n%s", want, out)
	}
	c.profile = must(client.LoadProfile(c.dir))
	c.installMission()
	return c
}

func (c *cluster) cleanUp() {
	if c.t.Failed() {
		containers, _ := c.containers()
		for _, container := range containers {
			logs, _ := exec.Command("docker", "logs", "--tail", "30", container).CombinedOutput()
			c.t.Logf("%s:\n%s", container, logs)
		}
	}
	if out, err := c.tryMake("destroy"); err != nil {
		c.t.Errorf("make destroy: %v\n%s", err, out)
	}
	if _, err := docker(nil, "image", "rm", c.name+":local"); err != nil {
		c.t.Error(err)
	}
	if left := slices.Concat(must(c.containers()), must(c.volumes())); len(left) > 0 {
		c.t.Errorf("make destroy left %v", left)
	}
}

func (c *cluster) tryMake(args ...string) (string, error) {
	// A fixed VERSION keeps the image the same from one 'make up' to the next.
	own := []string{"-C", "../..", "PROJECT=" + c.name, "IMAGE=" + c.name + ":local", "CLUSTER_DIR=" + c.dir, "VERSION=test", "NODES=", "FIRST_PORT="}
	out, err := exec.Command("make", append(own, args...)...).CombinedOutput()
	return string(out), err
}

func (c *cluster) make(args ...string) string {
	c.t.Helper()
	out, err := c.tryMake(args...)
	if err != nil {
		c.t.Fatalf("make %v: %v\n%s", args, err, out)
	}
	return out
}

// docker runs a command whose last argument is the container of the node id.
func (c *cluster) docker(id string, args ...string) []string {
	return must(docker(nil, append(args, must(c.container(id)))...))
}

func (c *cluster) key(name string) contract.Signer { return must(c.profile.Signer(name, nil)) }

func (c *cluster) as(name string) *client.Client {
	caller := must(client.New(c.profile.Config(c.key(name))))
	c.t.Cleanup(caller.Close)
	return caller
}

func (c *cluster) eventually(what string, condition func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// leader waits until exactly count nodes are ready under one leader, and names it.
func (c *cluster) leader(count int) (id string) {
	c.t.Helper()
	operator := c.as("operator")
	c.eventually(fmt.Sprint(count, " nodes follow one leader"), func() bool {
		id = ""
		followers := map[string]int{}
		for _, node := range operator.Status(c.t.Context()) {
			if node.Err == nil && node.Status.Ready {
				followers[node.Status.Leader]++
				if node.Status.Role == "leader" {
					id = node.Status.ID
				}
			}
		}
		return id != "" && followers[id] == count
	})
	return id
}

func (c *cluster) installMission() {
	alice := c.as("alice")
	version := must(alice.NextVersion(c.t.Context(), contract.Mission{
		MissionID: "restock", Tenant: c.profile.Tenant, Principal: "alice", Objective: "Restock the kitchen",
		ParticipatingAgents: []string{"agent"}, AllowedActionClasses: []string{"pay"}, ResourceScope: []string{"order:*"},
		Budget: contract.UnlimitedBudget(), FailurePolicy: contract.FailureContinue, PolicyVersions: []string{"*"},
		ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
	}))
	installed := must(alice.InstallMission(c.t.Context(), must(version.Sign(c.key("authority"), c.key("planner"), c.key("alice")))))
	c.saveReceipts(installed.Receipt)
}

// saveReceipts stores receipts, and returns how many are stored.
func (c *cluster) saveReceipts(receipts ...quorum.Receipt) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipts = append(c.receipts, receipts...)
	return len(c.receipts)
}

var order = api.InvokeArgs{AdmitArgs: api.AdmitArgs{MissionID: "restock", Action: api.Action{Class: "pay", Resource: "order:tea"}}}

// load has an agent ask for actions, so that faults hit requests in flight.
func (c *cluster) load() (stop func()) {
	agent, done := c.as("agent"), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
			decision, err := agent.Invoke(c.t.Context(), order, nil)
			if code := client.CodeOf(err); code == api.CodeOK {
				c.saveReceipts(decision.Receipt)
			} else if code != api.CodeUnavailable && code != api.CodeOutcomeUnknown && c.t.Context().Err() == nil {
				c.t.Errorf("an allowed action failed: %v", err)
				return
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); running.Wait() })
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) wantProgress(when string) {
	c.t.Helper()
	before := c.saveReceipts()
	c.eventually("actions are allowed "+when, func() bool { return c.saveReceipts() >= before+10 })
}

// wantNothingLost finds every acknowledged receipt in a verified export from each node.
func (c *cluster) wantNothingLost() {
	c.t.Helper()
	trust := must(os.ReadFile(filepath.Join(c.dir, "trust.json")))
	for _, endpoint := range c.profile.Endpoints {
		config := c.profile.Config(c.key("auditor"))
		config.Endpoints = []string{endpoint}
		auditor, challenge := must(client.New(config)), rand.Text()
		c.t.Cleanup(auditor.Close)
		var file bytes.Buffer
		must(auditor.Export(c.t.Context(), &file, client.ExportOptions{Challenge: challenge}))
		must(verify.Export(bytes.NewReader(file.Bytes()), trust, verify.Options{Challenge: challenge}))
		exported := map[int64]string{}
		for _, line := range slices.Collect(bytes.Lines(file.Bytes()))[1:] {
			var receipt quorum.Receipt
			if err := json.Unmarshal(line, &receipt); err != nil {
				c.t.Fatal(err)
			}
			exported[receipt.Index] = receipt.Record
		}
		for _, receipt := range c.receipts {
			if exported[receipt.Index] != receipt.Record {
				c.t.Fatalf("the export from %s lacks the acknowledged record %d", endpoint, receipt.Index)
			}
		}
	}
	c.t.Logf("each of %d nodes exports all %d acknowledged receipts", len(c.profile.Endpoints), len(c.receipts))
}
