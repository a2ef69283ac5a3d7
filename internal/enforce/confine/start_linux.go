package confine

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// Start is syscall.ForkExec of p.Program, under p. Once the process has ended,
// call failure: it says why the program never ran, if it did not.
func (p *Policy) Start(argv []string, attr *syscall.ProcAttr) (pid int, failure func() error, err error) {
	if len(p.Scopes) == 0 {
		return 0, nil, errors.New("there is no scope to confine it to")
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return 0, nil, os.NewSyscallError("pipe2", err)
	}
	failure = func() error {
		defer unix.Close(pipe[0])
		reason := make([]byte, 256)
		if n, _ := unix.Read(pipe[0], reason); n > 0 {
			return errors.New(string(reason[:n]))
		}
		return nil
	}
	if pid, err = p.launch(pipe[1], argv, attr); err != nil {
		return 0, nil, errors.Join(err, failure())
	}
	return pid, failure, nil
}

// launch starts the launcher process. It closes report.
func (p *Policy) launch(report int, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	fds := []int{report}
	defer func() {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
	}()
	// The kernel intersects layers, which a single list of patterns could not express.
	folders := p.Folders
	for _, scope := range p.Scopes {
		fd, err := p.newRuleset(scope, folders)
		if err != nil {
			return 0, err
		}
		fds, folders = append(fds, fd), nil
	}
	// The descriptors keep their numbers: passing them in attr.Files would overwrite descriptors
	// that the command inherits, such as make's job server.
	variable := launch.Variable + "="
	for _, fd := range fds {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0); err != nil {
			return 0, os.NewSyscallError("fcntl", err)
		}
		variable += strconv.Itoa(fd) + ","
	}
	if p.filtersSockets() {
		variable += launch.NoSockets + ","
	}
	if p.blocksTCP() {
		variable += launch.NoTCP + ","
	}
	launcher := *attr
	launcher.Env = append([]string{variable}, attr.Env...)
	return syscall.ForkExec("/proc/self/exe", append([]string{p.Program}, argv...), &launcher)
}
