package confine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine/launch"
)

const maxAttributeName, maxAttributeValue = 256, 64 << 10

// A caller is a thread of the command that waits in a system call.
type caller struct {
	dir       string // in /proc
	arguments [6]uint64
	memory    *os.File
}

func (c *caller) close() {
	if c.memory != nil {
		c.memory.Close()
	}
}

// read returns up to size bytes: fewer if the mapping ends.
func (c *caller) read(address uint64, size int) (data []byte, err error) {
	if c.memory == nil {
		if c.memory, err = os.Open(c.dir + "/mem"); err != nil {
			return nil, unix.EPERM
		}
	}
	data = make([]byte, size)
	n, _ := c.memory.ReadAt(data, int64(address))
	if n == 0 && size > 0 {
		return nil, unix.EFAULT
	}
	return data[:n], nil
}

func (c *caller) readAll(address uint64, size int) ([]byte, error) {
	data, err := c.read(address, size)
	if err == nil && len(data) < size {
		return nil, unix.EFAULT
	}
	return data, err
}

func (c *caller) readString(address uint64, limit int) (string, error) {
	data, err := c.read(address, limit)
	text, _, ended := bytes.Cut(data, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}

func isTimes(call launch.Call) bool {
	return call.Change == launch.TimesNano || call.Change == launch.TimesMicro || call.Change == launch.TimesSeconds
}

// openFile returns an O_PATH descriptor of the file that the call names.
func (c *caller) openFile(call launch.Call) (int, error) {
	from, address, flags := int32(unix.AT_FDCWD), c.arguments[call.Values()-1], uint32(0)
	if call.Form == launch.ByFolder || call.Form == launch.ByDescriptor {
		from = int32(c.arguments[0])
	}
	if call.Flags != 0 {
		flags = uint32(c.arguments[call.Flags])
	}
	if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return 0, unix.EINVAL
	}
	if call.Form == launch.ByDescriptor || call.Form == launch.ByFolder && isTimes(call) && address == 0 {
		if from < 0 {
			return 0, unix.EBADF
		}
		return c.openDescriptor(from)
	}
	name, err := c.readString(address, unix.PathMax)
	if err != nil {
		return 0, err
	}
	if name == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return c.openDescriptor(from)
	}
	how := unix.O_PATH | unix.O_CLOEXEC
	if call.Form == launch.ByLink || flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how |= unix.O_NOFOLLOW
	}
	if strings.HasPrefix(name, "/") {
		return unix.Open(c.ownPath(name), how, 0)
	}
	folder, err := c.openDescriptor(from)
	if err != nil {
		return 0, err
	}
	defer unix.Close(folder)
	return unix.Openat(folder, name, how, 0)
}

// ownPath translates the paths that mean something else in each process. C libraries
// implement lchmod with one.
func (c *caller) ownPath(name string) string {
	for prefix, own := range map[string]string{
		"/proc/self/": "/", "/proc/thread-self/": "/", "/dev/fd/": "/fd/", "/dev/stdin/": "/fd/0/", "/dev/stdout/": "/fd/1/", "/dev/stderr/": "/fd/2/",
	} {
		if rest, ok := strings.CutPrefix(name+"/", prefix); ok {
			return strings.TrimSuffix(c.dir+own+rest, "/")
		}
	}
	return name
}

func (c *caller) openDescriptor(number int32) (int, error) {
	name := c.dir + "/cwd"
	if number != unix.AT_FDCWD {
		name = c.dir + "/fd/" + strconv.Itoa(int(number))
	}
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return fd, err
}

// readChange returns a function that does to fd what the call asks for. The descriptor's
// path in /proc leads to the file itself, even if that is a link.
func (c *caller) readChange(call launch.Call, fd int) (apply func() error, err error) {
	file, values := descriptorPath(fd), c.arguments[call.Values():]
	switch {
	case call.Change == launch.Mode:
		return func() error { return unix.Chmod(file, uint32(values[0])) }, nil
	case call.Change == launch.Owner:
		return func() error { return unix.Chown(file, int(int32(values[0])), int(int32(values[1]))) }, nil
	case isTimes(call):
		times, err := c.readTimes(call.Change, values[0])
		return func() error { return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0) }, err
	}
	name, err := c.readString(values[0], maxAttributeName)
	switch {
	case err != nil:
		return nil, err
	case call.Change == launch.RemoveAttribute:
		return func() error { return unix.Removexattr(file, name) }, nil
	case values[2] > maxAttributeValue:
		return nil, unix.E2BIG
	}
	value, err := c.readAll(values[1], int(values[2]))
	return func() error { return unix.Setxattr(file, name, value, int(int32(values[3]))) }, err
}

// readTimes returns nil for "now".
func (c *caller) readTimes(change launch.Change, address uint64) ([]unix.Timespec, error) {
	if address == 0 {
		return nil, nil
	}
	times := make([]unix.Timespec, 2)
	if change == launch.TimesSeconds {
		data, err := c.readAll(address, 16)
		for i := 0; i < 2 && err == nil; i++ {
			_, err = binary.Decode(data[8*i:], binary.NativeEndian, &times[i].Sec)
		}
		return times, err
	}
	data, err := c.readAll(address, binary.Size(times))
	if err == nil {
		_, err = binary.Decode(data, binary.NativeEndian, times)
	}
	if change == launch.TimesMicro {
		times[0].Nsec, times[1].Nsec = times[0].Nsec*1000, times[1].Nsec*1000
	}
	return times, err
}

// withCredentials runs do with the caller's user, group and capabilities, so that root
// does nothing for a command that the kernel would refuse it. Anyone else has the caller's already.
func (c *caller) withCredentials(do func() error) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	if err := unix.Capget(&header, &own[0]); err != nil {
		return err
	} else if own[0].Effective|own[1].Effective == 0 {
		return do()
	}
	status, err := os.ReadFile(c.dir + "/status")
	if err != nil {
		return err
	}
	last := func(field string, base int) uint64 {
		_, rest, _ := strings.Cut(string(status), "\n"+field+":")
		line, _, _ := strings.Cut(rest, "\n")
		line = strings.TrimSpace(line)
		n, parseErr := strconv.ParseUint(line[strings.LastIndexByte(line, '\t')+1:], base, 64)
		err = errors.Join(err, parseErr)
		return n
	}
	uid, gid, capabilities := int(last("Uid", 10)), int(last("Gid", 10)), last("CapEff", 16)
	if err != nil {
		return err
	}
	lowered := own
	lowered[0].Effective, lowered[1].Effective = own[0].Effective&uint32(capabilities)&launch.KeptCapabilities, 0

	runtime.LockOSThread() // all three belong to the thread
	defer runtime.UnlockOSThread()
	ownGID, _ := unix.SetfsgidRetGid(gid)
	ownUID, _ := unix.SetfsuidRetUid(uid)
	if err = unix.Capset(&header, &lowered[0]); err == nil {
		err = do()
	}
	// Going back to what the thread had is always permitted.
	_, _, _ = unix.Setfsuid(ownUID), unix.Setfsgid(ownGID), unix.Capset(&header, &own[0])
	return err
}
