package hookcmd_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestQuickstartAsksOnATerminal(t *testing.T) {
	t.Parallel()
	project, port := t.TempDir(), strconv.Itoa(testcluster.ReservePorts(t, dev.Ports))
	env := []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(build(t, "cainnode")), "GORACE=atexit_sleep_ms=0"}
	cainctl := func(args ...string) *exec.Cmd {
		cmd := exec.Command("cainctl", args...)
		cmd.Dir, cmd.Env = project, env
		return cmd
	}
	t.Cleanup(func() { check(t, cainctl("quickstart", "stop").Run()) })

	const enter, ctrlC, ctrlD = "\r", "\x03", "\x04"
	for _, keys := range []string{enter, "no" + enter, ctrlC, ctrlD, "Y" + enter} {
		screen, err := typeAtPrompt(t, cainctl("quickstart", "claude", "--port", port), keys)
		_, missing := os.Stat(project + "/.claude/settings.local.json")
		signed := strings.Contains(screen, "version 1 of the mission")
		if yes := keys[0] == 'Y'; (err == nil) != yes || signed != yes || (missing == nil) != yes {
			t.Fatalf("after %q: %v; settings: %v\n%s", keys, err, missing, screen)
		}
	}

	mission, err := os.ReadFile(project + "/mission.yaml")
	check(t, err)
	check(t, os.WriteFile(project+"/mission.yaml", []byte(strings.Replace(string(mission), "objective: ", "objective: Also ", 1)), 0o600))
	if screen, err := typeAtPrompt(t, cainctl("quickstart", "claude", "--yes"), enter); err == nil {
		t.Errorf("--yes signed an edited file:\n%s", screen)
	}
}

// typeAtPrompt runs cmd on a terminal, and types keys once it asks.
func typeAtPrompt(t *testing.T, cmd *exec.Cmd, keys string) (screen string, err error) {
	terminal, err := pty.Start(cmd)
	check(t, err)
	defer terminal.Close()
	for output := bufio.NewReader(terminal); !strings.HasSuffix(screen, "[y/N]"); {
		more, err := output.ReadString(']')
		if screen += more; err != nil {
			t.Fatalf("it ended without asking (%v):\n%s", cmd.Wait(), screen)
		}
	}
	_, err = terminal.WriteString(keys)
	check(t, err)
	rest, _ := io.ReadAll(terminal) // Linux ends it with an error
	return screen + string(rest), cmd.Wait()
}
