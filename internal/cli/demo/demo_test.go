package demo_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "../../../cmd/cainctl", "../../../cmd/cainnode")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	t.Run("to its end", func(t *testing.T) {
		if out, err := runDemo(t, bin, ""); err != nil || !regexp.MustCompile(`(?s)ledger  \$0\.9.*the mission was cancelled.*VERIFIED.*FAILED`).MatchString(out) {
			t.Fatalf("%v\n%s", err, out)
		}
	})
	t.Run("interrupted", func(t *testing.T) {
		if out, err := runDemo(t, bin, "2. "); err == nil || !strings.Contains(out, "interrupt") {
			t.Fatalf("%v\n%s", err, out)
		}
	})
}

// runDemo interrupts the demo at the line with the given prefix, if there is
// one, and checks that it leaves no node and no file behind.
func runDemo(t *testing.T, bin, interruptAt string) (string, error) {
	cmd := exec.Command(filepath.Join(bin, "cainctl"), "demo")
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "TMPDIR="+cmd.Dir)
	stdout, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stdout, &out)); lines.Scan(); {
		if interruptAt != "" && strings.HasPrefix(lines.Text(), interruptAt) {
			if err := cmd.Process.Signal(os.Interrupt); err != nil {
				t.Error(err)
			}
		}
	}
	err = cmd.Wait()

	if left, err := os.ReadDir(cmd.Dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
	nodes := regexp.MustCompile(`=(127\.0\.0\.1:\d+)`).FindAllStringSubmatch(out.String(), -1)
	if len(nodes) != 3 {
		t.Errorf("the demo named %d nodes", len(nodes))
	}
	for _, node := range nodes {
		listener, err := net.Listen("tcp", node[1])
		if err != nil {
			t.Fatalf("a node still holds its port: %v", err)
		}
		listener.Close()
	}
	return out.String(), err
}
