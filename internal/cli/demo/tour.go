package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/exec"
)

// waitTimeout bounds each wait. A healthy machine needs a small part of it.
const waitTimeout = time.Minute

// A tour holds the demo's folder and processes. After its first failure its
// methods do nothing, so that the script reads straight through.
type tour struct {
	ctx               context.Context
	out               *app.App
	cainctl, cainnode string
	// dir holds the cluster's folder and the mission; the agent works in dir/project.
	dir       string
	processes []*process
	nodes     map[string]*process
	sections  int
	err       error
}

// A process is a child whose output may be read once done is closed.
type process struct {
	cmd    *osexec.Cmd
	output bytes.Buffer
	done   chan struct{}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (s *tour) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *tour) check(err error) {
	if err != nil {
		s.failf("%w", err)
	}
}

func (s *tour) printf(format string, args ...any) {
	if s.err == nil {
		s.out.Printf(format, args...)
	}
}

func (s *tour) section(sentence string) {
	s.sections++
	s.printf("\n%s\n\n", app.Bold.Of(fmt.Sprintf("%d. %s", s.sections, sentence)))
}

func (s *tour) remark(format string, args ...any) {
	s.printf("   %s\n", app.Dim.Of("# "+fmt.Sprintf(format, args...)))
}

func (s *tour) typed(line string) { s.printf("   %s\n", app.Green.Of("$ "+line)) }

func (s *tour) quote(text string) {
	for line := range strings.Lines(text) {
		s.printf("     %s\n", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

func (s *tour) path(name string) string { return filepath.Join(s.dir, "project", name) }

// spawn starts a program in the project. It gets a session of its own, so that
// Ctrl-C reaches only the demo, which then ends its children in order.
func (s *tour) spawn(program string, args ...string) *process {
	p := &process{cmd: osexec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Dir = s.path(".")
	p.cmd.Env = append(p.cmd.Environ(), "CAIN_PROFILE="+filepath.Join(s.dir, "cluster", "profile.json"), "CAIN_MISSION=", "CAIN_CREDENTIAL=",
		"OPENAI_API_KEY=mock", "ANTHROPIC_API_KEY=", "GEMINI_API_KEY=", // the gateway gets none of the user's keys
		"CAIN_RESTORE_POINTS=off") // the demo leaves nothing in the user's folders
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.cmd.WaitDelay = time.Second
	if s.err == nil {
		s.check(p.cmd.Start())
	}
	if s.err != nil {
		close(p.done)
		return p
	}
	s.processes = append(s.processes, p)
	go func() {
		_ = p.cmd.Wait() // the exit code is read from ProcessState
		close(p.done)
	}()
	return p
}

// begin shows a cainctl command as one would type it, and starts it.
func (s *tour) begin(suffix string, args ...string) *process {
	command, err := exec.Argv(append([]string{"cainctl"}, args...)...)
	s.check(err)
	s.typed(command.Line() + suffix)
	return s.spawn(s.cainctl, args...)
}

// finish waits for p, shows its output, and checks its exit code and output.
func (s *tour) finish(p *process, exit int, wantOutput string) {
	line := strings.Join(p.cmd.Args[1:], " ")
	if s.await("'cainctl "+line+"' to end", p.ended); s.err != nil {
		return
	}
	s.quote(p.output.String())
	if got := p.cmd.ProcessState.ExitCode(); got != exit {
		s.failf("'cainctl %s' exited with %d instead of %d", line, got, exit)
	} else if !strings.Contains(p.output.String(), wantOutput) {
		s.failf("'cainctl %s' did not say %q", line, wantOutput)
	}
}

// run shows and runs a cainctl command that must end as given.
func (s *tour) run(exit int, wantOutput string, args ...string) {
	s.finish(s.begin("", args...), exit, wantOutput)
}

// await polls until the condition is true.
func (s *tour) await(what string, condition func() bool) {
	deadline := time.After(waitTimeout)
	for s.err == nil && !condition() {
		select {
		case <-s.ctx.Done():
			s.check(context.Cause(s.ctx))
		case <-deadline:
			s.failf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (s *tour) write(name, text string) {
	if s.err == nil {
		s.check(os.WriteFile(s.path(name), []byte(text), 0o600))
	}
}

func (s *tour) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(text)
}

func (s *tour) exists(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func (s *tour) require(ok bool, otherwise string) {
	if !ok {
		s.failf("%s", otherwise)
	}
}

// cleanUp ends the processes, latest first so that a running command can still
// report to the nodes, and removes the folder.
func (s *tour) cleanUp() error {
	var failures []error
	for i := len(s.processes) - 1; i >= 0; i-- {
		p := s.processes[i]
		if p.cmd.Path == s.cainctl && p.cmd.Process.Signal(syscall.SIGTERM) == nil {
			select {
			case <-p.done:
			case <-time.After(3 * time.Second):
			}
		}
		if err := p.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
			failures = append(failures, err)
		}
		<-p.done
	}
	return errors.Join(append(failures, os.RemoveAll(s.dir))...)
}
