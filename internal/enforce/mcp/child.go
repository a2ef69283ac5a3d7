package mcp

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/permit"
)

// A server gets exitGrace to end once its input is closed, and termGrace after TERM.
const (
	exitGrace = 5 * time.Second
	termGrace = time.Second
)

// A child is a stdio server, in a process group of its own: launchers such as
// npx leave the real server as a grandchild.
type child struct {
	stdin  io.WriteCloser
	stdout *os.File
	// confinement is what is enforced on it, if it is isolated.
	confinement *api.Confinement
	// terminate sends TERM to its group. kill ends all that is left of it, and returns why it was stopped, if it was.
	terminate func()
	kill      func() error
	// status is set before exited is closed.
	status syscall.WaitStatus
	exited chan struct{}
}

func startChild(argv []string, stderr io.Writer) (*child, error) {
	c, cmd := &child{exited: make(chan struct{})}, exec.Command(argv[0], argv[1:]...)
	// With StdoutPipe, Wait would discard the server's last output.
	stdout, serverEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer serverEnd.Close()
	c.stdout, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, serverEnd, stderr, termGrace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = permit.WithoutCredentials(os.Environ())
	if c.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	c.terminate = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) } // it may be gone
	c.kill = func() error {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // likewise
		return nil
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState has the result
		c.status = cmd.ProcessState.Sys().(syscall.WaitStatus)
	}()
	return c, nil
}

// shutDown ends the whole group, and returns the server's exit code and why it was stopped, if it was.
// It waits up to exitGrace for the server to exit by itself, or until skipWait is closed.
func (c *child) shutDown(skipWait <-chan struct{}) (code int, stopped error) {
	c.stdin.Close()
	select {
	case <-c.exited:
	case <-skipWait:
	case <-time.After(exitGrace):
	}
	c.terminate()
	within(termGrace, c.exited)
	stopped = c.kill()
	<-c.exited
	if c.status.Signaled() {
		return 128 + int(c.status.Signal()), stopped
	}
	return c.status.ExitStatus(), stopped
}
