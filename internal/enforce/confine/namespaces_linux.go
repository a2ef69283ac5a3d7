package confine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

// Namespaces are the user, mount, network, PID and IPC namespaces of one command. They
// last until Kill, or until this process ends in any way.
type Namespaces struct {
	policy *Policy
	view   *view
	init   *os.Process
	// root is the root folder inside, host is a read-only copy of the host's, and reports has the command's statuses from init.
	root, host, reports *os.File
	statuses            chan syscall.WaitStatus
	kill                sync.Once

	// mu allows one request at a time. requests is -1 after Kill.
	mu       sync.Mutex
	requests int
	inputs   []input

	// pausing guards beforePause, which has the states that Pause found, and the threads that init holds, until Resume.
	pausing     sync.Mutex
	beforePause map[int]byte
	held        map[int]bool
}

var errEnded = fmt.Errorf("the sandbox has ended: %w", os.ErrProcessDone)

// Isolate makes the namespaces and their mounts. It also makes this process non-dumpable, so that
// its user's other processes cannot read its keys. If the system is at fault, the error is an *Unavailable.
func (p *Policy) Isolate() (*Namespaces, error) {
	if len(p.Scopes) == 0 {
		return nil, errors.New("there is no scope to confine it to")
	}
	if err := checkKernel(p.ABI); err != nil {
		return nil, err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	n := &Namespaces{policy: p, statuses: make(chan syscall.WaitStatus, 1)}
	ids, err := n.startInit()
	if err != nil {
		return nil, diagnose(err, os.DirFS("/"))
	}
	go n.forwardStatuses()
	if err := n.setUp(ids); err != nil {
		n.Kill()
		return nil, err
	}
	p.isolated = true
	return n, nil
}

// startInit returns the user and group that init has to map itself.
func (n *Namespaces) startInit() (ids []string, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "requests")
	defer theirs.Close()
	defer func() {
		if err != nil {
			_, _ = unix.Close(pair[0]), n.reports.Close()
		}
	}()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	var reporter *os.File
	if n.reports, reporter, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer reporter.Close()
	sys := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		Setsid:      true,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE, unix.CAP_SYS_PTRACE},
	}
	ids = []string{strconv.Itoa(os.Geteuid()), strconv.Itoa(os.Getegid())}
	if mayMapEveryone() {
		ids, sys.UidMappings, sys.GidMappings = []string{"", ""}, sameIDs("uid_map"), sameIDs("gid_map")
	}
	n.requests = pair[0]
	n.init, err = os.StartProcess("/proc/self/exe", []string{"cainctl-init"}, &os.ProcAttr{
		Dir: "/", Env: []string{launch.Variable + "=" + launch.Init}, Files: []*os.File{null, null, null, theirs, reporter}, Sys: sys,
	})
	if err != nil {
		return nil, &initError{stepClone, stepClone + ": " + cmp.Or(errors.Unwrap(err), err).Error(), err}
	}
	return ids, nil
}

func mayMapEveryone() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && os.Geteuid() == 0 && sets[0].Effective&needed == needed
}

// sameIDs maps each id that this process's namespace has to itself, so that root sees files' real owners.
func sameIDs(file string) (ids []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	return ids
}

func (n *Namespaces) setUp(ids []string) (err error) {
	if n.view, err = n.policy.newView(); err != nil {
		return err
	}
	fds, err := n.ask(nil, slices.Concat([]string{launch.SetUp}, ids, n.view.words())...)
	if n.view.home != "" && (errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EEXIST)) {
		return fmt.Errorf("%w: a link or another file is in the way, there or in the private home %q; remove it", err, n.policy.Isolation.Home)
	} else if err != nil {
		return diagnose(err, os.DirFS("/"))
	}
	n.root, n.host = os.NewFile(uintptr(fds[0]), "/"), os.NewFile(uintptr(fds[1]), "/")
	return nil
}

// An initError is a failure of init, or to start it.
type initError struct {
	step, text string
	cause      error
}

func (e *initError) Error() string { return e.text }
func (e *initError) Unwrap() error { return e.cause }

// ask sends init a request, and returns the descriptors of its reply.
func (n *Namespaces) ask(fds []int, words ...string) ([]int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return nil, errEnded
	}
	var reply launch.Message
	err := launch.Message{Words: words, FDs: fds}.Send(n.requests)
	if err == nil {
		reply, err = launch.Receive(n.requests)
	}
	switch {
	case errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return nil, errEnded
	case err != nil:
		return nil, err
	case len(reply.Words) > 0:
		errno, _ := strconv.Atoi(reply.Words[0])
		return nil, &initError{reply.Words[1], reply.Words[2], syscall.Errno(errno)}
	case len(reply.FDs) < map[string]int{launch.SetUp: 2, launch.Socket: 1, launch.Terminal: 2}[words[0]]:
		reply.Close()
		return nil, unix.EMFILE // the kernel drops those that this process has no room for
	}
	return reply.FDs, nil
}

