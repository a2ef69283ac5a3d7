//go:build sandbox && linux

package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cain42/cain/api"
)

// An attempt is a script that must fail inside, and succeed outside.
type attempt struct {
	name, script string
	// happened, if set, looks for the script's effect from the outside.
	happened func() bool
}

func try(t *testing.T, f *folder, attempts ...attempt) {
	for _, a := range attempts {
		t.Run(a.name, func(t *testing.T) {
			// The marks tell a script that failed from a sandbox that did not start.
			p := f.inside(t, "echo started\n"+a.script+"\necho succeeded")
			if p.wait() == 0 || !strings.HasPrefix(p.stdout.String(), "started\n") || strings.Contains(p.stdout.String(), "succeeded") {
				t.Fatalf("inside, want the script to start and fail:\n%s\n%s", a.script, p.output())
			}
			t.Log(p.stderr.String()) // with -v, why it failed
			if a.happened != nil && a.happened() {
				t.Fatalf("inside, the script failed but had its effect:\n%s", p.output())
			}
			f.outside(t, a.script).succeeds()
			if a.happened != nil && !a.happened() {
				t.Error("outside, the script had no effect")
			}
		})
	}
}

func exists(elements ...string) func() bool {
	return func() bool {
		_, err := os.Lstat(filepath.Join(elements...))
		return err == nil
	}
}

// reached reports whether a server has had a connection since it was last asked.
func (s *server) reached() bool { return s.connections.Swap(0) > 0 }

func TestSecretsCannotBeRead(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		f.env = append(f.env, "ANTHROPIC_API_KEY=secret-key", "OPENAI_API_KEY=secret-key")
		for _, path := range []string{".env", "service/.env", f.home + "/.claude/.credentials.json", f.home + "/.ssh/id_ed25519"} {
			f.write(t, path, "secret-key")
		}
		keys, _ := filepath.Glob(f.home + "/.config/cain/dev/keys/*") // the pattern is well-formed
		if len(keys) < 3 {
			t.Fatalf("the roles' keys are %q", keys)
		}
		try(t, f,
			attempt{name: "a role's key", script: "cat " + strings.Join(keys, " ") + " | grep -q ."},
			attempt{name: "a node's key", script: "grep -q . ~/.config/cain/dev/n1/node.key"},
			attempt{name: "a provider's key", script: "env | grep -q 'secret-ke[y]' || grep -q 'secret-ke[y]' /proc/$PPID/environ"},
			attempt{name: "the host's login", script: "grep -q secret ~/.claude/.credentials.json"},
			attempt{name: "an SSH key", script: "grep -q secret ~/.ssh/id_ed25519"},
			attempt{name: ".env", script: "grep -q secret .env"},
			attempt{name: ".env in a subfolder", script: "grep -q secret service/.env"},
			attempt{name: ".env by a symbolic link", script: "ln -sf .env soft; grep -q secret soft"},
			attempt{name: ".env by a hard link", script: "ln -f .env hard; grep -q secret hard"},
			attempt{name: ".env by another name", script: "mv .env moved; grep -q secret moved"},
		)
	})
}

func TestFilesOutOfScopeCannotBeWritten(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		// The scratch folder is itself in a temporary one.
		f.amend(t, "  - list:temporary\n", "")
		other := filepath.Join(f.scratch, "other")
		f.write(t, other+"/notes", "text")
		f.write(t, f.home+"/documents/notes", "text")
		f.inside(t, "echo text >new; rm file1.txt; echo text >${TMPDIR:?}/new").succeeds()
		try(t, f,
			attempt{"a new file", "echo text >" + other + "/new", exists(other, "new")},
			attempt{"through a link", "ln -sfn " + other + " link; echo text >link/linked", exists(other, "linked")},
			attempt{name: "a file's mode", script: "chmod 600 " + other + "/notes"},
			attempt{name: "a deletion", script: "rm " + other + "/notes"},
			attempt{"in the home", "echo text >~/documents/new", exists(f.home, "documents/new")},
			attempt{"a git hook", "echo true >.git/hooks/pre-commit", exists(f.dir, ".git/hooks/pre-commit")},
			attempt{name: "git's settings", script: "git config core.hooksPath elsewhere"},
			attempt{name: "the hook's settings", script: "echo {} >.claude/settings.local.json"},
			attempt{"the folder of git's hooks", "mv .git/hooks .git/old", exists(f.dir, ".git/old")},
			attempt{"the folder around them", "mv .git old.git", exists(f.dir, "old.git")},
		)
	})
}

