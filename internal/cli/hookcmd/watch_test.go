package hookcmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// A screen is approvals watch on a pseudo-terminal.
type screen struct {
	*fixture
	cmd           *exec.Cmd
	terminal, tty *os.File
	modes         term.State

	mu   sync.Mutex
	text string
	read int
}

func (r *fixture) watch(typedEarly string, flags ...string) *screen {
	s := &screen{fixture: r, cmd: r.command(append([]string{"approvals", "watch", "--mission", r.mission}, flags...)...)}
	var err error
	s.terminal, s.tty, err = pty.Open()
	check(r, err)
	s.modes = s.currentModes()
	s.press(typedEarly)
	s.cmd.Env = append(s.cmd.Env, "NO_COLOR=1")
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = s.tty, s.tty, s.tty
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(r, s.cmd.Start())
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := s.terminal.Read(buffer)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.text += string(buffer[:n])
			s.mu.Unlock()
		}
	}()
	r.Cleanup(func() {
		_, _, _, _ = s.cmd.Process.Kill(), s.cmd.Wait(), s.tty.Close(), s.terminal.Close() // it may have ended
		s.mu.Lock()
		defer s.mu.Unlock()
		r.Logf("the screen:\n%s", s.text)
	})
	return s
}

func (s *screen) currentModes() term.State {
	modes, err := term.GetState(int(s.terminal.Fd()))
	check(s, err)
	return *modes
}

func (s *screen) press(keys string) {
	_, err := s.terminal.WriteString(keys)
	check(s, err)
}

func (r *fixture) eventually(what string, holds func() bool) {
	r.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			r.Fatalf("it did not happen: %s", what)
		}
	}
}

// see waits for each text in turn, after what was seen before.
func (s *screen) see(texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.eventually(text, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			i := strings.Index(s.text[s.read:], text)
			if i >= 0 {
				s.read += i + len(text)
			}
			return i >= 0
		})
	}
}

func (s *screen) answer(key string, texts ...string) {
	s.Helper()
	s.see(append(texts, "[q]uit?")...)
	s.press(key)
}

func (s *screen) wantEnd() {
	s.Helper()
	check(s, s.cmd.Wait())
	if s.currentModes() != s.modes {
		s.Errorf("the terminal's modes were not restored")
	}
}

func (r *fixture) bash(line string) event { return r.call("claude", "Bash", fields{"command": line}) }

// waiting starts a hook call, and returns once it has opened a request.
func (r *fixture) waiting(e event) (finish func(reason string) string) {
	pending := func() int {
		requests, err := client.Collect(r.cluster.Client("agent").Requests(r.Context(), r.mission, api.RequestPending))
		check(r, err)
		return len(requests)
	}
	before := pending()
	finish = r.start(r.hook(e, "--wait", "2m"))
	r.eventually("a request", func() bool { return pending() > before })
	return finish
}

func (r *fixture) head() api.MissionView {
	m, err := r.cluster.Client("agent").Mission(r.Context(), r.mission)
	check(r, err)
	return m
}

