package files

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/util/gitdir"
)

// adaptGit chooses the settings with which git inside works around the mounts. Temp is the command's private folder.
func (l *Layout) adaptGit(ctx context.Context, git *gitFiles, temp string) {
	repository := gitdir.Of(l.places.dir)
	if repository == nil {
		return
	}
	user := map[string]string{}
	for _, s := range git.global {
		user[s.name()] = s.value
	}
	local := func(name string) bool {
		return slices.ContainsFunc(git.parsed[repository.CommonDir+"/config"], func(s setting) bool { return s.name() == name })
	}
	// A new branch's upstream cannot be saved, so a bare "git push" must work without one. The user's own file may not be shown.
	if !local("push.default") {
		l.gitSettings = append(l.gitSettings, setting{"push", "default", cmp.Or(user["push.default"], "current")})
	}
	if local("push.default") || cmp.Or(user["push.default"], "current") != "current" {
		l.gitSettings = append(l.gitSettings, setting{"push", "autoSetupRemote", "true"})
	}
	hidden := relativePaths(repository.Root, l.Isolation.Unreadable)
	l.noteTracked(ctx, repository.Root, hidden)

	// "git add -A" fails on an untracked file that it cannot read, and "git stash -u" on one that it cannot remove.
	own := cmp.Or(git.expand(user["core.excludesfile"]), git.xdg+"/git/ignore")
	if local("core.excludesfile") || l.places.mayChange(own) {
		return // an earlier command may have chosen that file, so a copy could reveal a secret
	}
	text, _ := readSmall(own) // most users have none
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	for _, path := range append(hidden, relativePaths(repository.Root, l.Isolation.ReadOnly)...) {
		text = append(text, "\n/"+escape.Replace(path)...)
	}
	if file := filepath.Join(temp, ".cain-gitignore"); temp != "" && os.WriteFile(file, append(text, '\n'), 0o600) == nil {
		l.gitSettings = append(l.gitSettings, setting{"core", "excludesFile", file})
	}
}

func relativePaths(root string, paths []string) (below []string) {
	for _, path := range paths {
		if rel, found := strings.CutPrefix(path, root+"/"); found && !strings.HasPrefix(rel, ".git/") && rel != ".git" {
			below = append(below, rel)
		}
	}
	return below
}

// noteTracked says so if git tracks a hidden file, which no ignore rule helps with.
func (l *Layout) noteTracked(ctx context.Context, root string, hidden []string) {
	program, err := exec.LookPath("git")
	real, _ := filepath.EvalSymlinks(program)
	folder, _ := filepath.EvalSymlinks(filepath.Dir(program))
	if len(hidden) == 0 || err != nil || l.places.mayChange(real) || l.places.mayChange(folder+"/git") {
		return // a git that a command could have put on PATH must not run outside
	}
	// An earlier command may have made this repository, so git must run nothing that it names.
	args := []string{"-C", root, "-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "-vz", "--"}
	cmd := exec.CommandContext(ctx, real, append(args, hidden...)...) //nolint:gosec // only paths vary
	// A partial clone would fetch a sparse index's missing trees, with a program of its choice.
	cmd.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	out, _ := cmd.Output()
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if path, compared := strings.CutPrefix(entry, "H "); compared {
			l.notes = append(l.notes, fmt.Sprintf("git tracks the prohibited file %s, so the command can read its committed versions, and 'git add -A' "+
				"fails inside until you run: git update-index --skip-worktree %s", path, contract.JoinWords([]string{filepath.Join(root, path)})))
			return
		}
	}
}

// Environment returns the command's variables: those of host that hold no secret, those that pass names or
// gives as NAME=VALUE, and the settings that git needs under this layout.
func (l *Layout) Environment(host, pass []string) []string {
	env, count := allowedVariables(host, pass), 0
	if len(l.gitSettings) == 0 {
		return env
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		value, found := strings.CutPrefix(entry, "GIT_CONFIG_COUNT=")
		if found {
			count, _ = strconv.Atoi(value) // git takes an empty one as 0
		}
		return found
	})
	for _, s := range l.gitSettings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, s.name()), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, s.value))
		count++
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}
