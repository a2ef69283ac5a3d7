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

// A yard is a folder with app/ in it, where commands run.
type yard struct {
	*fixture
	root string
}

func newYard(t *testing.T, abi int, scope ...string) *yard {
	if confine.ABI() < abi {
		t.Skipf("this kernel has Landlock ABI %d, not %d", confine.ABI(), abi)
	}
	root, err := realpath.Resolve(t.TempDir())
	check(t, err)
	y := &yard{root: root}
	for _, name := range []string{"app/a.txt", "app/docs/d.txt", "app/conf/keys/alice", "app/conf/notes", "lib/l.txt", "logs/a.log", "logs/b.txt", "private/key"} {
		y.write(t, name, "text\n")
	}
	y.fixture = newFixture(t, func(m *contract.Mission) {
		m.ResourceScope = nil
		for _, pattern := range scope {
			m.ResourceScope = append(m.ResourceScope, strings.ReplaceAll(pattern, "ROOT", "file:"+root))
		}
	})
	y.runner.Hidden, y.runner.NoObserve = []string{root + "/app/conf/keys"}, true
	return y
}

func (y *yard) write(t *testing.T, name, text string) {
	name = filepath.Join(y.root, name)
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(text), 0o755))
}

func (y *yard) exec(argv ...string) (Result, string, error) {
	c, err := Argv(argv...)
	check(y.t, err)
	out, err := os.CreateTemp(y.t.TempDir(), "")
	check(y.t, err)
	defer out.Close()
	c.Dir, c.Stdout, c.Stderr = y.root+"/app/docs", out, out
	result, runErr := y.runner.Run(y.t.Context(), c)
	text, err := os.ReadFile(out.Name())
	check(y.t, err)
	return result, string(text), runErr
}

// expect runs each line from a script, where the assessor cannot see it.
func (y *yard) expect(works bool, lines ...string) {
	y.t.Helper()
	for _, line := range lines {
		y.write(y.t, "app/docs/script", "#!/bin/sh\ncd "+y.root+" && "+line+"\n")
		result, out, err := y.exec("./script")
		refused := strings.Contains(out, "Permission denied") || strings.Contains(out, "not permitted") || strings.Contains(out, "cross-device")
		if err != nil || works != (result.Status == api.Succeeded) || works == refused {
			y.t.Errorf("%s: %s, %v: %s", line, result.Status, err, out)
		}
	}
}

func TestKernelHoldsAScriptToTheScope(t *testing.T) {
	y := newYard(t, confine.FullABI, "ROOT/app/**", "read:ROOT/lib/**", "ROOT/logs/*.log", "ROOT/planted/**", "ROOT/app/docs/out/**")
	check(t, os.Symlink("../private", y.root+"/app/link"))
	check(t, os.Symlink("private", y.root+"/planted"))
	check(t, os.Symlink("../private/key", y.root+"/logs/c.log"))
	y.expect(true, "test -d app/docs/out", "echo x >app/docs/new && mkdir app/docs/sub && mv app/docs/new app/docs/sub && rm -r app/docs/sub",
		"echo x >app/a.txt", "cat lib/l.txt /etc/passwd app/conf/notes >/dev/null", "echo x >logs/a.log", "echo x >/dev/stdout",
		`echo x >"$(mktemp)"`)
	y.expect(false, "echo x >private/new", "cat private/key", "rm private/key", "truncate -s 0 private/key", "ls private",
		"echo x >app/link/new", "echo x >app/../private/new", "echo x >planted/new", "cat logs/c.log", "ln private/key app/docs/key",
		"echo x >lib/l.txt", "echo x >logs/b.txt", "mknod app/docs/null c 1 3",
		"cat app/conf/keys/alice", "echo x >app/conf/keys/alice", "mv app/conf app/docs/conf", "ln app/conf/keys/alice app/docs/key",
		"cat /proc/$PPID/environ >/dev/null")
}

func TestTemporaryFolderIsPrivateAndRemoved(t *testing.T) {
	y := newYard(t, 1, "ROOT/app/**")
	y.write(t, "app/docs/script", "#!/bin/sh\nmkdir -p $TMPDIR/a/b && chmod 500 $TMPDIR/a && printf %s $TMPDIR\n")
	_, dir, err := y.exec("./script")
	check(t, err)
	if _, err := os.Stat(dir); !filepath.IsAbs(dir) || !os.IsNotExist(err) {
		t.Errorf("the folder %q: %v", dir, err)
	}
}

