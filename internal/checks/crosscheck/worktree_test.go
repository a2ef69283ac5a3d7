package crosscheck

import (
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/testkit/fsmtest"
)

func withWorktrees(m *contract.Mission) {
	m.ResourceScope = []string{"file:/app/**", "file:/tmp/**", contract.WorktreesOf("/app")}
}

// inWorktree invokes a line in dir, with a linked worktree of /app.
func inWorktree(w *fsmtest.World, op api.Op, actor, worktree, dir, line string) fsmtest.Answer {
	return w.Ask(actor, op, api.AdmitArgs{MissionID: "m", Action: api.Action{Class: contract.ClassExec, Resource: "file:" + dir},
		Stakes: &forecast.Stakes{Paths: forecast.Paths{Home: "/home/ada", Worktree: worktree, Main: "/app"}}}, line)
}

func reviewsInfra(m *contract.Mission) {
	m.RequiredApprovals = []contract.RequiredApproval{{Approver: "bob", When: "write:file:/app/infra/**"}}
	m.Exemptions = []string{"command:git status", "resource:file:/tmp/**"}
}

func TestWhatIsNotExemptStillAsksInAWorktree(t *testing.T) {
	for _, line := range []string{"touch infra/a", "git status && touch infra/a", "cp /tmp/a infra/a"} {
		t.Run(line, func(t *testing.T) {
			w := fsmtest.New(t)
			w.Install(w.Mission("m", withWorktrees, reviewsInfra)).OK()
			inWorktree(w, api.OpAdmit, "agent", "/pr", "/pr", "git status && cp /tmp/a src/a").OK()
			id := inWorktree(w, api.OpAdmit, "agent", "/pr", "/pr", line).Is(api.CodeApprovalRequired).Record.RequestID
			w.Do("bob", api.OpActionApprove, api.RequestArgs{MissionID: "m", RequestID: id}).OK()
			inWorktree(w, api.OpAdmit, "agent", "/pr", "/pr", line).OK()
			accept(t, w, mark(w))
		})
	}
}

func TestAnUnapprovedRestInAWorktreeFails(t *testing.T) {
	tryForgery(t, fsmtest.New(t), "APPROVAL", func(f forger) {
		f.Update("m", withWorktrees, reviewsInfra).OK()
		inWorktree(f.World, api.OpAdmit, "agent", "/pr", "/pr", "git status && touch src/a").OK()
		f.edit(func(r object) {
			for _, target := range at(r, "assessment")["targets"].([]any) {
				if target := target.(object); target["access"] == "write" {
					target["pattern"] = "file:/pr/infra/a"
				}
			}
		})
	})
}

func TestSelectorsSeeAWorktreeInAnyCase(t *testing.T) {
	w := fsmtest.New(t)
	w.Install(w.Mission("m", withWorktrees, prohibits("write:file:/app/infra/**", contract.SeverityLow))).OK()
	inWorktree(w, api.OpAdmit, "agent", "/tmp/pr", "/tmp/pr", "touch /tmp/PR/infra/a").Is(api.CodeProhibitedOutcome)
	inWorktree(w, api.OpAdmit, "agent", "/tmp/PR", "/tmp/pr/infra", "touch /tmp/a").Is(api.CodeProhibitedOutcome)
	inWorktree(w, api.OpAdmit, "agent", "/pr", "/pr", "touch /PR/a").Is(api.CodeOutOfScope)
	id := inWorktree(w, api.OpInvoke, "agent", "/tmp/pr", "/tmp/pr", "touch a").ID()
	wantViolations(t, w.Report("agent", "m", id, api.Succeeded, observed("write", "/tmp/PR/infra/a")), "write:file:/app/infra/**")
	accept(t, w, mark(w))
}

func TestOnlyAPlaceInTheWorktreeHasACounterpart(t *testing.T) {
	for _, c := range []struct{ actor, worktree, line string }{
		{"agent", "/pr", "cat ~/pr/secret"},
		{"delegate", "/app/pr", "cat /app/pr/pr/secret"},
	} {
		t.Run(c.line, func(t *testing.T) {
			w := fsmtest.New(t)
			w.Install(w.Mission("m", withWorktrees, prohibits("resource:file:/app/secret", contract.SeverityLow))).OK()
			w.Credential("agent", "m", "delegate")
			inWorktree(w, api.OpAdmit, c.actor, c.worktree, c.worktree, c.line).OK()
			accept(t, w, mark(w))
		})
	}
}
