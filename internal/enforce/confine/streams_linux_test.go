package confine

import (
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnInputFileCannotBeChanged(t *testing.T) {
	const text = "one\ntwo\nthree\n"
	for _, abi := range []int{1, ABI()} {
		for _, name := range []string{"home/src/app/.git/config", "home/.profile"} {
			f := newFixture(t, name)
			f.ABI, f.Isolation.ReadOnly = abi, []string{f.project + "/.git/config"}
			check(t, os.WriteFile(f.root+"/"+name, []byte(text), 0))
			in, err := os.Open(f.root + "/" + name)
			check(t, err)
			defer in.Close()
			check(t, in.Chmod(0o600))
			_, err = in.Seek(int64(len("one\n")), io.SeekStart)
			check(t, err)
			n, spec := f.isolate(), f.spec(`chmod 666 /dev/stdin; echo more >>/dev/stdin; read line; test $line = two && grep -q one /dev/stdin`)
			spec.Files[0] = in
			check(t, n.Start(spec))
			status := <-n.Statuses()
			n.Kill()
			info, err := in.Stat()
			check(t, err)
			if rest, _ := io.ReadAll(in); status != 0 || info.Mode() != 0o600 || string(rest) != "three\n" {
				t.Errorf("ABI %d, %s: status %#x, mode %v, and %q is left", abi, name, status, info.Mode(), rest)
			}
		}
	}
}

func TestAStreamCannotBeConnectedElsewhere(t *testing.T) {
	f := newFixture(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	defer conn.Close()
	tcp, err := conn.(*net.TCPConn).File()
	check(t, err)
	defer tcp.Close()
	pair := func(kind int) *os.File {
		fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		check(t, err)
		file := os.NewFile(uintptr(fds[0]), "socket")
		t.Cleanup(func() { _, _ = file.Close(), unix.Close(fds[1]) })
		return file
	}
	for stream, refused := range map[*os.File]bool{tcp: true, pair(unix.SOCK_DGRAM): true, pair(unix.SOCK_STREAM): false} {
		spec := f.spec("true")
		spec.Files[1] = stream
		if err := f.isolate().Start(spec); (err != nil) != refused || refused && !strings.Contains(err.Error(), "pipe") {
			t.Errorf("%s: %v", stream.Name(), err)
		}
	}
}
