package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/testkit/testcluster"
	"github.com/cain42/cain/quorum"
)

// startProcesses runs a cainnode for each node. kill sends them all SIGKILL.
func startProcesses(t *testing.T, binary, dir string, nodes []clusterdir.Node) (kill func()) {
	t.Helper()
	var processes []*exec.Cmd
	kill = sync.OnceFunc(func() {
		for _, p := range processes {
			_ = p.Process.Kill()
		}
		for _, p := range processes {
			if _ = p.Wait(); p.ProcessState.Exited() {
				t.Errorf("%s ended by itself: %s", p, p.ProcessState)
			}
		}
	})
	t.Cleanup(func() {
		if kill(); t.Failed() {
			for _, p := range processes {
				t.Logf("%s:\n%s", p, p.Stderr)
			}
		}
	})
	for _, node := range nodes {
		p := exec.Command(binary, "run", "--config", clusterdir.NodeConfigPath(dir, node.ID))
		p.Stderr = new(bytes.Buffer)
		if err := p.Start(); err != nil {
			t.Fatal(err)
		}
		processes = append(processes, p)
	}
	return kill
}

// An attempt is a command that was sent, with its receipt if one came back.
type attempt struct {
	command *client.Command
	receipt *quorum.Receipt
}

// payUntilKilled kills the cluster while several payments are in flight.
func payUntilKilled(t *testing.T, tn *tenant, kill func()) (attempts []attempt) {
	const killAfter = 100
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	agents, signer := tn.onEachNode("agent"), tn.signer("agent")
	var mu sync.Mutex
	errs := race(9, func(i int) error {
		for ctx.Err() == nil {
			a := attempt{command: must(client.ParseCommand([]byte(requestBody(signer, tn.command(api.OpInvoke, pay(1))))))}
			certificate, err := agents[i%3].Send(ctx, a.command)
			if err == nil {
				a.receipt = &certificate.Receipt
			} else if ctx.Err() == nil {
				return err
			}
			mu.Lock()
			if attempts = append(attempts, a); len(attempts) == killAfter {
				kill()
				cancel()
			}
			mu.Unlock()
		}
		return nil
	})
	wantCounts(t, errs, map[api.Code]int{api.CodeOK: len(errs)})
	return attempts
}

// This test is not parallel. Between fork and exec, a child process shares the other tests'
// file locks and listeners, which would make a restart of one of their nodes fail.
func TestAcknowledgedReceiptsSurviveKillingEveryNode(t *testing.T) {
	dir, binary := t.TempDir(), filepath.Join(t.TempDir(), "cainnode")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/cainnode").CombinedOutput(); err != nil {
		t.Fatalf("build cainnode: %v\n%s", err, output)
	}
	var nodes []clusterdir.Node
	for i, port := 0, testcluster.ReservePorts(t, 6); i < 3; i++ {
		nodes = append(nodes, must(clusterdir.ParseNode(fmt.Sprintf("n%d=127.0.0.1:%d", i+1, port+2*i))))
	}
	profile := must(clusterdir.Init(dir, nodes, clusterdir.Options{}))
	kill := startProcesses(t, binary, dir, nodes)
	tn := newTenant(t, profile, "crash")
	tn.install(contract.Unlimited)
	attempts := payUntilKilled(t, tn, kill)

	startProcesses(t, binary, dir, nodes)
	agents := tn.onEachNode("agent")
	for i, a := range attempts {
		again := must(agents[i%3].Send(t.Context(), a.command))
		if a.receipt != nil && (!again.Replayed || again.Receipt.Index != a.receipt.Index || again.Receipt.Record != a.receipt.Record) {
			t.Errorf("acknowledged as record %d, %s\nbut now record %d, %s", a.receipt.Index, a.receipt.Record, again.Receipt.Index, again.Receipt.Record)
		}
	}
	// Those that the crash left unknown are now settled too, each charged once.
	tn.wantBudget(api.Usage{Limit: contract.Unlimited, Used: int64(len(attempts))})
}
