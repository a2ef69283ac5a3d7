package confine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// A Launcher is a process that waits to become a confined command. It takes milliseconds to start,
// so it can be started before it is known whether the command may run, and under which policy.
type Launcher struct {
	Pid    int
	socket int
	// running says that Run has succeeded, so that the caller waits for the process.
	running bool
}

// StartLauncher starts a launcher with the command's streams and process attributes. Call Close afterwards.
func StartLauncher(files []uintptr, sys *syscall.SysProcAttr) (*Launcher, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[1])
	// The socket keeps its number: passing it in files would overwrite a descriptor
	// that the command inherits, such as make's job server.
	variable := launch.Variable + "=" + strconv.Itoa(pair[1]) + ","
	if !canReadChildren() {
		variable += launch.NoListener + ","
	}
	attr := syscall.ProcAttr{Env: []string{variable, "GOMAXPROCS=1"}, Files: files, Sys: sys} // with fewer threads to start and end
	l := &Launcher{socket: pair[0]}
	if _, err = unix.FcntlInt(uintptr(pair[1]), unix.F_SETFD, 0); err == nil {
		l.Pid, err = syscall.ForkExec("/proc/self/exe", []string{"cainctl-launcher"}, &attr)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(pair[0]))
	}
	return l, nil
}

// Run makes the launcher become p.Program, in dir and under p. If it succeeds, wait for the process, and then call Failure.
func (l *Launcher) Run(p *Policy, dir string, argv, env []string) error {
	if len(p.Scopes) == 0 {
		return errors.New("there is no scope to confine it to")
	}
	order := launch.Order{Program: p.Program, Argv: argv, Env: env, Dir: dir, NoSockets: p.filtersSockets(), NoTCP: p.blocksTCP()}
	defer func() { launch.Message{FDs: order.Rulesets}.Close() }()
	// The kernel intersects layers, which a single list of patterns could not express.
	folders := p.Folders
	for _, scope := range p.Scopes {
		fd, err := p.newRuleset(scope, folders)
		if err != nil {
			return err
		}
		order.Rulesets, folders = append(order.Rulesets, fd), nil
	}
	server := p.newMetadataServer()
	ready, err := launch.Receive(l.socket)
	if err == nil && len(ready.Words) > 0 {
		return errors.New(ready.Words[0])
	} else if err == nil {
		err = order.Send(l.socket)
	}
	if err != nil {
		ready.Close()
		return fmt.Errorf("reach the launcher process: %w", err)
	}
	if p.guardsMetadata = len(ready.FDs) > 0; p.guardsMetadata {
		server.listener = ready.FDs[0]
		go server.serve()
	}
	l.running = true
	return nil
}

// Failure says, once the process has ended, why the program never ran, if it did not.
func (l *Launcher) Failure() error {
	_ = unix.SetNonblock(l.socket, true) // it cannot fail
	if m, err := launch.Receive(l.socket); err == nil && len(m.Words) > 0 {
		return errors.New(m.Words[0])
	}
	return nil
}

// Close also ends a launcher that has run nothing.
func (l *Launcher) Close() {
	if !l.running {
		_ = unix.Kill(l.Pid, unix.SIGKILL) // it is a child that nobody has waited for
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(l.Pid, nil, 0, nil)
		}
	}
	_ = unix.Close(l.socket)
}
