package hookcmd_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/testcluster"
)

// caseInsensitiveDir returns a scratch folder that ignores case: the usual one on macOS, and
// elsewhere one that root can mount. It skips the test if there is none.
func caseInsensitiveDir(t *testing.T) string {
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	dir := scratch + "/disk"
	check(t, os.Mkdir(dir, 0o700))
	if _, err := os.Stat(scratch + "/DISK"); err == nil {
		return dir
	}
	mount := exec.Command("sh", "-c", `truncate -s 16M image && mkfs.exfat image && { mount -t exfat -o loop image disk || mount -t exfat-fuse -o loop image disk; }`)
	mount.Dir = scratch
	if out, err := mount.CombinedOutput(); err != nil {
		t.Skipf("it needs a file system that ignores case, or root and exFAT: %v: %s", err, out)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", dir).Run()) })
	return dir
}

// newProject writes the coding preset in app, for a user with that home.
func newProject(t *testing.T, app, home string, env ...string) *repository {
	r := &repository{app: app, env: append(env, "HOME="+home, "XDG_CONFIG_HOME="+t.TempDir(), "XDG_STATE_HOME="+t.TempDir(), "XDG_DATA_HOME="+t.TempDir()),
		fixture: &fixture{TB: t, cluster: testcluster.Start(t, testcluster.Options{Nodes: 1}), program: "cainctl", mission: fmt.Sprint("m", missions.Add(1))}}
	check(t, os.MkdirAll(app, 0o700))
	check(t, os.MkdirAll(home, 0o700))
	r.must(r.inApp(r.command("mission", "init", "--id", r.mission)))
	return r
}

// sign applies the project's mission with one more line in a list. Its scope loses the temporary folders, which hold the whole test.
func (r *repository) sign(list, item string) {
	text, err := os.ReadFile(r.app + "/mission.yaml")
	check(r, err)
	text = regexp.MustCompile(`(?m)^  - (list:temporary|/tmp/|/var/folders/).*\n`).ReplaceAll(text, nil)
	check(r, os.WriteFile(r.app+"/mission.yaml", []byte(strings.Replace(string(text), "\n"+list+":\n", "\n"+list+":\n  - "+item+"\n", 1)), 0o600))
	r.must(r.inApp(r.command("mission", "apply", "--yes")))
}

// judge asks about a call from cwd, and reports its end without running it.
func (r *repository) judge(cwd, tool string, input fields, reason string) {
	r.Helper()
	call := r.call("claude", tool, input).as("PreToolUse", fields{"cwd": cwd})
	r.Log(tool, input)
	if r.start(r.inApp(r.hook(call)))(reason); reason == "" {
		r.start(r.inApp(r.hook(call.as("PostToolUse", nil))))("")
	}
}

// judgeFile asks about a file through a tool, and through a command line.
func (r *repository) judgeFile(cwd, name, reason string) {
	r.Helper()
	r.judge(cwd, "Write", fields{"file_path": name, "content": "x"}, reason)
	r.judge(cwd, "Bash", fields{"command": "echo x > " + name}, reason)
}

func TestFileSystemThatIgnoresCase(t *testing.T) {
	t.Parallel()
	disk := caseInsensitiveDir(t)
	r := newProject(t, disk+"/Home/Repo", disk+"/Home")
	r.sign("resource_scope", "~/Notes/**")
	r.shell("mkdir -p .claude src ../.ssh ../Notes; echo a >.env; echo b >../.ssh/id; echo c >src/a; echo {} >.claude/settings.local.json")
	opened := disk + "/home/REPO"
	for _, name := range []string{"a", "SRC/A", opened + "/Src/New"} {
		r.judgeFile(opened, name, "")
	}
	r.judge(opened, "Bash", fields{"command": "cd ~/repo && touch b ~/NOTES/a"}, "")
	r.judge(opened, "Read", fields{"file_path": opened + "/SRC/a"}, "")
	for _, name := range []string{".ENV", "src/.Env", disk + "/HOME/.SSH/ID", ".Claude/Settings.local.json", ".CLAUDE/SETTINGS.JSON"} {
		r.judgeFile(opened, name, "PROHIBITED_OUTCOME")
	}
	r.judge(opened, "Bash", fields{"command": "cat ~/.SSH/id"}, "PROHIBITED_OUTCOME")
	r.judgeFile(opened, disk+"/home/other", "APPROVAL_REQUIRED")

	// What a line would destroy is measured under the stored names.
	remove := r.call("claude", "Bash", fields{"command": "rm -r SRC"}).as("PreToolUse", fields{"cwd": opened})
	r.start(r.inApp(r.hook(remove, "--restore-points", "off")))("1 file")
}

// Rules ignore these differences on every file system.
func TestRulesMatchEverySpelling(t *testing.T) {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r := newProject(t, dir+"/app", dir+"/home")
	r.sign("prohibited_outcomes", "resource:/**/cl\u00e9s/**")
	for _, name := range []string{".ENV", dir + "/home/.SSH/id", ".Claude/Settings.local.json", ".claude/ſettings.json", dir + "/home/.ßh/id", "CLE\u0301S/a"} {
		r.judgeFile(r.app, name, "PROHIBITED_OUTCOME")
	}
	r.judgeFile(r.app, ".git/hookſ/pre-push", "runs-later")
	r.judgeFile(r.app, "straße/cafe\u0301.txt", "")
}

func TestTemporaryFolderBehindALink(t *testing.T) {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.MkdirAll(dir+"/private/var/T", 0o700))
	check(t, os.Symlink("private/var", dir+"/var"))
	check(t, os.Symlink(dir+"/home/.ssh", dir+"/private/var/T/keys"))
	r := newProject(t, dir+"/app", dir+"/home", "TMPDIR="+dir+"/var/T/")
	r.sign("resource_scope", dir+"/var/**")
	for _, line := range []string{`echo x > "$TMPDIR/a.json"`, `echo x > "${TMPDIR}a"`, `d=$(mktemp -d); touch "$d/a"; rm -rf "$d"`, `rm -rf "${TMPDIR:-/tmp}/build"`} {
		r.judge(r.app, "Bash", fields{"command": line}, "")
	}
	r.judge(r.app, "Write", fields{"file_path": dir + "/var/T/a", "content": "x"}, "")
	r.judge(r.app, "Bash", fields{"command": `cat "$TMPDIR/keys/id"`}, "PROHIBITED_OUTCOME")
}
