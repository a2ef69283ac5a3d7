package confine

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// An input is a stream that the command reads through a descriptor of its own.
type input struct{ given, reopened *os.File }

// close leaves the given file where the command stopped reading, as a shared descriptor would.
func (i input) close() {
	if offset, err := i.reopened.Seek(0, io.SeekCurrent); err == nil {
		_, _ = i.given.Seek(offset, io.SeekStart) // its owner may have closed it
	}
	_ = i.reopened.Close()
}

// stream returns what the command gets in place of file. A descriptor keeps the mount
// or the network that it was opened in, whatever namespaces its holder is in.
func (n *Namespaces) stream(file, null *os.File) (*os.File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	nullInfo, err := null.Stat()
	switch {
	case err != nil || os.SameFile(info, nullInfo):
		return null, err
	case info.IsDir():
		return nil, errors.New("a standard stream is a folder")
	case info.Mode()&os.ModeSocket != 0 && !keepsItsPeer(int(file.Fd())):
		return nil, errors.New("a standard stream is a socket that could be connected elsewhere: put a pipe in between, as with `| cat`")
	case info.Mode().IsRegular():
		return n.readOnly(file, info), nil
	}
	return file, nil
}

// keepsItsPeer is false for TCP too, which can be disconnected and connected again.
func keepsItsPeer(socket int) bool {
	peer, _ := unix.Getpeername(socket)
	_, local := peer.(*unix.SockaddrUnix)
	kind, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE)
	return local && err == nil && kind != unix.SOCK_DGRAM
}

// readOnly opens a file that is only for reading again, on a read-only mount. It returns any
// other as it is, and also one that this process cannot open by name, such as a here-document.
func (n *Namespaces) readOnly(file *os.File, info os.FileInfo) *os.File {
	n.mu.Lock()
	defer n.mu.Unlock()
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE != unix.O_RDONLY || n.requests < 0 {
		return file
	}
	name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd()))
	fd, err := openPath(int(n.host.Fd()), name)
	if err != nil {
		return file
	}
	defer unix.Close(fd)
	name = fmt.Sprint("/proc/self/fd/", fd)
	if found, err := os.Stat(name); err != nil || !os.SameFile(found, info) {
		return file
	}
	reopened, err := os.Open(name)
	if err != nil {
		return file
	}
	if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
		_, _ = reopened.Seek(offset, io.SeekStart) // it is the same file
	}
	n.inputs = append(n.inputs, input{file, reopened})
	return reopened
}
