package mcp

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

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
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	exited chan struct{}
}

func startChild(argv []string, stderr io.Writer) (*child, error) {
	c := &child{cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	// With StdoutPipe, Wait would discard the server's last output.
	stdout, serverEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer serverEnd.Close()
	c.stdout, c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = stdout, serverEnd, stderr, termGrace
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.cmd.Env = permit.WithoutCredentials(os.Environ())
	if c.stdin, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // ProcessState has the result
	}()
	return c, nil
}

// shutDown ends the whole group, and returns the server's exit code. It waits
// up to exitGrace for the server to exit by itself, or until skipWait is closed.
func (c *child) shutDown(skipWait <-chan struct{}) int {
	c.stdin.Close()
	select {
	case <-c.exited:
	case <-skipWait:
	case <-time.After(exitGrace):
	}
	_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGTERM) // it may be gone
	within(termGrace, c.exited)
	_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) // likewise
	<-c.exited
	if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.cmd.ProcessState.ExitCode()
}
