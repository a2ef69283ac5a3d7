//go:build sandbox && linux

package sandbox

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A process is a started command, in a session of its own. It ends with its test at the latest.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr buffer
	done           chan struct{}
}

func (f *folder) start(t testing.TB, argv ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	p := &process{t: t, cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = f.dir, f.env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.user, Setsid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	p.cmd.WaitDelay = 10 * time.Second
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	t.Cleanup(cancel)
	check(t, err)
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // wait reads the exit code
		close(p.done)
	}()
	t.Cleanup(func() { cancel(); <-p.done })
	return p
}

// wait returns the exit code, which is -1 after a signal.
func (p *process) wait() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// succeeds waits, and returns the standard output.
func (p *process) succeeds() string {
	p.t.Helper()
	if code := p.wait(); code != 0 {
		p.t.Fatalf("%q exited with %d:\n%s", p.cmd.Args, code, p.output())
	}
	return p.stdout.String()
}

// prints waits for a text on either stream.
func (p *process) prints(text string) {
	p.t.Helper()
	await(p.t, text, func() bool { return p.ended() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("%q ended without printing %q:\n%s", p.cmd.Args, text, p.output())
	}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// A buffer may be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
