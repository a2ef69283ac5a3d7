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
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, os.NewSyscallError("socketpair", err)
	}
	server := p.newMetadataServer()
	if pid, err = p.launch(pair[1], argv, attr); err != nil {
		return 0, nil, errors.Join(err, unix.Close(pair[0]))
	}
	reason, fds := receive(pair[0], 0)
	if p.guardsMetadata = len(fds) > 0; p.guardsMetadata {
		server.listener = fds[0]
		go server.serve()
	}
	return pid, func() error {
		defer unix.Close(pair[0])
		if reason == launch.Ready {
			reason, _ = receive(pair[0], unix.MSG_DONTWAIT)
		}
		if reason != "" {
			return errors.New(reason)
		}
		return nil
	}, nil
}

// receive returns the launcher's next message, or "" if there is none.
func receive(socket, flags int) (text string, fds []int) {
	data, control := make([]byte, 256), make([]byte, unix.CmsgSpace(4))
	for {
		n, controlBytes, _, _, err := unix.Recvmsg(socket, data, control, flags|unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return "", nil
		}
		if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
			fds, _ = unix.ParseUnixRights(&messages[0])
		}
		return string(data[:n]), fds
	}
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
	if !canReadChildren() {
		variable += launch.NoListener + ","
	}
	launcher := *attr
	launcher.Env = append([]string{variable}, attr.Env...)
	return syscall.ForkExec("/proc/self/exe", append([]string{p.Program}, argv...), &launcher)
}