func TestGrantAndDelegationNarrowTheConfinement(t *testing.T) {
	y := newYard(t, confine.FullABI, "ROOT/app/**", "ROOT/lib/**", "ROOT/logs/**")
	in := func(dirs ...string) (scope []string) {
		for _, dir := range dirs {
			scope = append(scope, "file:"+y.root+"/"+dir+"/**")
		}
		return scope
	}
	_, err := y.Client("operator").SetGrant(t.Context(), api.GrantSetArgs{Name: "agent", Grant: &api.Grant{Scope: in("app", "lib", "private")}})
	check(t, err)
	y.expect(true, "echo x >lib/new")
	y.expect(false, "echo x >logs/new", "echo x >private/new")

	_, err = y.runner.Agent.CreateDelegation(t.Context(), api.DelegationCreateArgs{
		MissionID: "work", Name: "docs", Key: y.Signer("admin").Key(), Scope: in("app/docs")})
	check(t, err)
	y.runner.Agent = y.Client("admin") // a key that the tenant did not know
	y.expect(true, "echo x >app/docs/new")
	y.expect(false, "echo x >lib/new", "cat app/a.txt")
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
			y := newYard(t, confine.FullABI, "ROOT/**", map[bool]string{false: "mcp:x/y", true: "net:example.com/**"}[online])
			agent, err := net.Listen("unix", y.root+"/s")
			check(t, err)
			defer agent.Close()
			log, err := net.ListenPacket("unixgram", y.root+"/l")
			check(t, err)
			defer log.Close()
			t.Setenv("SSH_AUTH_SOCK", agent.Addr().String())
			t.Setenv("CAIN_PROFILE", y.ProfilePath)
			for address, want := range map[net.Addr]bool{tcp.Addr(): online, udp.LocalAddr(): online || confine.ABI() < 10, agent.Addr(): false, log.LocalAddr(): false} {
				result, out, err := y.exec(os.Args[0], "dial", address.Network(), address.String())
				if err != nil || want != (result.Status == api.Succeeded) || want == strings.Contains(out, "permission denied") {
					t.Errorf("%s: %s, %v: %s", address.Network(), result.Status, err, out)
				}
			}
			y.expect(true, `test -z "$SSH_AUTH_SOCK$CAIN_PROFILE"`)
			y.expect(confine.ABI() < 6, "kill -0 $PPID")
		})
	}
}

func TestOutcomeRecordsWhatWasEnforced(t *testing.T) {
	y := newYard(t, confine.FullABI, "ROOT/app/**")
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
		{10, ConfineRequired, landlock(10, "files signals sockets tcp truncate udp")},
		{7, ConfineAuto, landlock(7, "files signals tcp truncate")},
		{4, ConfineRequired, landlock(4, "files tcp truncate")},
		{1, ConfineAuto, landlock(1, "files")},
		{0, ConfineAuto, &api.Confinement{Mechanism: "none"}},
		{4, ConfineOff, &api.Confinement{Mechanism: "none"}},
		{3, ConfineRequired, nil},
	} {
		if c.abi > confine.ABI() {
			continue
		}
		kernelABI, y.runner.Confine = func() int { return c.abi }, c.mode
		before := y.used(contract.MaxActions)
		if c.want == nil {
			if _, _, err := y.exec("true"); err == nil || y.used(contract.MaxActions) != before {
				t.Errorf("ABI %d, %s: %v, or the cluster was asked", c.abi, c.mode, err)
			}
			continue
		}
		y.expect(c.want.Mechanism == "none", "cat private/key")
		y.Converge()
		records := y.Records(0)
		var command struct{ Args api.OutcomeArgs }
		check(t, json.Unmarshal(records[len(records)-1].Command.Body, &command))
		if diff := cmp.Diff(c.want, command.Args.Confinement); diff != "" {
			t.Errorf("ABI %d, %s: %s", c.abi, c.mode, diff)
		}
	}
}

func TestProgramThatCannotStartDidNotRun(t *testing.T) {
	y := newYard(t, 1, "ROOT/app/**")
	y.write(t, "lib/shell", "#!/bin/sh\n")
	y.write(t, "app/docs/script", "#!"+y.root+"/lib/shell\n")
	y.runner.Hidden = append(y.runner.Hidden, y.root+"/private")
	for _, program := range []string{"./script", "../../private/key"} {
		if result, _, err := y.exec(program); result.Status != api.NotRun || err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("%s: %+v, %v", program, result, err)
		}
	}
}
