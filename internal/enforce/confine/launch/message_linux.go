package launch

import (
	"syscall"
	"unsafe"
)

const (
	headerBytes = 4
	maxRights   = 8
)

// A Message passes between the supervisor and init or a launcher, over a stream socket. It is sent
// as its length, with the descriptors attached, and then its words, each with a zero byte after it.
type Message struct {
	Words []string
	FDs   []int
}

// Send writes m to a blocking socket.
func (m Message) Send(socket int) error {
	data := make([]byte, headerBytes)
	for _, word := range m.Words {
		terminated, err := syscall.ByteSliceFromString(word)
		if err != nil {
			return err
		}
		data = append(data, terminated...)
	}
	*(*uint32)(unsafe.Pointer(&data[0])) = uint32(len(data) - headerBytes)
	var rights []byte
	if len(m.FDs) > 0 {
		rights = syscall.UnixRights(m.FDs...)
	}
	for len(data) > 0 {
		switch n, err := syscall.SendmsgN(socket, data, rights, nil, syscall.MSG_NOSIGNAL); {
		case err == nil:
			data, rights = data[n:], nil
		case !is(err, syscall.EINTR):
			return err
		}
	}
	return nil
}

// Receive reads the next message. It fails with EPIPE once the other side is gone.
func Receive(socket int) (m Message, err error) {
	var length uint32
	if err := m.fill(socket, (*[headerBytes]byte)(unsafe.Pointer(&length))[:]); err != nil {
		return m, err
	}
	data := make([]byte, length)
	err = m.fill(socket, data)
	m.Words = fields(string(data), 0)
	return m, err
}

func (m *Message) fill(socket int, data []byte) error {
	control := make([]byte, syscall.CmsgSpace(4*maxRights))
	for len(data) > 0 {
		n, controlBytes, _, _, err := syscall.Recvmsg(socket, data, control, syscall.MSG_CMSG_CLOEXEC)
		switch {
		case is(err, syscall.EINTR):
			continue
		case err != nil:
			return err
		case n == 0:
			return syscall.EPIPE
		}
		if messages, _ := syscall.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
			m.FDs, _ = syscall.ParseUnixRights(&messages[0])
		}
		data = data[n:]
	}
	return nil
}

// Close closes the message's descriptors.
func (m Message) Close() { closeAll(m.FDs...) }

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}
