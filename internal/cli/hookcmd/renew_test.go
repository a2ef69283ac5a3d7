package hookcmd_test

import (
	"os"
	"strings"
	"testing"
)

func TestSpentBudgetIsReportedAndMoreIsOffered(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	file := h.project + "/mission.yaml"
	h.run("quickstart", "claude", "--yes", "--port", h.port)
	h.edit(file, "\nbudget:\n", "\nbudget:\n  max_actions: 1\n")
	h.run("mission", "apply", "--yes")
	h.want(h.call("ls")+h.call("ls"), "BUDGET_EXHAUSTED")

	h.want(h.run("mission", "apply", "--renew", "--yes"), "the budget max_actions is spent (1 of 1)", "'max_actions: 2' under budget")
	for _, args := range [][]string{{"quickstart", "claude", "--yes"}, {"doctor"}} {
		if out, err := h.command(args...).CombinedOutput(); err == nil || !strings.Contains(string(out), "max_actions is spent") {
			t.Fatalf("%q: %v: %s", args, err, out)
		}
	}
	screen, err := typeAtPrompts(t, h.command("quickstart", "claude"), "y\r")
	if denial := h.call("ls"); err != nil || denial != "" {
		t.Fatalf("%v; %s\n%s", err, denial, screen)
	}
	h.want(h.read(file), "\n  max_actions: 2\n")

	// apply asks about the renewal first, and then about the limit.
	h.edit(file, "  max_actions: 2\n", "")
	h.edit(file, "50000/day", "2/month")
	h.run("mission", "apply", "--yes")
	h.await("the limit is spent", func() bool { return h.call("ls") != "" })
	screen, err = typeAtPrompts(t, h.command("mission", "apply", "--renew"), "y\r", "y\r")
	if h.want(screen, "the limit max_actions is spent"); err != nil || h.call("ls") != "" || strings.Contains(h.read(file), " 2/month") {
		t.Fatalf("%v\n%s", err, screen)
	}
}

func TestMissionWarnsBeforeItEndsAndRenewalKeepsLaterRules(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.run("quickstart", "claude", "--yes", "--port", h.port)
	prompt := func() string {
		output, err := h.send([]byte(`{"hook_event_name": "UserPromptSubmit", "session_id": "s1"}`))
		check(t, err)
		return output
	}
	if output := prompt() + h.run("status") + h.run("mission", "show"); strings.Contains(output, "ends in") {
		t.Fatalf("a new mission draws a warning: %s", output)
	}

	// Another file adds a rule, and ends the mission soon.
	later := h.project + "/later.yaml"
	check(t, os.WriteFile(later, []byte(h.read(h.project+"/mission.yaml")), 0o600))
	h.edit(later, "prohibited_outcomes:\n", "prohibited_outcomes:\n  - program:uptime\n")
	h.edit(later, "expires: 30d", "expires: 3s")
	h.await("it is installed before it ends", func() bool { return h.command("mission", "apply", later).Run() == nil })
	var message string
	h.await("the hook warns", func() bool { message = prompt(); return message != "" })
	if h.want(message, `{"systemMessage":"CAIN: the mission app-`, "cainctl quickstart"); prompt() != "" {
		t.Error("it warned twice in a day")
	}

	h.want(h.run("quickstart", "claude", "--yes"), "keeps its rules", "(in 30d)", "Installed version 3")
	h.want(h.call("uptime"), "PROHIBITED_OUTCOME")
	h.want(h.run("quickstart", "claude"), "No changes")
}
