package exec

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/util/realpath"
)

// Run as "dial NETWORK ADDRESS", this binary tries to send one byte.
func init() {
	if len(os.Args) != 4 || os.Args[1] != "dial" {
		return
	}
	if err := send(os.Args[2], os.Args[3]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// send uses Multipath TCP where the kernel has it, and a pair's socket for "unixgram".
func send(network, address string) error {
	if network == "unixgram" {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return syscall.Sendto(pair[0], []byte{0}, 0, &syscall.SockaddrUnix{Name: address})
	}
	if _, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0); err != nil {
		return errors.New("a stream pair must always work")
	}
	var dialer net.Dialer
	dialer.SetMultipathTCP(true)
	conn, err := dialer.Dial(network, address)
	if err == nil {
		_, err = conn.Write([]byte{0})
	}
	return err
}

// A sandboxFixture is a folder with app/ in it, where commands run.
// Its tests must not be parallel: they write a script and then run it, which fails
// with ETXTBSY if another test forks while the script is open for writing.
type sandboxFixture struct {
	*fixture
	root string
}

func newSandboxFixture(t *testing.T, abi int, scope ...string) *sandboxFixture {
	if confine.ABI() < abi {
		t.Skipf("this kernel has Landlock ABI %d, not %d", confine.ABI(), abi)
	}
	root, err := realpath.Resolve(t.TempDir())
	check(t, err)
	f := &sandboxFixture{root: root}
	for _, name := range []string{"app/a.txt", "app/docs/d.txt", "app/conf/keys/alice", "app/conf/notes", "lib/l.txt", "logs/a.log", "logs/b.txt", "private/key"} {
		f.write(t, name, "text\n")
	}
	f.fixture = newFixture(t, func(m *contract.Mission) {
		m.ResourceScope = nil
		for _, pattern := range scope {
			m.ResourceScope = append(m.ResourceScope, strings.ReplaceAll(pattern, "ROOT", "file:"+root))
		}
	})
	f.runner.Hidden, f.runner.NoObserve = []string{root + "/app/conf/keys"}, true
	return f
}

func (f *sandboxFixture) write(t *testing.T, name, text string) {
	name = filepath.Join(f.root, name)
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(text), 0o755))
}

func (f *sandboxFixture) exec(argv ...string) (Result, string, error) {
	c, err := Argv(argv...)
	check(f.t, err)
	out, err := os.CreateTemp(f.t.TempDir(), "")
	check(f.t, err)
	defer out.Close()
	c.Dir, c.Stdout, c.Stderr = f.root+"/app/docs", out, out
	result, runErr := f.runner.Run(f.t.Context(), c)
	text, err := os.ReadFile(out.Name())
	check(f.t, err)
	return result, string(text), runErr
}

// expect runs each line from a script, where the assessor cannot see it.
func (f *sandboxFixture) expect(works bool, lines ...string) {
	f.t.Helper()
	for _, line := range lines {
		f.write(f.t, "app/docs/script", "#!/bin/sh\ncd "+f.root+" && "+line+"\n")
		result, out, err := f.exec("./script")
		refused := strings.Contains(out, "Permission denied") || strings.Contains(out, "not permitted") || strings.Contains(out, "cross-device")
		if err != nil || works != (result.Status == api.Succeeded) || works == refused {
			f.t.Errorf("%s: %s, %v: %s", line, result.Status, err, out)
		}
	}
}

func TestKernelConfinesAScriptToTheScope(t *testing.T) {
	f := newSandboxFixture(t, confine.FullABI, "ROOT/app/**", "read:ROOT/lib/**", "ROOT/logs/*.log", "ROOT/planted/**", "ROOT/app/docs/out/**")
	check(t, os.Symlink("../private", f.root+"/app/link"))
	check(t, os.Symlink("private", f.root+"/planted"))
	check(t, os.Symlink("../private/key", f.root+"/logs/c.log"))
	f.expect(true, "test -d app/docs/out", "echo x >app/docs/new && mkdir app/docs/sub && mv app/docs/new app/docs/sub && rm -r app/docs/sub",
		"echo x >app/a.txt", "cat lib/l.txt /etc/passwd app/conf/notes >/dev/null", "echo x >logs/a.log", "echo x >/dev/stdout",
		`echo x >"$(mktemp)"`)
	f.expect(false, "echo x >private/new", "cat private/key", "rm private/key", "truncate -s 0 private/key", "ls private",
		"echo x >app/link/new", "echo x >app/../private/new", "echo x >planted/new", "cat logs/c.log", "ln private/key app/docs/key",
		"echo x >lib/l.txt", "echo x >logs/b.txt", "mknod app/docs/null c 1 3",
		"cat app/conf/keys/alice", "echo x >app/conf/keys/alice", "mv app/conf app/docs/conf", "ln app/conf/keys/alice app/docs/key",
		"cat /proc/$PPID/environ >/dev/null")
}

func TestTemporaryFolderIsPrivateAndRemoved(t *testing.T) {
	f := newSandboxFixture(t, 1, "ROOT/app/**")
	f.write(t, "app/docs/script", "#!/bin/sh\nmkdir -p $TMPDIR/a/b && chmod 500 $TMPDIR/a && printf %s $TMPDIR\n")
	_, dir, err := f.exec("./script")
	check(t, err)
	if _, err := os.Stat(dir); !filepath.IsAbs(dir) || !os.IsNotExist(err) {
		t.Errorf("the folder %q: %v", dir, err)
	}
}

