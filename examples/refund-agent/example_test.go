package refundagent

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/internal/testkit/testcluster"
)

// TestRefunds follows the README.
func TestRefunds(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "./agent", "./server", "../../cmd/cainctl").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("CAIN_PROFILE", testcluster.Start(t, testcluster.Options{}).ProfilePath)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cainctl, ledger := filepath.Join(dir, "cainctl"), filepath.Join(dir, "ledger.txt")
	run := func(args ...string) {
		if out, err := exec.CommandContext(ctx, cainctl, args...).CombinedOutput(); err != nil {
			t.Fatalf("cainctl %v: %v: %s", args, err, out)
		}
	}
	run("mission", "apply", "--yes", "mission.yaml")

	var out strings.Builder
	agent := exec.CommandContext(ctx, filepath.Join(dir, "agent"),
		cainctl, "mcp", "--mission", "refunds", "--map", "map.yaml", "--", filepath.Join(dir, "server"), "-ledger", ledger)
	agent.Stdout = &out
	notes, err := agent.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	asked, waiting := 0, regexp.MustCompile(`alice to approve request (\S+)`)
	for lines := bufio.NewScanner(notes); lines.Scan(); {
		if request := waiting.FindStringSubmatch(lines.Text()); request != nil {
			asked++
			run("approvals", "approve", "--yes", request[1])
		}
	}
	if err := agent.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Log(out.String())

	// Exactly $100 needs nobody, and the last refund makes exactly $500.
	const want = "\"1001\" 40.00\n\"1002\" 100.00\n\"1003\" 300.00\n\"1006\" 60.00\n"
	if paid, err := os.ReadFile(ledger); err != nil || string(paid) != want || asked != 1 {
		t.Errorf("alice was asked %d times, and the shop paid:\n%s%v", asked, paid, err)
	}
	if !regexp.MustCompile(`1004.*BUDGET_EXHAUSTED.*\n.*1005.*must not be negative`).MatchString(out.String()) {
		t.Error("the agent was not told why two refunds were denied")
	}
}