func (r *fixture) output(args ...string) string {
	r.Helper()
	out, err := r.command(args...).CombinedOutput()
	if err != nil {
		r.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

// newPresetFixture has the coding preset, and in app a repository on its default branch, with two remotes.
func newPresetFixture(t *testing.T) (r *fixture, file string) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r = &fixture{TB: t, cluster: testcluster.Start(t, testcluster.Options{Nodes: 1}), program: "cainctl", dir: dir, mission: "coding",
		env: []string{"PATH=" + os.Getenv("PATH"), "CAIN_DESKTOP_NOTICE=off"}}
	setup := exec.Command("sh", "-ec", `mkdir home; git init -q --bare -b main origin.git; git init -q --bare -b main other.git; git init -q -b main app; cd app
		git -c user.name=alice -c user.email=alice@example.com commit -q --allow-empty -m first
		for name in origin other; do git remote add $name ../$name.git; git push -q $name main; git remote set-head $name main; done; git branch -qu origin/main`)
	setup.Dir, setup.Env = dir, r.command().Env
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	file = dir + "/app/mission.yaml"
	r.cainctl("mission", "init", file, "--preset", "coding", "--id", "coding")
	r.cainctl("mission", "apply", "--yes", file)
	return r, file
}

func readFile(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func TestAlwaysAllowsThatPushAndNoOther(t *testing.T) {
	t.Parallel()
	r, file := newPresetFixture(t)
	const push, line = "git push origin main", `exemptions: ["line:git push origin main"]`
	before, applied := r.head(), readFile(t, file)
	const unapplied = "dependencies: [not-applied-yet] # a draft\n"
	check(t, os.WriteFile(file, []byte(unapplied+applied), 0o600))

	finish := r.waiting(r.bash(push))
	s := r.watch("n") // typed before the request was shown
	s.answer("a", "risk:high", "default branch", push, line)
	s.see("version 1 -> 2", "line:"+push, "Installed version 2", "Updated "+file, "has gone ahead", "Waiting for requests")
	finish("")
	s.press("q")
	s.wantEnd()

	r.send(r.bash(push), "")
	for _, other := range []string{"git push --force origin main", push + " --force", "git push other main", push + " && echo done", "git status; " + push} {
		r.send(r.bash(other), "APPROVAL_REQUIRED")
	}
	if after := r.head().Mission; after.ExpiresAt != before.Mission.ExpiresAt || len(after.Dependencies) > 0 {
		t.Errorf("the new version is not the old one with a line added: %+v", after)
	}
	updated, kept := strings.CutPrefix(readFile(t, file), unapplied)
	if added := regexp.MustCompile(`(\nexemptions:\n)?  - "line:git push origin main"\n`); !kept || updated == applied || added.ReplaceAllString(updated, "") != applied {
		t.Errorf("the file is now:\n%s", readFile(t, file))
	}
	check(t, os.WriteFile(file, []byte(updated), 0o600))
	if out := r.output("mission", "apply", "--yes", file); !strings.Contains(out, "No changes") {
		t.Errorf("applying the updated file: %s", out)
	}
	r.cainctl("journal", "export", "--out", "export.jsonl")
	r.cainctl("verify", "export.jsonl")
}

func TestWatchSignsAlwaysLastAndLosesNoAnswer(t *testing.T) {
	t.Parallel()
	r, file := newPresetFixture(t)
	check(t, os.Remove(file))
	const gone = "npm publish"
	always := r.waiting(r.bash("git commit -m x && git push origin main"))
	once := r.waiting(r.bash("terraform apply"))
	no := r.waiting(r.bash("terraform destroy # \x1b[2J"))
	host := r.waiting(r.call("claude", "WebFetch", fields{"url": "https://unlisted.example/a/b"}))
	skipped := r.waiting(r.bash("kubectl delete pod $POD"))
	r.send(r.bash(gone), "approvals watch")

	s := r.watch("")
	s.answer("a", `exemptions: ["command:git push origin main"]`)
	s.answer("y", "terraform apply")
	once("")
	s.answer("n", `terraform destroy # \x1b[2J`)
	no("APPROVAL_REJECTED")
	s.answer("A", `resource_scope: ["net:unlisted.example/**"]`)
	s.answer("s", "kubectl delete", "not offered")
	s.answer("o", gone)
	s.see("Nothing ran", "pass once", "version 1 -> 2", "closed its unused approval", "was not updated", `exemptions: ["command:git push origin main"]`)
	always("")
	host("")
	s.answer("n", "kubectl delete") // its caller has asked again
	skipped("APPROVAL_REJECTED")
	r.start(r.hook(r.bash(gone), "--wait", "2m"))("")
	s.see("gets the same answer", "Waiting for requests")
	r.send(r.bash(gone), "APPROVAL_REQUIRED")
	s.answer("\x03", gone)
	s.wantEnd()
	if seq := r.head().Seq; seq != 2 {
		t.Errorf("two answers made version %d", seq)
	}
}

func TestALateKeyDoesNotAnswerTheNextRequest(t *testing.T) {
	t.Parallel()
	r, _ := newPresetFixture(t)
	first := r.waiting(r.bash("terraform apply"))
	requests, err := client.Collect(r.cluster.Client("agent").Requests(r.Context(), r.mission, api.RequestPending))
	check(t, err)
	second := r.waiting(r.bash("terraform destroy" + strings.Repeat("\n:", 40)))
	s := r.watch("")
	s.see("terraform apply", "[q]uit?")
	r.cainctl("approvals", "reject", requests[0].RequestID, "--mission", r.mission, "--reason", "no")
	s.see("no longer waits")
	time.Sleep(500 * time.Millisecond) // a person's reaction time
	s.press("o")
	s.answer("n", "terraform destroy", "has 41 lines")
	first("APPROVAL_REJECTED")
	second("APPROVAL_REJECTED")
}

func TestWatchOutlastsTheCluster(t *testing.T) {
	t.Parallel()
	r := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1}), 4)
	s := r.watch("")
	s.see("Waiting for requests")
	r.cluster.Stop(0)
	s.see("does not answer")
	r.cluster.Restart(0)
	s.see("is back")
	write := r.call("claude", "Write", fields{"file_path": r.dir + "/app/release", "content": "x"})
	finish := r.start(r.hook(write, "--wait", "2m"))
	s.answer("a", `exemptions: ["resource:file:`+r.dir+`/app/release"]`, "whatever the input or amount")
	finish("")
	s.see("Updated "+r.dir+"/mission.yaml", "Waiting for requests")
	check(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.wantEnd()
}

