package exec

import (
	"context"
	"fmt"
	"os"
	osexec "os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cain42/cain/internal/enforce/confine"
)

const (
	superviseVariable = "CAIN_TEST_SUPERVISE"
	testTimeout       = time.Minute
)

// TestMain lets a shell on a terminal run this binary as a bare supervisor,
// whose command is confined to an empty scope where the kernel can do that.
func TestMain(m *testing.M) {
	if os.Getenv(superviseVariable) == "" {
		os.Exit(m.Run())
	}
	if os.Args[1] == "-isolated" {
		os.Exit(superviseIsolated(os.Args[2]))
	}
	c, err := Shell(os.Args[1])
	if abi := confine.ABI(); abi > 0 && !strings.Contains(c.line, "kill") { // confined, it could signal nobody
		c.policy = &confine.Policy{ABI: abi, Scopes: [][]string{{}}}
	}
	var result Result
	if err == nil {
		result, err = supervise(context.Background(), c, func() error { return nil })
	}
	fmt.Fprintf(os.Stderr, "[%s %d %v]\n", result.Status, result.ExitCode, err)
}

// supervise runs c with no cluster.
func supervise(ctx context.Context, c Command, confirm func() error) (Result, error) {
	h := startHelpers(c, c.policy != nil)
	defer h.close()
	return h.supervise(ctx, c, confirm)
}

// A terminalShell is a shell with job control on a terminal of its own.
type terminalShell struct {
	t      *testing.T
	tty    *os.File
	chunks chan string
	unread string
	dir    string
}

func newTerminalShell(t *testing.T, script string) *terminalShell {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := osexec.Command("bash", "-c", "set -m; "+script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), superviseVariable+"=1", "SUPERVISE="+self)
	tty, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	s := &terminalShell{t: t, tty: tty, dir: cmd.Dir, chunks: make(chan string, 1000)}
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), tty.Close(), cmd.Wait() })
	go func() {
		defer close(s.chunks)
		for buf := make([]byte, 4096); ; {
			n, err := tty.Read(buf)
			if s.chunks <- string(buf[:n]); err != nil {
				return
			}
		}
	}()
	return s
}

// after waits for text to appear, and then types keys. It returns what came before the text.
func (s *terminalShell) after(text, keys string) (before string) {
	s.t.Helper()
	for timeout := time.After(testTimeout); !strings.Contains(s.unread, text); {
		select {
		case chunk, open := <-s.chunks:
			if s.unread += chunk; !open {
				s.t.Fatalf("the shell ended with %q, and no %q", s.unread, text)
			}
		case <-timeout:
			s.t.Fatalf("saw %q, and no %q", s.unread, text)
		}
	}
	before, s.unread, _ = strings.Cut(s.unread, text)
	if _, err := s.tty.WriteString(keys); err != nil && keys != "" {
		s.t.Fatal(err)
	}
	return before
}

func TestCommandReadsTheTerminalAndGivesItBack(t *testing.T) {
	for name, pipe := range map[string]string{"alone": "", "in a pipeline": "| cat"} {
		t.Run(name, func(t *testing.T) {
			s := newTerminalShell(t, `set +m; "$SUPERVISE" 'echo ready; read x; echo got-$x' `+pipe+`; echo next; read y; echo then-$y`)
			s.after("ready", "one\n")
			s.after("got-one", "")
			s.after("next", "two\n")
			s.after("then-two", "")
		})
	}
}

func TestCtrlCInterruptsTheCommand(t *testing.T) {
	s := newTerminalShell(t, `"$SUPERVISE" 'echo ready; read x'; :`)
	s.after("ready", "\x03")
	s.after("[INTERRUPTED 130 <nil>]", "")
}

func TestCtrlZSuspendsTheJob(t *testing.T) {
	s := newTerminalShell(t, `"$SUPERVISE" 'echo ready; read x; echo got-$x'; echo paused-$((1+1)); fg`)
	s.after("ready", "\x1a")
	s.after("paused-2", "one\n")
	s.after("got-one", "")
	s.after("[SUCCEEDED 0 <nil>]", "")
}

func TestSignalsAreForwarded(t *testing.T) {
	s := newTerminalShell(t, `"$SUPERVISE" 'trap "exit 9" TERM; kill $PPID; while :; do sleep 0.01; done'; :`)
	s.after("[INTERRUPTED 9 <nil>]", "")
}
