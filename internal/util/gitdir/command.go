package gitdir

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cain42/cain/internal/util/realpath"
)

// Command is exec.CommandContext for git. It passes over a git in the working tree at root, as in
// .venv/bin, since a confined command may have left it there to be run without confinement.
func Command(ctx context.Context, root string, args ...string) *exec.Cmd {
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home)
	project := root != "/" && root != home
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(dir + "/git")
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		inside := false
		_, err = realpath.ResolveShown(path, func(step string) bool {
			inside = inside || project && step != root && realpath.Within(step, root)
			return true
		})
		if err == nil && !inside {
			return exec.CommandContext(ctx, path, args...)
		}
	}
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Err = &exec.Error{Name: "git", Err: exec.ErrNotFound}
	return cmd
}
