package hookcmd_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

var buildingNode sync.Mutex

// programs returns the folder of this test's cainctl, after building cainnode there.
func programs(t testing.TB) string {
	buildingNode.Lock()
	defer buildingNode.Unlock()
	cainctl, err := exec.LookPath("cainctl")
	check(t, err)
	node := filepath.Join(filepath.Dir(cainctl), "cainnode")
	if _, err := os.Stat(node); err != nil {
		if out, err := exec.Command("go", "build", "-o", node, "github.com/cain42/cain/cmd/cainnode").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return filepath.Dir(node)
}

// A home is a scratch home folder of the user Zoë Doe, with a project in it.
type home struct {
	*testing.T
	dir, project, cluster, port string
	env                         []string
}

func newHome(t *testing.T) *home {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	h := &home{T: t, dir: dir, project: dir + "/app", cluster: dir + "/.config/cain/dev", port: strconv.Itoa(testcluster.ReservePorts(t, dev.Ports)),
		env: []string{"HOME=" + dir, "USER=Zoë.Doe", "PATH=" + programs(t), "NO_COLOR=1", "GORACE=atexit_sleep_ms=0"}}
	check(t, os.Mkdir(h.project, 0o700))
	t.Cleanup(func() { h.run("quickstart", "stop") })
	return h
}

func (h *home) command(args ...string) *exec.Cmd {
	cmd := exec.Command("cainctl", args...)
	cmd.Dir, cmd.Env = h.project, h.env
	return cmd
}

func (h *home) run(args ...string) string {
	h.Helper()
	out, err := h.command(args...).CombinedOutput()
	if err != nil {
		h.Fatalf("%q: %v: %s", args, err, out)
	}
	return string(out)
}

func (h *home) want(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (h *home) read(path string) string {
	text, err := os.ReadFile(path)
	check(h, err)
	return string(text)
}

func (h *home) edit(path, old, next string) {
	h.Helper()
	text := h.read(path)
	h.want(text, old)
	check(h, os.WriteFile(path, []byte(strings.Replace(text, old, next, 1)), 0o600))
}

// send gives an event to the hook that is installed for Claude Code, and returns what it printed.
func (h *home) send(event []byte, env ...string) (output string, err error) {
	command, _, err := hook.Claude.Installed(hook.Claude.ProjectSettings(h.project))
	if err != nil || command == "" {
		return "", errors.Join(err, errors.New("no hook"))
	}
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Env, cmd.Stdin = h.project, append(env, h.env...), bytes.NewReader(event)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// call returns why a command line is denied, or "".
func (h *home) call(line string, env ...string) string {
	before, after := hook.Claude.Probe(h.project, "s1", line)
	output, err := h.send(before, env...)
	if err != nil {
		return fmt.Sprint(output, err)
	}
	_, _ = h.send(after) // it cannot deny
	return ""
}

func (h *home) await(what string, done func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("waited a minute until %s", what)
		}
	}
}