func TestGrantAndDelegationNarrowTheConfinement(t *testing.T) {
	f := newSandboxFixture(t, confine.FullABI, "ROOT/app/**", "ROOT/lib/**", "ROOT/logs/**")
	in := func(dirs ...string) (scope []string) {
		for _, dir := range dirs {
			scope = append(scope, "file:"+f.root+"/"+dir+"/**")
		}
		return scope
	}
	_, err := f.Client("operator").SetGrant(t.Context(), api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Scope: in("app", "lib", "private")}})
	check(t, err)
	f.expect(true, "echo x >lib/new")
	f.expect(false, "echo x >logs/new", "echo x >private/new")

	_, err = f.runner.Agent.CreateDelegation(t.Context(), api.DelegationCreateArgs{
		MissionID: "work", Name: "docs", Key: f.Signer("admin").Key(), Scope: in("app/docs")})
	check(t, err)
	f.runner.Agent = f.Client("admin") // a key that the tenant did not know
	f.expect(true, "echo x >app/docs/new")
	f.expect(false, "echo x >lib/new", "cat app/a.txt")
}

func TestNetworkAndAgentSocket(t *testing.T) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer udp.Close()
	for _, online := range []bool{false, true} {
		t.Run(fmt.Sprint(online), func(t *testing.T) {
			f := newSandboxFixture(t, confine.FullABI, "ROOT/**", map[bool]string{false: "mcp:x/y", true: "net:example.com/**"}[online])
			agent, err := net.Listen("unix", f.root+"/s")
			check(t, err)
			defer agent.Close()
			log, err := net.ListenPacket("unixgram", f.root+"/l")
			check(t, err)
			defer log.Close()
			t.Setenv("SSH_AUTH_SOCK", agent.Addr().String())
			t.Setenv("CAIN_PROFILE", f.ProfilePath)
			for address, want := range map[net.Addr]bool{tcp.Addr(): online, udp.LocalAddr(): online || confine.ABI() < 10, agent.Addr(): false, log.LocalAddr(): false} {
				result, out, err := f.exec(os.Args[0], "dial", address.Network(), address.String())
				if err != nil || want != (result.Status == api.Succeeded) || want == strings.Contains(out, "permission denied") {
					t.Errorf("%s: %s, %v: %s", address.Network(), result.Status, err, out)
				}
			}
			f.expect(true, `test -z "$SSH_AUTH_SOCK$CAIN_PROFILE"`)
			f.expect(confine.ABI() < 6, "kill -0 $PPID")
		})
	}
}

func TestOutcomeRecordsWhatWasEnforced(t *testing.T) {
	f := newSandboxFixture(t, confine.FullABI, "ROOT/app/**")
	t.Setenv("SSH_AUTH_SOCK", "")
	defer func() { kernelABI = confine.ABI }()
	landlock := func(abi int64, enforced string) *api.Confinement {
		return &api.Confinement{Mechanism: "landlock", ABI: abi, Enforced: strings.Fields(enforced)}
	}
	for _, c := range []struct {
		abi  int
		mode Confinement
		want *api.Confinement
	}{
		{10, ConfineRequired, landlock(10, "files metadata signals sockets tcp truncate udp")},
		{7, ConfineAuto, landlock(7, "files metadata signals tcp truncate")},
		{4, ConfineRequired, landlock(4, "files metadata tcp truncate")},
		{1, ConfineAuto, landlock(1, "files metadata")},
		{0, ConfineAuto, &api.Confinement{Mechanism: "none"}},
		{4, ConfineOff, &api.Confinement{Mechanism: "none"}},
		{3, ConfineRequired, nil},
	} {
		if c.abi > confine.ABI() {
			continue
		}
		kernelABI, f.runner.Confine = func() int { return c.abi }, c.mode
		before := f.used(contract.MaxActions)
		if c.want == nil {
			if _, _, err := f.exec("true"); err == nil || f.used(contract.MaxActions) != before {
				t.Errorf("ABI %d, %s: %v, or the cluster was asked", c.abi, c.mode, err)
			}
			continue
		}
		f.expect(c.want.Mechanism == "none", "cat private/key")
		f.Converge()
		records := f.Records(0)
		var command struct{ Args api.OutcomeArgs }
		check(t, json.Unmarshal(records[len(records)-1].Command.Body, &command))
		if diff := cmp.Diff(c.want, command.Args.Confinement); diff != "" {
			t.Errorf("ABI %d, %s: %s", c.abi, c.mode, diff)
		}
	}
}

func TestProgramThatCannotStartDidNotRun(t *testing.T) {
	f := newSandboxFixture(t, 1, "ROOT/app/**")
	f.write(t, "lib/shell", "#!/bin/sh\n")
	f.write(t, "app/docs/script", "#!"+f.root+"/lib/shell\n")
	f.runner.Hidden = append(f.runner.Hidden, f.root+"/private")
	for _, program := range []string{"./script", "../../private/key"} {
		if result, _, err := f.exec(program); result.Status != api.NotRun || err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("%s: %+v, %v", program, result, err)
		}
	}
}
