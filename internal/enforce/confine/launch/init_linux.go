package launch

import (
	"errors"
	"strconv"
	"sync"
	"syscall"
	"unsafe"
)

// Init is the value of Variable that makes this program process 1 of new namespaces. It then
// answers requests on descriptor 3, and writes the command's wait statuses, four bytes each, to descriptor 4.
// It exits when the supervisor's end of the first closes, and the kernel then kills every process inside.
//
// It keeps its capabilities in the namespaces, but the command cannot use them: init is not
// dumpable, lies outside the command's Landlock domain, and takes requests from nobody else.
const Init = "init"

const requestsFD, statusesFD = 3, 4

// A request's first word is one of these. The reply has no words, or else an errno, the step that failed, and a message.
const (
	// SetUp takes a user and a group to map, both empty if the supervisor has mapped them, and
	// then the mounts. It returns the root folder, and a read-only copy of the host's that is mounted nowhere.
	SetUp = "setup"
	// Socket takes an address family, and returns a non-blocking TCP socket.
	Socket = "socket"
	// Terminal returns a new master and its slave.
	Terminal = "terminal"
	// Start takes the launcher's options, the working directory, the number of variables, these, the
	// program and its argv. Its descriptors are the three streams, the ruleset, and perhaps a terminal.
	Start = "start"
	// Signal takes the number of a signal for the command's process group.
	Signal = "signal"
	// Pause stops every process, and Resume continues those that it lists, and the command's group.
	Pause  = "pause"
	Resume = "resume"
	// Hold takes a thread, which then cannot run before Resume, whatever signal it gets.
	Hold = "hold"
	// Guard takes a mount of the kind Protect or Cover that SetUp has made, and makes it again.
	Guard = "guard"
)

// The steps whose failure means something of its own to the supervisor.
const (
	StepPrepare = "prepare the namespaces"
	StepProc    = "mount /proc"
	StepExec    = "exec"
)

const (
	sysCloseRange, closeOnExec = 436, 1 << 2
	getPeer                    = 0x5441 // TIOCGPTPEER
)

type initProcess struct {
	// mu keeps a status from being collected while a request changes what it means.
	mu      sync.Mutex
	command int
	paused  bool
	tracer  tracer
	mounter mounter
	// program is the launcher's file.
	program int
}

func runInit() {
	if syscall.Getpid() != 1 {
		return
	}
	// Process 1 ignores a signal that has no handler, whereas Go's handlers would end it.
	// Those that nohup and a shell's background jobs ignore stay ignored, for the command to inherit.
	const ignored = 1
	for sig := syscall.SIGHUP; sig <= syscall.SIGSYS; sig++ {
		if sig == syscall.SIGURG { // the scheduler's
			continue
		}
		if old := swapAction(sig, signalAction{}); sig <= syscall.SIGINT && old[0] == ignored {
			swapAction(sig, old)
		}
	}
	p := new(initProcess)
	for {
		request, err := Receive(requestsFD)
		if err != nil {
			return
		}
		var reply Message
		reply.FDs, err = p.answer(request.Words[0], request.Words[1:], request.FDs)
		request.Close()
		if err != nil {
			f := &failure{}
			errors.As(err, &f)
			reply = Message{Words: []string{strconv.Itoa(int(errnoOf(err))), f.step, err.Error()}}
		}
		if reply.Send(requestsFD) != nil {
			return
		}
		reply.Close()
	}
}

func (p *initProcess) answer(request string, words []string, fds []int) ([]int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch request {
	case SetUp:
		if err := prepare(words[0], words[1]); err != nil {
			return nil, failed(StepPrepare, err)
		}
		var err error
		if p.program, err = openProgram(); err != nil {
			return nil, failed("open this program", err)
		}
		host, err := copyPath("/", attributes[ReadOnly])
		if err != nil {
			return nil, failed(StepPrepare, failed("copy the mounts", err))
		}
		if err := p.mounter.mountAll(words[2:]); err != nil {
			return nil, err
		}
		root, err := openPath("/")
		return []int{root, host}, err
	case Socket:
		fd, err := syscall.Socket(integer(words[0]), syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
		return []int{fd}, err
	case Terminal:
		return openTerminal()
	case Start:
		return nil, p.start(words, fds)
	case Signal:
		return nil, p.signal(syscall.Signal(integer(words[0])))
	case Pause:
		p.paused = true
		_ = syscall.Kill(-1, syscall.SIGSTOP) // these fail only if the processes have ended
		return nil, nil
	case Hold:
		if p.tracer == nil {
			p.tracer = newTracer()
		}
		return nil, p.tracer.hold(integer(words[0]))
	case Guard:
		return nil, p.mounter.change(words[0], words[1], words[2])
	case Resume:
		p.paused = false
		for _, pid := range words {
			_ = syscall.Kill(integer(pid), syscall.SIGCONT)
		}
		_ = p.signal(syscall.SIGCONT)
		if p.tracer != nil {
			p.tracer.release()
			p.tracer = nil
		}
		return nil, nil
	}
	return nil, syscall.EINVAL
}

func (p *initProcess) signal(sig syscall.Signal) error {
	if p.command == 0 {
		return syscall.ESRCH
	}
	group, err := syscall.Getpgid(p.command)
	if err != nil || group == 1 { // it has ended, or joined init's group
		group = p.command
	}
	return syscall.Kill(-group, sig)
}

// A signalAction is the kernel's struct sigaction, which begins with the handler.
type signalAction [4]uint64

func swapAction(sig syscall.Signal, action signalAction) (old signalAction) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), maskBytes, 0, 0)
	return old
}

