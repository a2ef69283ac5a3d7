package confine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const nobody = 65534

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a scratch tree with a home, a project in that, and a private home.
type fixture struct {
	testing.TB
	Policy
	root, project string
}

func newFixture(t testing.TB, files ...string) *fixture {
	if err := Probe(); err != nil {
		t.Skip(err)
	}
	root := Existing(t.TempDir())[0]
	f := &fixture{TB: t, root: root, project: root + "/home/src/app"}
	t.Setenv("HOME", root+"/home")
	for _, name := range append(files, "home/src/app/main", "private/state", "tmp/file") {
		check(t, os.MkdirAll(filepath.Dir(root+"/"+name), 0o755))
		check(t, os.WriteFile(root+"/"+name, []byte(name+"\n"), 0o644))
	}
	f.Policy = Policy{ABI: ABI(), Scopes: [][]string{{"file:" + f.project + "/**"}}, Temp: root + "/tmp",
		Program: Existing(os.Args[0])[0], Isolation: &Isolation{Home: root + "/private"}}
	return f
}

func (f *fixture) allow(patterns ...string) {
	for _, pattern := range patterns {
		f.Scopes[0] = append(f.Scopes[0], strings.Replace(pattern, "ROOT", "file:"+f.root, 1))
	}
}

func (f *fixture) isolate() *Namespaces {
	f.Helper()
	n, err := f.Isolate()
	check(f, err)
	f.Cleanup(n.Kill)
	return n
}

func (f *fixture) spec(script string) Spec {
	return Spec{Path: "/bin/sh", Argv: []string{"sh", "-c", script}, Dir: f.project,
		Env: []string{"PATH=/usr/bin:/bin", "HOME=" + f.root + "/home", "ROOT=" + f.root, "SELF=" + f.Program}}
}

// start returns the script's output, which ends when every process has.
func (f *fixture) start(n *Namespaces, script string) *bufio.Reader {
	f.Helper()
	r, w, err := os.Pipe()
	check(f, err)
	defer w.Close()
	f.Cleanup(func() { r.Close() })
	spec := f.spec(script)
	spec.Files = [3]*os.File{nil, w, w}
	check(f, n.Start(spec))
	return bufio.NewReader(r)
}

// expect runs lines in one sandbox. Those that begin with "! " must fail, and the others succeed.
func (f *fixture) expect(lines ...string) {
	f.Helper()
	var script strings.Builder
	for i, line := range lines {
		line, fails := strings.CutPrefix(line, "! ")
		fmt.Fprintf(&script, "out=$( (%s) 2>&1 ) %s echo \"line %d: $out\"\n", line, map[bool]string{true: "&&", false: "||"}[fails], i)
	}
	n := f.isolate()
	defer n.Kill()
	output, err := io.ReadAll(f.start(n, script.String()+"echo done"))
	check(f, err)
	if string(output) != "done\n" {
		for i, line := range lines {
			if strings.Contains(string(output), fmt.Sprintf("line %d:", i)) {
				f.Errorf("line %d is %s", i, line)
			}
		}
		f.Errorf("ABI %d:\n%s", f.ABI, output)
	}
}

// atEachABI also runs test as on the older kernels that users have.
func atEachABI(t *testing.T, test func(t *testing.T, abi int)) {
	for _, abi := range []int{4, 7, ABI()} {
		if abi <= ABI() {
			t.Run(fmt.Sprint("ABI", abi), func(t *testing.T) { test(t, abi) })
		}
	}
}

