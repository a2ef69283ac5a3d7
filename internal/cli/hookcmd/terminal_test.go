package hookcmd_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"
)

func TestQuickstartAsksOnATerminal(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	const enter, ctrlC, ctrlD = "\r", "\x03", "\x04"
	for _, keys := range []string{enter, "no" + enter, ctrlC, ctrlD, "Y" + enter} {
		screen, err := typeAtPrompts(t, h.command("quickstart", "claude", "--port", h.port), keys)
		_, missing := os.Stat(h.project + "/.claude/settings.local.json")
		signed := strings.Contains(screen, "version 1 of the mission")
		if yes := keys[0] == 'Y'; (err == nil) != yes || signed != yes || (missing == nil) != yes {
			t.Fatalf("after %q: %v; settings: %v\n%s", keys, err, missing, screen)
		}
	}

	h.edit(h.project+"/mission.yaml", "objective: ", "objective: Also ")
	if screen, err := typeAtPrompts(t, h.command("quickstart", "claude", "--yes"), enter); err == nil {
		t.Errorf("--yes signed an edited file:\n%s", screen)
	}
}

func TestFirstRunFitsOneScreen(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	screen, err := typeAtPrompts(t, h.command("quickstart", "claude", "--port", h.port), "?", "\ry\r")
	check(t, err)
	parts := strings.Split(screen, "[y/N]")
	first, whole, last := parts[0]+"[y/N] ", parts[1], parts[2]
	lines := strings.Split(first, "\r\n")
	for _, line := range lines {
		if len(lines) > 24 || utf8.RuneCountInString(line) > 80 {
			t.Fatalf("it does not fit:\n%s", first)
		}
	}
	h.want(first, "for 30 days", "this folder, its worktrees", "high risk", "16 hours", "sudo", ".env", "50000 actions each day", "Scripts are not confined", "Sign this as zoe-doe?")
	for _, unmeasured := range []string{"$", "cost", "token", "egress"} {
		if strings.Contains(first, unmeasured) {
			t.Errorf("it shows %q:\n%s", unmeasured, first)
		}
	}
	if h.want(whole, "program:runuser", "max_concurrency"); strings.Count(last, "\n") > 12 {
		t.Errorf("too much follows the signature:\n%s", last)
	}

	// The summary is the file's own.
	h.project = h.dir + "/other"
	check(t, os.Mkdir(h.project, 0o700))
	check(t, os.WriteFile(h.project+"/mission.yaml", []byte(`{mission_id: other, principal: alice, participating_agents: [agent],
allowed_action_classes: [exec], resource_scope: [./src/**, "read:/**"], prohibited_outcomes: ["program:git.push"], required_approvals: ["effect:delete"]}`), 0o600))
	screen, err = typeAtPrompts(t, h.command("quickstart", "claude"), "y\r")
	check(t, err)
	h.want(screen, "run commands\r", "change: ./src\r", " read: /\r", "Asks you effect:delete\r", "run: git push\r", "100 actions in all", "Sign this as alice?")
}

// typeAtPrompts runs cmd on a terminal, and types one of the answers each time that it asks.
func typeAtPrompts(t *testing.T, cmd *exec.Cmd, answers ...string) (screen string, err error) {
	terminal, err := pty.Start(cmd)
	check(t, err)
	defer terminal.Close()
	output := bufio.NewReader(terminal)
	for i, keys := range answers {
		for strings.Count(screen, "[y/N]") <= i {
			more, err := output.ReadString(']')
			if screen += more; err != nil {
				t.Fatalf("it ended without asking (%v):\n%s", cmd.Wait(), screen)
			}
		}
		_, err = terminal.WriteString(keys)
		check(t, err)
	}
	rest, _ := io.ReadAll(output) // Linux ends it with an error
	return screen + string(rest), cmd.Wait()
}
