package exec

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/enforce/permit"
)

// ErrNotFound says that the command's program does not exist.
var ErrNotFound = errors.New("command not found")

const (
	// killGrace is the time that a process has between TERM and KILL.
	killGrace = 500 * time.Millisecond
	// lingerGrace lets the tail of a command, such as ">(tee log)", finish by itself.
	lingerGrace = time.Second
)

// A group is a running command and the process group that it leads.
type group struct {
	pid int
	// mark is in the environment of the command's processes, and of no others.
	mark string
	// stopped carries the signal that stopped the leader, as Ctrl-Z does.
	stopped chan syscall.Signal
	// exited is closed once the leader has ended and status is set.
	exited chan struct{}
	status syscall.WaitStatus
	err    error
}

// start runs c in a process group of its own. It uses syscall directly, because Wait in
// os/exec does not report a child that stops.
func (h *helpers) start(c Command, tty *terminal) (*group, error) {
	path, err := lookPath(c)
	if err != nil {
		return nil, err
	}
	g := &group{mark: permit.MarkPrefix + rand.Text() + "=1", stopped: make(chan syscall.Signal, 1), exited: make(chan struct{})}
	env := append(c.environment(), g.mark)
	switch {
	case h.err != nil:
		err = h.err
	case c.policy == nil:
		if tty.lendAtStart(c) {
			h.sys.Foreground, h.sys.Ctty = true, tty.fd
		}
		g.pid, err = syscall.ForkExec(path, c.argv, &syscall.ProcAttr{Dir: c.Dir, Env: env, Files: c.descriptors(), Sys: h.sys})
	default:
		if g.pid, c.policy.Program = h.launcher.Pid, path; tty.lendAtStart(c) {
			tty.lend(g.pid)
		}
		err = h.launcher.Run(c.policy, c.Dir, c.argv, env)
	}
	tty.ignoreStopSignals()
	if err != nil {
		return nil, c.cannotRun(err)
	}
	go func() {
		defer close(g.exited)
		g.wait()
	}()
	return g, nil
}

func (c Command) cannotRun(err error) error { return fmt.Errorf("cannot run %q: %w", c.argv[0], err) }

func (c Command) environment() []string {
	// This sets PWD, so that a shell's "cd .." goes where the cluster expects.
	env := (&osexec.Cmd{Dir: c.Dir}).Environ()
	if !c.keepCredentials {
		env = permit.WithoutCredentials(env)
	}
	if c.policy != nil {
		env = (&osexec.Cmd{Env: append(env, "TMPDIR="+c.policy.Temp)}).Environ()
	}
	return env
}

func lookPath(c Command) (string, error) {
	name := c.argv[0]
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = c.Dir + "/" + name
	}
	path, err := osexec.LookPath(name)
	if errors.Is(err, osexec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: %q", ErrNotFound, c.argv[0])
	}
	return path, err
}

func (g *group) wait() {
	for {
		_, err := syscall.Wait4(g.pid, &g.status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			g.err = os.NewSyscallError("wait4", err)
			return
		case g.status.Exited() || g.status.Signaled():
			return
		default:
			select {
			case g.stopped <- g.status.StopSignal():
			default:
			}
		}
	}
}

// signal reaches every process of the group, which may be gone already.
func (g *group) signal(sig syscall.Signal) {
	_ = syscall.Kill(-g.pid, sig)
	if pgid, err := syscall.Getpgid(g.pid); err == nil && pgid != g.pid && !g.leaderExited() {
		_ = syscall.Kill(g.pid, sig) // the leader moved to another group
	}
}

func (g *group) leaderExited() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// empty reports whether every process has ended. It first reaps the orphans that were
// reparented to this process, because a zombie counts as a member.
func (g *group) empty() bool {
	if !g.leaderExited() {
		return false
	}
	for {
		if pid, _ := syscall.Wait4(-g.pid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(syscall.Kill(-g.pid, 0), syscall.ESRCH)
		}
	}
}

func (g *group) emptyWithin(limit time.Duration) bool { return within(limit, g.empty) }

func within(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// kill ends the whole group, and the processes that have left it, as timeout and setsid
// do. It reports whether all are gone. It cannot kill a process that has switched to
// another user.
func (g *group) kill() bool {
	detached := newDetached(g.pid, g.mark)
	gone := func(signals ...syscall.Signal) bool {
		pids := detached.alive() // before any signal, while their parents are still alive
		for _, sig := range signals {
			g.signal(sig)
			for _, pid := range pids {
				_ = syscall.Kill(pid, sig)
			}
		}
		return len(pids) == 0 && g.empty()
	}
	gone(syscall.SIGTERM, syscall.SIGCONT)
	return within(killGrace, func() bool { return g.empty() && gone() }) ||
		within(10*killGrace, func() bool { return gone(syscall.SIGKILL) })
}

// pause stops the group and the processes that have left it, until resume is called.
func (g *group) pause() (resume func()) {
	g.signal(syscall.SIGSTOP)
	detached, stopped := newDetached(g.pid, g.mark), map[int]bool{}
	within(killGrace, func() bool { // one may fork while they are listed
		before := len(stopped)
		for _, pid := range detached.alive() {
			stopped[pid] = true
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
		return len(stopped) == before
	})
	return func() {
		for _, pid := range detached.alive() {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
		g.signal(syscall.SIGCONT)
	}
}

// exitCode follows the shell's convention.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
