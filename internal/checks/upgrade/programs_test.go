//go:build upgrade

package upgrade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/internal/testkit/previous"
	"github.com/cain42/cain/internal/testkit/repo"
)

// waitTimeout is how long anything may take on a busy machine.
const waitTimeout = time.Minute

// A release is the source and the programs of one version.
type release struct{ name, source, bin string }

func (r *release) String() string { return r.name }

func (r *release) program(name string) string { return filepath.Join(r.bin, name) }

var released, current *release

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cain-upgrade-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.RemoveAll(dir)
		os.Exit(1)
	}
	m.Run()
}

func build(ctx context.Context, dir string) error {
	released = &release{"released", filepath.Join(dir, "source"), filepath.Join(dir, "released")}
	current = &release{"current", repo.Path(), filepath.Join(dir, "current")}
	if err := previous.Extract(ctx, released.source); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(released.source, "cmd", "replay"), os.DirFS("testdata/replay")); err != nil {
		return err
	}
	results := make(chan error)
	for _, r := range []*release{released, current} {
		go func() { results <- previous.Build(ctx, r.source, "-o", r.bin+"/", "./cmd/...") }()
	}
	return errors.Join(<-results, <-results)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits until try succeeds.
func await(t *testing.T, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for err := try(); err != nil; err = try() {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// A process is a running cainnode.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startProcess(t *testing.T, r *release, args ...string) *process {
	t.Helper()
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	p := &process{cmd: exec.Command(r.program("cainnode"), args...), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = []string{"HOME=" + dir}, log, log
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the result
		close(p.exited)
	}()
	t.Cleanup(func() {
		running := p.running()
		_ = p.cmd.Process.Kill() // it fails only for one that has exited
		if <-p.exited; t.Failed() && running {
			t.Logf("the %s cainnode %v:\n%s", r, args, p.tail())
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) output() []byte {
	text, _ := os.ReadFile(p.log) // a missing log shows as an empty one
	return text
}

func (p *process) tail() []byte {
	text := p.output()
	return text[max(len(text)-2000, 0):]
}

// printed returns nil once the process has printed text.
func (p *process) printed(text string) error {
	if !bytes.Contains(p.output(), []byte(text)) {
		return fmt.Errorf("%q is not in its output:\n%s", text, p.tail())
	}
	return nil
}

// wait returns the exit status.
func (p *process) wait(t *testing.T) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		t.Fatalf("%s does not exit", p.cmd)
	}
	return p.cmd.ProcessState.ExitCode()
}

// stop fails the test if the process has stopped by itself, or does not stop cleanly.
func (p *process) stop(t *testing.T) {
	t.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil || p.wait(t) != 0 {
		t.Fatalf("%s did not stop cleanly (%v):\n%s", p.cmd, err, p.tail())
	}
}