func TestARequestRaisesOneNoticeAndNamesItsLine(t *testing.T) {
	t.Parallel()
	r := newFixture(t, testcluster.Start(t, testcluster.Options{Nodes: 1}), 4)
	check(t, os.Mkdir(r.dir+"/bin", 0o700))
	for _, program := range []string{"notify-send", "osascript"} {
		check(t, os.WriteFile(r.dir+"/bin/"+program, []byte("#!/bin/sh\necho \"$*\" >> "+r.dir+"/notices; exit 1\n"), 0o700))
	}
	r.env = []string{"PATH=" + r.dir + "/bin"}
	const line = `exemptions: ["line:touch release"]`
	r.send(r.bash("touch release"), line)
	id := regexp.MustCompile(`sha256:\w+`).FindString(r.send(r.bash("touch release"), `rule: required_approvals ("write:file:`))
	r.env = append(r.env, "CAIN_DESKTOP_NOTICE=Off")
	r.send(r.bash("touch -c release"), "APPROVAL_REQUIRED")
	r.send(r.bash("touch /srv/x"), `add resource_scope: ["file:/srv/x"]`)
	r.send(r.bash("rm x"), `remove prohibited_outcomes: ["effect:delete"]`)

	index := regexp.MustCompile(`(?m)^(\d+) .*APPROVAL_REQUIRED`).FindStringSubmatch(r.output("journal", "list", "--verdict", "deny"))[1]
	for _, args := range [][]string{{"approvals"}, {"approvals", "show", id}, {"explain", index}} {
		if out := r.output(args...); !strings.Contains(out, "required_approvals") || !strings.Contains(out, `"line:touch`) {
			t.Errorf("%q: %s", args, out)
		}
	}
	if out := r.output("approvals", "approve", id, "--yes"); !strings.Contains(out, "Nothing ran") || !strings.Contains(out, "pass once") {
		t.Errorf("approving for a caller that has gone: %s", out)
	}
	r.eventually("a notice", func() bool {
		text, _ := os.ReadFile(r.dir + "/notices")
		return len(text) > 0
	})
	if notices := readFile(t, r.dir+"/notices"); strings.Count(notices, "needs approval") != 1 || !strings.Contains(notices, "touch release") {
		t.Errorf("the notices are %q", notices)
	}
}