// OpenTerminal makes a terminal in the command's own /dev/pts. The master supports deadlines.
func (n *Namespaces) OpenTerminal() (master, slave *os.File, err error) {
	fds, err := n.ask(nil, launch.Terminal)
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "/dev/ptmx"), os.NewFile(uintptr(fds[1]), "terminal"), nil
}

// Start runs the one command of these namespaces. If exec fails, the error is its bare errno.
func (n *Namespaces) Start(spec Spec) error {
	null, err := n.openNull()
	if err != nil {
		return err
	}
	defer null.Close()
	defer runtime.KeepAlive(spec)
	var fds []int
	var streams []uintptr
	for _, file := range spec.Files {
		if file, err = n.stream(cmp.Or(file, null), null); err != nil {
			return err
		}
		fds, streams = append(fds, int(file.Fd())), append(streams, file.Fd())
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return err
	}
	n.makeInHome(dir)
	ruleset, err := n.newRuleset(streams)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	if fds = append(fds, ruleset); spec.Terminal != nil {
		fds = append(fds, int(spec.Terminal.Fd()))
	}
	words := slices.Concat([]string{launch.Start, n.options(), dir, strconv.Itoa(len(spec.Env))}, spec.Env, []string{n.programInside(spec.Path)}, spec.Argv)
	if _, err := n.ask(fds, words...); err != nil {
		if failure, ok := errors.AsType[*initError](err); ok && failure.step == launch.StepExec {
			return failure.cause
		}
		return err
	}
	return nil
}

// openNull opens /dev/null on its read-only mount inside. Through the host's, root could change its mode.
func (n *Namespaces) openNull() (*os.File, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return nil, errEnded
	}
	return os.OpenFile(n.hostPath(os.DevNull), os.O_RDWR, 0)
}

// hostPath returns this process's path to a file inside. It holds only while mu is locked.
func (n *Namespaces) hostPath(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d%s", n.root.Fd(), name)
}

func (n *Namespaces) newRuleset(streams []uintptr) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.requests < 0 {
		return 0, errEnded
	}
	return n.view.newRuleset(n.policy, int(n.root.Fd()), streams)
}

func (n *Namespaces) options() (options string) {
	if n.policy.filtersSockets() {
		options += launch.NoSockets + ","
	}
	if n.view.anyOwner {
		options += launch.AnyOwner + ","
	}
	return options
}

// makeInHome creates a working directory that lies in the home but outside the scope.
func (n *Namespaces) makeInHome(dir string) {
	if on := n.view.at(dir); on.private() && on.target == n.view.home {
		if home, err := os.OpenRoot(on.source); err == nil {
			_, _ = home.MkdirAll("."+strings.TrimPrefix(dir, on.target), 0o700), home.Close() // entering it reports a failure
		}
	}
}

// programInside resolves a link in the real home, such as one in ~/.local/bin, that is not shown.
func (n *Namespaces) programInside(name string) string {
	if real := Existing(name); real != nil && filepath.IsAbs(name) && n.view.at(name).private() {
		return real[0]
	}
	return name
}

func (n *Namespaces) forwardStatuses() {
	defer close(n.statuses)
	defer n.reports.Close()
	for {
		var status syscall.WaitStatus
		if binary.Read(n.reports, binary.NativeEndian, &status) != nil {
			status = syscall.WaitStatus(syscall.SIGKILL) // it went with init
		}
		select {
		case <-n.statuses: // a stop that nobody has read is out of date
		default:
		}
		if n.statuses <- status; !status.Stopped() {
			return
		}
	}
}

// Statuses has the command's stops, other than by Pause, and then its end. It is closed after that.
// The processes that the command started live on until Kill.
func (n *Namespaces) Statuses() <-chan syscall.WaitStatus { return n.statuses }

// Signal signals the command's process group.
func (n *Namespaces) Signal(sig syscall.Signal) error {
	_, err := n.ask(nil, launch.Signal, strconv.Itoa(int(sig)))
	return err
}

// Kill ends every process inside, and returns when all are gone: the kernel reports the end
// of a namespace's first process only after the others'. It may be called again, and at any time.
func (n *Namespaces) Kill() {
	n.kill.Do(func() {
		_ = n.init.Kill()
		_, _ = n.init.Wait()
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, i := range n.inputs {
			i.close()
		}
		_, _, _ = unix.Close(n.requests), n.root.Close(), n.host.Close()
		n.requests = -1
	})
}
