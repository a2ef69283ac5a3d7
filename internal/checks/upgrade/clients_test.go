//go:build upgrade

package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

// A user runs one release's client programs, in a home folder of their own.
type user struct {
	t             *testing.T
	release       *release
	home, profile string
}

func newUser(t *testing.T, r *release, profile string) *user {
	u := &user{t: t, release: r, home: t.TempDir(), profile: profile}
	check(t, os.Mkdir(u.path("work"), 0o700))
	return u
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) execute(program string, args ...string) (stdout string, err error) {
	ctx, cancel := context.WithTimeout(u.t.Context(), waitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = u.path("work"), &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "CAIN_PROFILE=" + u.profile,
		"PYTHONPATH=" + filepath.Join(u.release.source, "sdk", "python", "src"), "PYTHONPYCACHEPREFIX=" + u.path("pycache")}
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("the %s %s %s: %w\n%s%s", u.release, filepath.Base(program), strings.Join(args, " "), err, output, &stderr)
	}
	return string(output), err
}

// run runs a cainctl command that must succeed, and returns its output.
func (u *user) run(args ...string) string {
	u.t.Helper()
	output, err := u.execute(u.release.program("cainctl"), args...)
	check(u.t, err)
	return output
}

// expect runs a cainctl command that must succeed, and print want.
func (u *user) expect(want string, args ...string) {
	u.t.Helper()
	if output := u.run(args...); !strings.Contains(output, want) {
		u.t.Fatalf("the %s cainctl %v does not print %q:\n%s", u.release, args, want, output)
	}
}

// refused runs a cainctl command that must fail, and say why.
func (u *user) refused(why string, args ...string) {
	u.t.Helper()
	if output, err := u.execute(u.release.program("cainctl"), args...); err == nil || !strings.Contains(err.Error(), why) {
		u.t.Fatalf("the %s cainctl %v should fail with %q: %v\n%s", u.release, args, why, err, output)
	}
}

// list runs a cainctl command that must print a list that is not empty.
func list[T any](u *user, args ...string) (items []T) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.run(append(args, "--json")...)), &items); err != nil || len(items) == 0 {
		u.t.Fatalf("the %s cainctl %v lists nothing (%v)", u.release, args, err)
	}
	return items
}

func (u *user) apply(id string, maxActions int) {
	u.t.Helper()
	file := u.path("mission.yaml")
	check(u.t, os.WriteFile(file, fmt.Appendf(nil, `mission_id: %s
principal: alice
objective: Keep notes
participating_agents: [agent]
allowed_action_classes: [exec, pay]
resource_scope: [work/**, "order:*"]
prohibited_outcomes: [effect:delete]
required_approvals: [program:chmod]
budget: {max_actions: %d, max_tokens: 1000, max_delegations: 1, max_delegation_depth: 1, max_irreversible_actions: 20}
expires: 1h
`, id, maxActions), 0o600))
	u.expect("Installed version", "mission", "apply", file, "--yes")
}

// useMission takes a mission from its first version to its cancellation. ended is one that was cancelled before.
func (u *user) useMission(id, ended string) {
	u.t.Helper()
	u.expect("has a quorum", "status")
	u.apply(id, 20)
	u.apply(id, 30)
	u.expect(id, "mission", "list")
	u.expect("ACTIVE", "mission", "show", id, "--json")

	u.expect(id, "exec", "--mission", id, "-c", "echo "+id+" >notes.txt; cat notes.txt")
	u.refused("PROHIBITED_OUTCOME", "exec", "--mission", id, "--", "rm", "notes.txt")
	chmod := []string{"exec", "--mission", id, "--wait", "0", "--", "chmod", "600", "notes.txt"}
	u.refused("APPROVAL_REQUIRED", chmod...)
	requests := list[struct {
		ID string `json:"request_id"`
	}](u, "approvals", "list", "--mission", id)
	u.run("approvals", "approve", requests[0].ID, "--mission", id, "--yes")
	u.run(chmod...)

	imported, err := u.execute("python3", repo.Path("internal/checks/upgrade/testdata/agent.py"), id, ended)
	if check(u.t, err); !strings.HasPrefix(imported, u.release.source) {
		u.t.Fatalf("Python used %s, and not the %s package", imported, u.release)
	}

	u.run("mission", "suspend", id)
	u.run("mission", "resume", id, "--as", "alice")
	u.run("mission", "cancel", id, "--yes")
	u.readCancelled(id)
}

// readCancelled reads a mission that has been cancelled, and has denied an action.
func (u *user) readCancelled(id string) {
	u.t.Helper()
	u.refused("MISSION_CANCELLED", "exec", "--mission", id, "--", "ls")
	u.expect("CANCELLED", "mission", "show", id, "--json")
	u.expect(id, "mission", "list", "--status", "cancelled")
	u.run("journal", "list", "--mission", id)
	denials := list[struct{ Index int64 }](u, "journal", "list", "--mission", id, "--verdict", "deny")
	u.expect("DENY", "explain", fmt.Sprint(denials[0].Index))
}

// export returns the file with a tenant's journal.
func (u *user) export(tenant string) string {
	u.t.Helper()
	file := filepath.Join(u.t.TempDir(), "journal.jsonl")
	u.run("journal", "export", "--tenant", tenant, "--out", file)
	return file
}

func (u *user) verify(export string) {
	u.t.Helper()
	u.expect("VERIFIED", "verify", export)
}
