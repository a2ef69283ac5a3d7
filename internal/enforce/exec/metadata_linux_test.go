package exec

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/enforce/confine"
)

// metadataChanges has each way to name a file, for each kind of change.
var metadataChanges = map[string]func(name string, fd int) error{
	"chmod":       func(name string, _ int) error { return unix.Chmod(name, 0o4777) },
	"fchmod":      func(_ string, fd int) error { return unix.Fchmod(fd, 0o600) },
	"proc-chmod":  func(_ string, fd int) error { return unix.Chmod(fmt.Sprint("/proc/self/fd/", fd), 0o640) },
	"chown":       func(name string, _ int) error { return unix.Chown(name, os.Getuid(), -1) },
	"lchown":      func(name string, _ int) error { return unix.Lchown(name, os.Getuid(), -1) },
	"fchown":      func(_ string, fd int) error { return unix.Fchown(fd, -1, os.Getgid()) },
	"empty-chown": func(_ string, fd int) error { return unix.Fchownat(fd, "", -1, os.Getgid(), unix.AT_EMPTY_PATH) },
	"utimensat":   func(name string, _ int) error { return unix.UtimesNano(name, []unix.Timespec{{Sec: 5}, {Sec: 6}}) },
	"utime":       func(name string, _ int) error { return unix.Utime(name, &unix.Utimbuf{Actime: 7, Modtime: 8}) },
	"utimes": func(name string, _ int) error {
		return unix.Utimes(name, []unix.Timeval{{Sec: 9}, {Sec: 10, Usec: 11}})
	},
	"setxattr":     func(name string, _ int) error { return unix.Setxattr(name, "user.a", []byte("b"), 0) },
	"fremovexattr": func(_ string, fd int) error { return unix.Fremovexattr(fd, "user.old") },
}

// Run as "metadata CHANGE FILE", this binary makes one change. Run as "supervise LINE", it is
// exec without a cluster. Run as "confine DIR LINE", it confines the line to DIR.
func init() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "metadata":
		var fd int
		if fd, err = unix.Open(args[2], unix.O_RDONLY, 0); err == nil {
			err = metadataChanges[args[1]](args[2], fd)
		}
	case len(args) == 2 && args[0] == "supervise", len(args) == 3 && args[0] == "confine":
		c, _ := Shell(args[len(args)-1])
		if args[0] == "confine" {
			c.policy = &confine.Policy{ABI: confine.ABI(), Scopes: [][]string{{"file:" + args[1] + "/**"}}}
		}
		var result Result
		if result, err = supervise(context.Background(), c, nil); err == nil {
			os.Exit(result.ExitCode)
		}
	default:
		return
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (f *sandboxFixture) stat(name string) (stat unix.Stat_t) {
	check(f.t, unix.Stat(f.root+"/"+name, &stat))
	return stat
}

func newMetadataFixture(t *testing.T) *sandboxFixture {
	return newSandboxFixture(t, 1, "ROOT/app/**", "read:ROOT/lib/**", "ROOT/logs/*.log", "read:file:"+confine.Existing(os.Args[0])[0])
}

func TestMetadataChangesStayInTheScope(t *testing.T) {
	f := newMetadataFixture(t)
	check(t, os.Symlink("../../private/key", f.root+"/app/docs/link"))
	for _, name := range []string{"app/a.txt", "lib/l.txt"} {
		if err := unix.Setxattr(f.root+"/"+name, "user.old", nil, 0); err != nil {
			t.Skipf("this file system has no extended attributes: %v", err)
		}
	}
	outside := []string{"lib/l.txt", "private/key", "private", "logs/b.txt", "app/conf/keys/alice"}
	before := map[string]unix.Stat_t{}
	for _, name := range outside {
		before[name] = f.stat(name)
	}
	all := "true"
	for change := range metadataChanges {
		command := os.Args[0] + " metadata " + change
		all += fmt.Sprintf(" && %s app/a.txt && %[1]s lib/l.txt | grep -q 'not permitted'", command)
	}
	f.expect(true, all)
	f.expect(false, "chmod 4777 private/key", "chown 12345 private/key", "chmod 777 private", "chmod 777 app/docs/link",
		"cd app && chmod 777 ../logs/b.txt", "touch -c -d 2001-01-01 "+f.root+"/private/key", "chmod 644 app/conf/keys/alice")
	for _, name := range outside {
		if after := f.stat(name); after.Ctim != before[name].Ctim {
			t.Errorf("%s was changed", name)
		}
	}

	f.expect(true, "chmod 604 logs/a.log && touch -h -d 2001-01-01 app/docs/link && touch /dev/null && chmod +x $(mktemp)")
	f.expect(true, os.Args[0]+" metadata utimes app/a.txt")
	value := make([]byte, 8)
	n, err := unix.Getxattr(f.root+"/app/a.txt", "user.a", value)
	check(t, err)
	if mode, at := f.stat("logs/a.log").Mode&0o7777, f.stat("app/a.txt").Mtim; mode != 0o604 || at != (unix.Timespec{Sec: 10, Nsec: 11_000}) || string(value[:n]) != "b" {
		t.Errorf("the mode is %o, the time %v and the attribute %q", mode, at, value[:n])
	}
}