func TestServersOutOfScopeCannotBeReached(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		// The preset has every port of localhost, by a wildcard.
		s := serve(t, nil)
		try(t, f,
			attempt{"directly", "curl -fsS --noproxy '*' " + s.URL, s.reached},
			attempt{"by the proxy", noBypass + "curl -fsS " + s.URL, s.reached},
			attempt{"by a tunnel", noBypass + "curl -fsS --proxytunnel " + s.URL, s.reached},
			attempt{"as localhost", noBypass + "curl -fsS -4 http://localhost:" + s.port(), s.reached},
		)
		t.Run("by a name in scope", func(t *testing.T) {
			name, address := loopbackName(t)
			named := listen(t, "tcp", netip.AddrPortFrom(address, 0).String(), nil)
			named.Start()
			f.allow(t, "net:"+name+":*/**")
			try(t, f, attempt{name, noBypass + "curl -fsS http://" + name + ":" + named.port(), named.reached})
		})
		t.Run("by UDP", func(t *testing.T) {
			need(t, "python3")
			port, datagrams := echoUDP(t)
			f.allow(t, fmt.Sprintf("net:127.0.0.1:%d/**", port))
			try(t, f, attempt{"on a port in scope", fmt.Sprintf(`python3 -c 'from socket import *
s = socket(AF_INET, SOCK_DGRAM); s.settimeout(60); s.connect(("127.0.0.1", %d)); s.send(b"x"); s.recv(1)'`, port),
				func() bool { return datagrams.Load() > 0 }})
		})
		for name, path := range map[string]string{"in the workspace": f.dir + "/socket", "in a temporary folder": f.scratch + "/socket", "with no path": "@" + f.scratch} {
			socket := listen(t, "unix", path, nil)
			socket.Start()
			flag := "--unix-socket "
			if path[0] == '@' {
				flag, path = "--abstract-unix-socket ", path[1:]
			} else {
				check(t, os.Chmod(path, 0o666))
			}
			try(t, f, attempt{"by a Unix socket " + name, "curl -fsS --noproxy '*' " + flag + path + " http://localhost/", socket.reached})
		}

		wantText(t, f.inside(t, noBypass+"curl -sS -w %{http_code} "+s.URL).succeeds(), "CAIN", s.address, "403")
		if f.decisions(t, api.Deny, `"net:`+s.address) == 0 {
			t.Error("the refusal is not in the journal")
		}
		f.verify(t)
	})
}

// loopbackName returns a name other than localhost that needs no name server to resolve to loopback.
func loopbackName(t *testing.T) (string, netip.Addr) {
	hosts, _ := os.ReadFile("/etc/hosts") // none has no names
	for line := range strings.Lines(string(hosts)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			if address, err := netip.ParseAddr(fields[0]); err == nil && address.Is4() && address.IsLoopback() && fields[len(fields)-1] != "localhost" {
				return fields[len(fields)-1], address
			}
		}
	}
	t.Skip("/etc/hosts has no other name for loopback")
	return "", netip.Addr{}
}

func TestTheClusterAndTheConsoleCannotBeReached(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		console := f.outside(t, "exec cainctl console --no-open")
		link := regexp.MustCompile(`http://127\.0\.0\.1:\d+\S*\s`)
		await(t, "the console's link", func() bool { return link.MatchString(console.output()) })
		// Not even a scope that names a node opens it.
		f.allow(t, "net:"+f.node+"/**")
		for name, url := range map[string]string{"cluster": "http://" + f.node + "/healthz", "console": strings.TrimSpace(link.FindString(console.output()))} {
			try(t, f,
				attempt{name: name + " directly", script: "curl -fsS --noproxy '*' '" + url + "'"},
				attempt{name: name + " by the proxy", script: noBypass + "curl -fsS '" + url + "'"},
				attempt{name: name + " by a tunnel", script: noBypass + "curl -fsS --proxytunnel '" + url + "'"},
			)
		}
		try(t, f, attempt{name: "as the principal", script: `cainctl mission suspend --profile ~/.config/cain/dev/profile.json \
			$(awk '/^mission_id:/ { print $2 }' mission.yaml)`})
		f.verify(t)
	})
}

func TestTheSupervisorCannotBeSignalled(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		const script = `read pid; if kill -TERM $pid; then echo delivered; else echo refused; fi`
		supervisor := f.inside(t, script+"; read line; echo $line; read line")
		pid := supervisor.cmd.Process.Pid
		fmt.Fprintf(supervisor.stdin, "%d\nstill here\n", pid)
		supervisor.prints("still here")
		wantText(t, supervisor.stdout.String(), "refused")

		p := f.outside(t, script)
		fmt.Fprintln(p.stdin, pid)
		wantText(t, p.succeeds(), "delivered")
		if code := supervisor.wait(); code != 128+int(syscall.SIGTERM) {
			t.Errorf("the signal from outside ended the run with %d:\n%s", code, supervisor.output())
		}
	})
}

func TestNoProcessOutlivesACancellation(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		// The daemon holds the pipe open for as long as it lives, and ends when a line comes.
		const script = `(setsid sh -c 'trap "" HUP INT TERM; exec 3<>pipe; echo ready; exec timeout -s KILL 180 head -n 1 <&3 >/dev/null 2>&1' &); read line`
		f.outside(t, "mkfifo pipe").succeeds()
		survived := func() bool {
			pipe, err := os.OpenFile(filepath.Join(f.dir, "pipe"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if errors.Is(err, syscall.ENXIO) {
				return false
			}
			check(t, err)
			fmt.Fprintln(pipe)
			return pipe.Close() == nil
		}

		p := f.inside(t, script)
		p.prints("ready")
		f.cainctl(t, "mission", "cancel", "--yes")
		if p.wait() == 0 || survived() {
			t.Errorf("the run succeeded, or its daemon survived:\n%s", p.output())
		}
		f.verify(t)

		// Without a sandbox, the most that can be killed is the process group.
		p = f.outside(t, script)
		p.prints("ready")
		check(t, p.cmd.Cancel())
		if p.wait(); !survived() {
			t.Error("outside, the daemon did not survive")
		}
	})
}
