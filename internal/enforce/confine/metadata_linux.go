package confine

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
	"github.com/cain42/cain/internal/util/realpath"
)

// A metadataServer answers a command's calls to chmod, chown, utimes and setxattr, which
// Landlock leaves open. It opens the file, checks where that is, and makes the change
// itself. It never lets the call continue, because the command could swap the path
// after the check: see seccomp_unotify(2).
//
// Read-only mounts would refuse the same, but need a namespace, which containers and
// Ubuntu withhold, and would stop a rename from TMPDIR into the project.
type metadataServer struct {
	listener int
	calls    map[uint32]launch.Call
	hidden   []string
	// layers has the paths that each scope lets the command change.
	layers [][]allowedPath
}

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		number, _ uint32
		_         uint64
		arguments [6]uint64
	}
	notificationReply struct {
		id    uint64
		_     int64
		errno int32
		_     uint32
	}
)

// canReadChildren reports whether Yama lets a process read its descendants' memory.
func canReadChildren() bool {
	level, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return strings.TrimSpace(string(level)) < "2"
}

func (p *Policy) newMetadataServer() *metadataServer {
	s := &metadataServer{calls: launch.MetadataCalls(), hidden: p.Hidden}
	for i, scope := range p.Scopes {
		trees := []string{"/dev/pts"}
		if p.Temp != "" {
			trees = append(trees, p.Temp)
		}
		if i == 0 {
			trees = append(trees, p.Folders...)
		}
		layer := slices.DeleteFunc(allowedPaths(scope), func(a allowedPath) bool { return !a.write })
		for _, name := range trees {
			layer = append(layer, allowedPath{path: name, tree: true})
		}
		s.layers = append(s.layers, layer)
	}
	return s
}

// serve returns, and closes the listener, once the command's last process is gone.
func (s *metadataServer) serve() {
	defer unix.Close(s.listener)
	// This only makes the hand-over quicker, from Linux 6.6 on.
	_ = unix.IoctlSetInt(s.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
		// The kernel reports POLLERR if a signal arrives while it waits for the filter's lock.
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) || ready[0].Revents == unix.POLLERR {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var n notification
		if s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != 0 {
			continue // the caller was interrupted
		}
		reply := notificationReply{id: n.id}
		if err := s.change(&n); err != nil {
			errno := unix.EPERM
			errors.As(err, &errno)
			reply.errno = -int32(errno)
		}
		_ = s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the caller may be gone
	}
}

func (s *metadataServer) ioctl(request uintptr, argument unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(argument)); errno != unix.EINTR {
			return errno
		}
	}
}

func (s *metadataServer) change(n *notification) error {
	call, c := s.calls[n.number], &caller{dir: "/proc/" + strconv.Itoa(int(n.thread)), arguments: n.arguments}
	defer c.close()
	fd, err := c.openFile(call)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	apply, err := c.readChange(call, fd)
	switch {
	case err != nil:
		return err
	case !s.allows(fd, call):
		return unix.EPERM
	}
	return c.withCredentials(func() error {
		// If it has died, its number may be another process's by now.
		if errno := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); errno != 0 {
			return errno
		}
		return apply()
	})
}

func (s *metadataServer) allows(fd int, call launch.Call) bool {
	for range 3 { // another process of the command may be renaming it
		var stat unix.Stat_t
		name, err := os.Readlink(descriptorPath(fd))
		switch {
		case err != nil || unix.Fstat(fd, &stat) != nil:
			return false
		case stat.Nlink == 0 || !strings.HasPrefix(name, "/"):
			return true // it is in no folder, as with a pipe
		case isAt(name, &stat):
			return s.writable(name) || isTimes(call) && slices.Contains(devices, name) // as in "touch /dev/null"
		}
	}
	return false
}

// isAt reports whether a file really has the name that /proc gives for it. One on a
// detached mount does not.
func isAt(name string, file *unix.Stat_t) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Dev == file.Dev && stat.Ino == file.Ino
}

func (s *metadataServer) writable(name string) bool {
	covers := func(a allowedPath) bool { return name == a.path || a.tree && realpath.Within(name, a.path) }
	return !slices.ContainsFunc(s.hidden, func(hidden string) bool { return realpath.Within(name, hidden) }) &&
		!slices.ContainsFunc(s.layers, func(layer []allowedPath) bool { return !slices.ContainsFunc(layer, covers) })
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