func TestBuildsKeepTheirMetadata(t *testing.T) {
	f := newMetadataFixture(t)
	f.expect(true, `cd app/docs && mkdir src out && echo x >src/run && chmod 750 src/run && ln -s run src/link && touch -d 2001-01-01 src/run &&
		tar --owner=12345 --group=12345 -cf $TMPDIR/a.tar src && tar -C out -xf $TMPDIR/a.tar && cp -a out/src copy && sed -i s/x/y/ src/run &&
		install -m 755 src/run installed && { chmod 600 missing 2>&1 | grep -q 'No such file'; }`)
	stat := f.stat("app/docs/copy/run")
	if stat.Mode&0o700 != 0o700 || time.Unix(stat.Mtim.Unix()).Year() > 2001 || os.Getuid() == 0 && stat.Uid != 12345 {
		t.Errorf("the copy has %+v", stat)
	}
	if _, err := osexec.LookPath("setpriv"); err == nil && os.Getuid() == 0 {
		f.expect(false, "cd app && setpriv --reuid 12345 chmod 777 a.txt") // it belongs to root
	}
}

// A command under another's seccomp listener can have none of its own.
func TestSetUserIDIsRefusedWithoutAListener(t *testing.T) {
	f := newMetadataFixture(t)
	nested := os.Args[0] + " confine " + f.root + "/app/docs "
	f.expect(true, nested+"'chmod 600 app/docs/d.txt'")
	f.expect(false, nested+"'chmod 4777 app/a.txt'", nested+"'chown 12345 app/a.txt'")
}

func TestCommandCannotLimitItsSupervisor(t *testing.T) {
	if _, err := osexec.LookPath("prlimit"); err != nil {
		t.Skip(err)
	}
	f := newMetadataFixture(t)
	f.expect(false, "prlimit --pid $PPID --core=0:")
	f.expect(true, "prlimit --pid $PPID --core && prlimit --nofile=64 true && ulimit -n 64")
}

func TestChildrenDoNotOutliveAKilledSupervisor(t *testing.T) {
	t.Parallel()
	read, write, err := os.Pipe()
	check(t, err)
	defer read.Close()
	// A signal is relayed only once the watchdog knows the group, so the test waits for one.
	supervisor := osexec.Command(os.Args[0], "supervise", `trap '' TERM; sleep 120 & trap 'echo started' TERM; kill $PPID; wait; wait`)
	supervisor.Stdout, supervisor.SysProcAttr = write, &syscall.SysProcAttr{Setpgid: true}
	check(t, supervisor.Start())
	check(t, write.Close())
	check(t, read.SetReadDeadline(time.Now().Add(testTimeout)))
	_, err = bufio.NewReader(read).ReadString('\n')
	check(t, err)
	check(t, syscall.Kill(-supervisor.Process.Pid, syscall.SIGKILL))
	_ = supervisor.Wait() // it was killed
	if _, err := io.Copy(io.Discard, read); err != nil {
		t.Fatalf("a process of the command is still running: %v", err)
	}
}

// BenchmarkConfinedChmod gives the cost of one change, from the command to exec and back.
func BenchmarkConfinedChmod(b *testing.B) {
	dir := confine.Existing(b.TempDir())[0]
	line := fmt.Sprintf("cd %s && touch f && yes f | head -n %d | xargs chmod 600", dir, b.N)
	supervisor := osexec.Command(os.Args[0], "confine", dir, line)
	if out, err := supervisor.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	used := supervisor.ProcessState.UserTime() + supervisor.ProcessState.SystemTime()
	b.ReportMetric(float64(used.Nanoseconds())/float64(b.N), "cpu-ns/op")
}