// openProgram opens this program on a mount of the namespace, which becomes read-only. /proc/self/exe
// leads to the host's mount, and a script that names it as its interpreter would be left with that.
// It is used only if the program has been removed or replaced, when its mode no longer matters.
func openProgram() (int, error) {
	const self = "/proc/self/exe"
	name := make([]byte, syscall.PathMax)
	if n, err := syscall.Readlink(self, name); err == nil {
		if fd, err := openPath(string(name[:n])); err == nil {
			var running, found syscall.Stat_t
			if syscall.Stat(self, &running) == nil && syscall.Fstat(fd, &found) == nil && running.Dev == found.Dev && running.Ino == found.Ino {
				return fd, nil
			}
			closeAll(fd)
		}
	}
	return syscall.Open(self, pathOnly|syscall.O_CLOEXEC, 0)
}

func integer(word string) int {
	n, _ := strconv.Atoi(word)
	return n
}

// prepare does what needs no mount. Init maps an ordinary user itself, because a supervisor that
// is not dumpable cannot open the maps of a child that has yet to exec.
func prepare(user, group string) error {
	if user != "" {
		for _, file := range [][2]string{{"setgroups", "deny"}, {"uid_map", user + " " + user + " 1"}, {"gid_map", group + " " + group + " 1"}} {
			fd, err := syscall.Open("/proc/self/"+file[0], syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
			if err == nil {
				_, err = syscall.Write(fd, []byte(file[1]))
				closeAll(fd)
			}
			if err != nil {
				return failed("write "+file[0], err)
			}
		}
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return failed("prctl", errno)
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return failed("make the mounts private", err)
	}
	return failed("raise loopback", raiseLoopback())
}

func raiseLoopback() error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeAll(fd)
	request := struct {
		name  [syscall.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [syscall.IFNAMSIZ]byte{'l', 'o'}, flags: syscall.IFF_UP}
	_, err = result(syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request))))
	return err
}

func openTerminal() ([]int, error) {
	const flags = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, err := syscall.Open(terminals+"/ptmx", flags|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	var locked int32
	slave, err := result(syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSPTLCK, uintptr(unsafe.Pointer(&locked))))
	if err == nil {
		slave, err = result(syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), getPeer, flags))
	}
	if err != nil {
		closeAll(master)
	}
	return []int{master, slave}, err
}

// start returns once the program runs. Init leads the session, so that the command's group is
// not an orphan, whose stops from the terminal the kernel would discard.
func (p *initProcess) start(words []string, fds []int) error {
	if p.command != 0 {
		return syscall.EBUSY
	}
	options, dir, count, words := words[0], words[1], integer(words[2]), words[3:]
	if err := syscall.Chdir(dir); err != nil {
		return errors.New("enter " + strconv.Quote(dir) + ": " + err.Error()) // no errno, which would be taken for the program's
	}
	sys := &syscall.SysProcAttr{Setpgid: true}
	if len(fds) > 4 {
		sys.Foreground, sys.Ctty = true, fds[4]
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(sys.Ctty), syscall.TIOCSCTTY, 0); errno != 0 {
			return failed("take the terminal", errno)
		}
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return failed("socketpair", err)
	}
	defer closeAll(pair[0])
	env := []string{Variable + "=3,4," + Isolated + "," + options}
	for _, variable := range words[:count] {
		env = append(env, forCommand+variable)
	}
	pid, err := syscall.ForkExec("/proc/self/fd/5", words[count:], &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{uintptr(fds[0]), uintptr(fds[1]), uintptr(fds[2]), uintptr(pair[1]), uintptr(fds[3]), uintptr(p.program)},
		Sys:   sys,
	})
	closeAll(pair[1])
	if err != nil {
		return errors.New("start the launcher: " + err.Error())
	}
	if report, err := Receive(pair[0]); err == nil {
		if errno := integer(report.Words[0]); errno != 0 {
			return failed(StepExec, syscall.Errno(errno))
		}
		return errors.New(report.Words[1])
	}
	p.command = pid
	go p.reap()
	return nil
}

// reap collects every process that ends, and reports on the command, until there are none.
func (p *initProcess) reap() {
	const anyChild, options = 0, syscall.WEXITED | syscall.WSTOPPED | syscall.WNOWAIT | syscall.WALL
	for ended := false; ; {
		var info [128]byte
		if _, _, errno := syscall.Syscall6(syscall.SYS_WAITID, anyChild, 0, uintptr(unsafe.Pointer(&info)), options, 0, 0); errno == syscall.ECHILD {
			return
		}
		var status syscall.WaitStatus
		p.mu.Lock()
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED|syscall.WALL, nil)
		held := status>>16 != 0 // a ptrace event
		wanted := pid == p.command && !ended && !held && (!p.paused || status.StopSignal() != syscall.SIGSTOP)
		p.mu.Unlock()
		if wanted {
			_, _ = syscall.Write(statusesFD, (*[4]byte)(unsafe.Pointer(&status))[:])
			ended = !status.Stopped()
		}
	}
}