// TestMain makes single system calls for the scripts, and plays the supervisor.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "try" {
		os.Exit(m.Run())
	}
	if os.Args[len(os.Args)-1] == "own-mounts" { // after a script's path
		os.Args[2] = "own-mounts"
	}
	if err := try(os.Args[2], os.Args[len(os.Args)-1]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func try(what, argument string) (err error) {
	switch what {
	case "tcp", "unix":
		_, err = net.Dial(what, argument)
	case "serve-unix":
		if _, err = net.Listen("unix", argument); err == nil {
			_, err = net.Dial("unix", argument)
		}
	case "echo":
		var l net.Listener
		if l, err = net.Listen("tcp", argument); err == nil {
			fmt.Println(l.Addr())
			conn, _ := l.Accept()
			_, err = io.Copy(conn, conn)
		}
	case "rename":
		err = os.Rename(os.Args[3], argument)
	case "vsock":
		_, err = unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
	case "keyring":
		_, err = unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
	case "type":
		err = unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x')
	case "userns":
		err = (&exec.Cmd{Path: "/bin/true", SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}).Run()
	case "trace":
		err = unix.PtraceSeize(1)
	case "snapshot":
		if _, err = unix.IoctlRetInt(0, 0x50009417); errors.Is(err, unix.ENOTTY) { // BTRFS_IOC_SNAP_CREATE_V2, on /dev/null
			err = nil
		}
	case "own-mounts":
		for _, name := range []string{"/proc/self/exe", "/proc/self/fd/0"} {
			var fs unix.Statfs_t
			if unix.Statfs(name, &fs) != nil || fs.Flags&unix.ST_RDONLY == 0 {
				err = errors.New(name + " is on a writable mount")
			}
		}
	case "supervise":
		var n *Namespaces
		if n, err = (&Policy{ABI: ABI(), Scopes: [][]string{nil}}).Isolate(); err == nil {
			err = n.Start(Spec{Path: "/bin/sh", Argv: []string{"sh", "-c", argument}, Dir: "/", Files: [3]*os.File{nil, os.Stdout, os.Stderr}})
		}
		if err == nil {
			<-n.Statuses()
			n.Kill()
		}
	default:
		err = probeUnder(what)
	}
	return err
}

func TestFilesFollowTheScope(t *testing.T) {
	atEachABI(t, func(t *testing.T, abi int) {
		f := newFixture(t, "home/.ssh/id", "home/.gitconfig", "home/lib/a", "home/notes/a", "home/bin/tool", "outside/a", "shared/a", "logs/a.log", "logs/a.txt")
		f.ABI = abi
		check(t, os.Symlink(f.root+"/outside", f.root+"/home/planted"))
		f.allow("read:ROOT/home/.gitconfig", "read:ROOT/home/lib/**", "ROOT/home/notes", "read:ROOT/shared/**", "ROOT/logs/*.log", "ROOT/home/planted/**")
		f.Isolation.Programs = []string{f.root + "/home/bin"}
		f.expect("echo new >made", "chmod +x made", "mkdir d && $SELF try rename made d/made", "echo x >$ROOT/tmp/x", "echo x >/dev/shm/x", "echo x >/dev/null",
			"grep -q gitconfig ~/.gitconfig", "cat ~/lib/a ~/bin/tool $ROOT/shared/a", "echo x >>$ROOT/logs/a.log", "echo login >~/.login", "cat ~/state", "echo >/dev/stderr",
			"! cat ~/.ssh/id", "! cat ~/notes/a", "! cat ~/planted/a", "! cat $ROOT/outside/a", "! cat $ROOT/logs/a.txt",
			"! echo x >~/.gitconfig", "! echo x >~/lib/b", "! echo x >~/bin/tool", "! echo x >$ROOT/shared/a", "! echo x >$ROOT/outside/b",
			"! chmod 600 $ROOT/outside/a", "! touch $ROOT/shared/a", "! test -w /proc/sys/kernel/hostname")
		for name, want := range map[string]bool{"home/src/app/d/made": true, "private/.login": true, "home/.login": false} {
			if _, err := os.Stat(f.root + "/" + name); (err == nil) != want {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestEveryScopeMustAllow(t *testing.T) {
	f := newFixture(t, "home/a/x", "home/b/x", "home/b/c/x", "home/d/x")
	f.allow("ROOT/home/a/**", "ROOT/home/b/**")
	f.Scopes = append(f.Scopes, []string{"file:" + f.root + "/home/src/**", "read:file:" + f.root + "/home/a/**", "file:" + f.root + "/home/b/c/**", "file:" + f.root + "/home/d/**"})
	f.expect("echo >main", "cat ~/a/x", "! echo >~/a/x", "echo >~/b/c/x", "! cat ~/b/x", "! cat ~/d/x")
}

func TestWideScopes(t *testing.T) {
	f := newFixture(t, "home/.login", "home/doc/a", "keys/a", "outside/a")
	f.Hidden, f.Scopes[0] = []string{f.root + "/keys"}, append(f.Scopes[0], "read:file:/**")
	f.expect("cat ~/doc/a ~/state $ROOT/outside/a", "! cat ~/.login", "! echo >~/doc/a", "echo >main", "! cat $ROOT/keys/a")
	f.Scopes = [][]string{{"file:/**"}}
	f.expect("echo >~/doc/a", "echo >$ROOT/outside/a", "! cat $ROOT/keys/a", "! test -w /proc/sys/kernel/hostname", "! test -w /sys/kernel", "! test -w /dev", "echo >/dev/null", "! echo >$ROOT/private/state", "echo >~/state")
	f.allow("ROOT/home/**")
	f.expect("cat ~/.login", "! cat ~/state")
}

func TestHiddenAndReadOnly(t *testing.T) {
	const app = "home/src/app/"
	f := newFixture(t, app+".env", app+"deep/er/.env", app+"deep/code", app+"cluster/keys/a", app+".git/hooks/pre-push", app+".git/config",
		"home/.agent/login", "private/.agent/login", "private/.agent/settings", "home/.cloud/cache/a")
	check(t, os.Symlink("main", f.project+"/link"))
	f.allow("ROOT/home/.cloud/cache/**")
	f.Hidden = []string{f.project + "/cluster/keys", f.project + "/cluster/keys/a"}
	f.Isolation.Unreadable = []string{f.project + "/.env", f.project + "/deep/er/.env", f.project + "/missing", f.root + "/home/.agent/login", f.root + "/home/.cloud"}
	f.Isolation.ReadOnly = []string{f.project + "/.git/hooks", f.project + "/.git/config", f.project + "/link", f.root + "/home/.agent/settings"}
	lines := []string{"! cat .env", "! chmod 644 .env", "! rm .env", "! ln .env copy", "! cat deep/er/.env", "! cat cluster/keys/a", "! cat ~/.cloud/cache/a",
		"! echo >.git/hooks/new", "! echo >.git/config", "! ln .git/config copy", "! rm link", "! echo >~/.agent/settings",
		"! mv .git old", "! mv .git/hooks .git/old", "! mv deep old", "! mv deep/er deep/old", "! mv cluster old", "! mv ~/.agent ~/old", "! mv ~/src ~/old",
		"cat .git/config ~/.agent/settings", "grep -q private ~/.agent/login", "echo >.git/HEAD", "echo >cluster/new",
		"$SELF try rename deep/code code && $SELF try rename code deep/code"}
	f.expect(append(lines, "! ls cluster/keys", "grep -c '^Cap.*0000000000000000' /proc/self/status | grep -q 5")...)
	if os.Geteuid() == 0 {
		check(t, exec.Command("chown", "-R", fmt.Sprint(nobody), f.project).Run())
		f.expect(append(lines, "echo >main", "chmod +x main", "! cat /proc/1/environ")...)
	}
}

func TestOtherPinsOutlastAFolderThatTheHostRemoves(t *testing.T) {
	f := newFixture(t, "home/src/app/a/.env", "home/src/app/b/.env")
	f.Hidden = []string{f.project + "/a/.env", f.project + "/b/.env"}
	n := f.isolate()
	check(t, os.RemoveAll(f.project+"/a"))
	if output, _ := io.ReadAll(f.start(n, "mv b c 2>/dev/null; ls . /dev/pts/ptmx")); string(output) != "/dev/pts/ptmx\n\n.:\nb\nmain\n" {
		t.Errorf("got %q", output)
	}
}

func TestALinkInThePrivateHomeIsNotFollowed(t *testing.T) {
	f := newFixture(t, "outside/a")
	check(t, os.Symlink(f.root+"/outside", f.root+"/private/src"))
	if _, err := f.Isolate(); err == nil || !strings.Contains(err.Error(), "private home") {
		t.Errorf("got %v", err)
	}
	if Existing(f.root+"/outside/app") != nil {
		t.Error("a folder was made through the link")
	}
	check(t, errors.Join(os.Remove(f.root+"/private/src"), os.Symlink("/missing", f.root+"/private/.agent")))
	f.Isolation.ReadOnly = []string{f.root + "/home/.agent/settings"}
	if _, err := f.Isolate(); err == nil {
		t.Error("the settings were left unprotected")
	}
}

func TestTheHostIsOutOfReach(t *testing.T) {
	atEachABI(t, func(t *testing.T, abi int) {
		f := newFixture(t)
		f.ABI = abi
		t.Chdir(f.project)
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer tcp.Close()
		socket, err := net.Listen("unix", "socket")
		check(t, err)
		defer socket.Close()
		check(t, errors.Join(try("tcp", tcp.Addr().String()), try("unix", "socket"), exec.Command(f.Program, "try", "snapshot").Run()))
		inherited, err := unix.FcntlInt(2, unix.F_DUPFD, 100)
		check(t, err)
		defer unix.Close(inherited)
		own := "$SELF try serve-unix own"
		if abi < abiSockets {
			own = "! " + own
		}
		f.expect("! $SELF try tcp "+tcp.Addr().String(), "! $SELF try unix socket", own,
			"$SELF try vsock | grep -q 'not supported'", "$SELF try keyring | grep -q 'not implemented'", "! $SELF try userns", "! $SELF try snapshot", "! $SELF try trace",
			"! cat /proc/1/environ", "! readlink /proc/1/fd/3", "! ls /proc/1/root/", fmt.Sprintf("! test -e /proc/self/fd/%d", inherited), "! test -e /proc/self/fd/4",
			"grep -q cainctl-init /proc/1/cmdline", "kill -TERM 1; kill -QUIT 1; kill -STOP 1; true", "test $(ls /dev/pts) = ptmx")
		if got := f.Enforced(); got.Mechanism != "namespaces" || got.ABI != int64(abi) {
			t.Errorf("enforced %+v", got)
		}
		if dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable != 0 {
			t.Error("the supervisor is dumpable")
		}
	})
}

func TestListenAndDial(t *testing.T) {
	f := newFixture(t)
	n := f.isolate()
	l, err := n.Listen(netip.MustParseAddrPort("127.0.0.2:80"))
	check(t, err)
	defer l.Close()
	line, _ := f.start(n, "$SELF try tcp 127.0.0.2:80 && $SELF try echo 127.0.0.1:0").ReadString('\n')
	address, err := netip.ParseAddrPort(strings.TrimSpace(line))
	check(t, err)
	accepted, err := l.Accept()
	check(t, err)
	accepted.Close()
	conn, err := n.Dial(t.Context(), address)
	check(t, err)
	defer conn.Close()
	fmt.Fprintln(conn, "hello")
	if echo, err := bufio.NewReader(conn).ReadString('\n'); echo != "hello\n" {
		t.Errorf("got %q, %v", echo, err)
	}
	n.Kill()
	if _, err := n.Dial(t.Context(), address); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("after Kill: %v", err)
	}
}

func TestTerminal(t *testing.T) {
	f := newFixture(t)
	n := f.isolate()
	master, slave, err := n.OpenTerminal()
	check(t, err)
	defer master.Close()
	spec := f.spec(`true </dev/ptmx && ! $SELF try type >/dev/null && echo $(tty) >/dev/tty; read line`)
	spec.Files, spec.Terminal = [3]*os.File{slave, slave, slave}, slave
	check(t, errors.Join(n.Start(spec), slave.Close(), master.SetDeadline(time.Now().Add(time.Minute))))
	if line, err := bufio.NewReader(master).ReadString('\n'); line != "/dev/pts/0\r\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	fmt.Fprint(master, "\x1a")
	if status := <-n.Statuses(); status.StopSignal() != syscall.SIGTSTP {
		t.Fatalf("after Ctrl-Z: %#x", status)
	}
	check(t, errors.Join(n.Pause(), n.Resume()))
	fmt.Fprint(master, "\x03")
	if status := <-n.Statuses(); status.Signal() != syscall.SIGINT {
		t.Fatalf("after Ctrl-C: %#x", status)
	}
}

func TestStart(t *testing.T) {
	f := newFixture(t, "home/elsewhere/a")
	n := f.isolate()
	folder, err := os.Open(f.root)
	check(t, err)
	defer folder.Close()
	for want, spec := range map[string]Spec{
		"no such file or directory": {Path: "/missing", Dir: "/"}, "permission denied": {Path: f.project + "/main", Dir: "/"},
		`enter "/missing"`: {Path: "/bin/true", Dir: "/missing"}, "a standard stream is a folder": {Path: "/bin/true", Files: [3]*os.File{folder}},
	} {
		if err := n.Start(spec); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	check(t, os.Symlink(f.Program, f.root+"/home/link"))
	spec := Spec{Path: f.root + "/home/link", Argv: []string{"link", "try", "keyring"}, Dir: f.root + "/home/elsewhere"}
	for i := range 5 { // more than a socket's buffer
		spec.Env = append(spec.Env, fmt.Sprintf("V%d=%s", i, strings.Repeat("x", 100_000)))
	}
	check(t, n.Start(spec))
	if status := <-n.Statuses(); status.ExitStatus() != 1 {
		t.Errorf("status %#x", status)
	}
}

// daemon leaves the command's session and parent, and keeps its output open.
const daemon = `(setsid sh -c 'echo ready; exec sleep 600' &); exec sleep 600`

func TestPauseSignalAndKill(t *testing.T) {
	f := newFixture(t)
	n := f.isolate()
	output := f.start(n, daemon)
	_, err := output.ReadString('\n')
	check(t, errors.Join(err, n.Pause()))
	for pid, state := range n.states() {
		if state == 'R' || state == 'S' {
			t.Errorf("process %d is in state %c", pid, state)
		}
	}
	check(t, errors.Join(n.Resume(), n.Signal(syscall.SIGTERM)))
	if status := <-n.Statuses(); status.Signal() != syscall.SIGTERM {
		t.Errorf("status %#x", status)
	}
	if n.Empty() {
		t.Error("the daemon is not counted")
	}
	n.Kill()
	_, err = io.ReadAll(output)
	check(t, err)

	n = f.isolate()
	f.start(n, daemon)
	n.Kill()
	if status := <-n.Statuses(); status.Signal() != syscall.SIGKILL {
		t.Errorf("status %#x", status)
	}
}

func TestResumeLeavesAStoppedJob(t *testing.T) {
	f := newFixture(t)
	n := f.isolate()
	line, err := f.start(n, `setsid sh -c 'echo $$; kill -STOP $$' & exec sleep 600`).ReadString('\n')
	check(t, err)
	var job int
	_, err = fmt.Sscan(line, &job)
	check(t, err)
	for n.states()[job] != 'T' {
		time.Sleep(time.Millisecond)
	}
	check(t, errors.Join(n.Pause(), n.Resume()))
	for n.states()[job] == 'R' { // it passes from one kind of stop to the other
		time.Sleep(time.Millisecond)
	}
	states := n.states()
	for pid, state := range states {
		if (state == 'T') != (pid == job) || len(states) != 2 {
			t.Errorf("job %d, states %c", job, states)
		}
	}
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	output, err := exec.Command("nohup", newFixture(t).Program, "try", "supervise", "kill -HUP $$; echo alive; kill -TERM $$; echo still").Output()
	if string(output) != "alive\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestTheLauncherLeavesNoWritableMount(t *testing.T) {
	f := newFixture(t)
	check(t, os.WriteFile(f.project+"/script", []byte("#!/proc/self/exe try\n"), 0o755))
	n := f.isolate()
	check(t, n.Start(Spec{Path: f.project + "/script", Argv: []string{"script", "own-mounts"}, Dir: f.project}))
	if status := <-n.Statuses(); status != 0 {
		t.Errorf("status %#x", status)
	}
}

// The loader's variables would run code in a dynamically linked launcher. One of Go's stands for them.
func TestTheEnvironmentDoesNotAffectTheLauncher(t *testing.T) {
	f := newFixture(t)
	out, err := os.Create(f.root + "/out")
	check(t, err)
	defer out.Close()
	n, env := f.isolate(), []string{"GODEBUG=inittrace=1", "_=x", "A="}
	check(t, n.Start(Spec{Path: "/usr/bin/env", Argv: []string{"env"}, Env: env, Dir: "/", Files: [3]*os.File{nil, out, out}}))
	<-n.Statuses()
	if got, _ := os.ReadFile(out.Name()); string(got) != strings.Join(env, "\n")+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestEverythingEndsWithTheSupervisor(t *testing.T) {
	supervisor := exec.Command(newFixture(t).Program, "try", "supervise", daemon)
	pipe, err := supervisor.StdoutPipe()
	check(t, errors.Join(err, supervisor.Start()))
	output := bufio.NewReader(pipe)
	if line, _ := output.ReadString('\n'); line != "ready\n" {
		t.Errorf("got %q", line)
	}
	check(t, supervisor.Process.Kill())
	_, err = io.ReadAll(output)
	check(t, err)
	_ = supervisor.Wait()
}

func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	dir, err := os.MkdirTemp("", "confine")
	check(t, err)
	defer os.RemoveAll(dir)
	check(t, errors.Join(os.Chmod(dir, 0o755), exec.Command("install", os.Args[0], dir+"/test").Run()))
	tests := exec.Command(dir+"/test", "-test.v", "-test.timeout=2m")
	tests.Dir, tests.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := tests.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	} else if !strings.Contains(string(output), "PASS: TestTerminal") {
		t.Skip("an ordinary user cannot isolate a command here")
	}
}

// BenchmarkIsolate runs true with 100 folders of the home in the scope, and 20 covered files.
func BenchmarkIsolate(b *testing.B) {
	f := newFixture(b)
	for i := range 100 {
		name := fmt.Sprintf("%s/home/cache%d", f.root, i)
		check(b, errors.Join(os.Mkdir(name, 0o755), os.Mkdir(name+"/a", 0o755), os.WriteFile(name+"/a/secret", nil, 0o644)))
		if f.allow("file:" + name + "/**"); i < 20 {
			f.Hidden = append(f.Hidden, name+"/a/secret")
		}
	}
	for b.Loop() {
		n := f.isolate()
		check(b, n.Start(Spec{Path: "/bin/true", Argv: []string{"true"}, Dir: f.project}))
		<-n.Statuses()
		n.Kill()
	}
}
