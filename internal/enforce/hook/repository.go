package hook

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// A project's hook settings hold this machine's paths, so they are kept out of git. Git then brings
// them to no other worktree, and each gets a link to them instead.

// excludeComment precedes each of CAIN's lines in .git/info/exclude. Those lines also say which files to link.
const excludeComment = "# cainctl hook"

// checkoutScript is the git hook that links the settings when someone adds a worktree.
const checkoutScript = `#!/bin/sh
# Written by cainctl hook install: it links the agents' hook settings into a new worktree.
[ -f .git ] && common=$(cd "$(git rev-parse --git-common-dir)" && pwd -P) || exit 0
sed -n '/^` + excludeComment + `$/{n;s|^/||p;}' "$common/info/exclude" | while IFS= read -r file; do
	if [ ! -e "$file" ] && [ ! -L "$file" ] && [ -f "${common%/.git}/$file" ]; then
		mkdir -p "./$(dirname "./$file")" && ln -s "${common%/.git}/$file" "./$file"
	fi
done
exit 0
`

// RegisterSettings brings the repository that a project's settings file is in, if there is one, in step with it.
// While the hook is installed in it, git ignores the file and every linked worktree has a link to it.
func RegisterSettings(file string, installed bool) error {
	name := projectFileOf(file)
	dir, err := realpath.Resolve(strings.TrimSuffix(file, name))
	if err != nil || name == "" {
		return err
	}
	repository := gitdir.Of(dir)
	if repository == nil {
		return nil
	}
	if name = strings.TrimPrefix(filepath.Join(dir, name), repository.Root+"/"); strings.ContainsAny(name, "*?[\\\r\n") {
		if !installed {
			return nil
		}
		return errors.New("its path has a character that git would read as a wildcard")
	}
	exclude := filepath.Join(repository.CommonDir, "info", "exclude")
	old, err := os.ReadFile(exclude)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, entry := string(old), excludeComment+"\n/"+name+"\n"
	switch {
	case !installed:
		text = strings.ReplaceAll(text, entry, "")
	case strings.Contains(text, entry):
	case text == "" || strings.HasSuffix(text, "\n"):
		text += entry
	default:
		text += "\n" + entry
	}
	if text != string(old) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(exclude), 0o777), os.WriteFile(exclude, []byte(text), 0o666)); err != nil {
			return err
		}
	}
	if repository.Root != repository.Main() {
		return nil // the mission of a linked worktree is for that one alone
	}
	if !installed {
		unlinkSettings(repository, name)
	}
	return errors.Join(linkSettings(repository), setCheckoutHook(repository, strings.Contains(text, excludeComment+"\n")))
}

// projectFileOf returns the end of a path that makes it a host's project settings, or "".
func projectFileOf(path string) string {
	for _, h := range Hosts {
		if strings.HasSuffix(path, "/"+h.projectFile) {
			return h.projectFile
		}
	}
	return ""
}

// linkSettings gives each linked worktree the settings that it lacks.
func linkSettings(repository *gitdir.Layout) (err error) {
	worktrees := repository.Worktrees()
	if len(worktrees) == 0 || repository.Main() == "" {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(repository.CommonDir, "info", "exclude")) // without it there is nothing to link
	for _, entry := range strings.Split(string(text), excludeComment+"\n/")[1:] {
		name, _, _ := strings.Cut(entry, "\n")
		target := filepath.Join(repository.Main(), name)
		if _, absent := os.Stat(target); absent != nil || projectFileOf(target) == "" || !filepath.IsLocal(name) {
			continue
		}
		for _, worktree := range worktrees {
			err = errors.Join(err, linkIfAbsent(worktree, name, target))
		}
	}
	return err
}

// linkIfAbsent follows no link out of the worktree.
func linkIfAbsent(worktree, name, target string) error {
	root, err := os.OpenRoot(worktree)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o777), root.Symlink(target, name))
}

func unlinkSettings(repository *gitdir.Layout, name string) {
	for _, worktree := range repository.Worktrees() {
		link := filepath.Join(worktree, name)
		if target, _ := os.Readlink(link); target == filepath.Join(repository.Root, name) {
			_ = os.Remove(link) // one that stays leads to settings without the hook
		}
	}
}

// setCheckoutHook leaves a hook of anyone else's alone.
func setCheckoutHook(repository *gitdir.Layout, wanted bool) error {
	path := filepath.Join(repository.CommonDir, "hooks", "post-checkout")
	if _, err := os.Lstat(path); wanted && errors.Is(err, fs.ErrNotExist) {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(checkoutScript), 0o777))
	}
	if text, _ := os.ReadFile(path); !wanted && string(text) == checkoutScript {
		return os.Remove(path)
	}
	return nil
}

// linkNewWorktrees covers the repositories in which git does not run checkoutScript.
func (e *Event) linkNewWorktrees() {
	if e.Before() || e.phase != betweenTurns && !strings.Contains(strings.ToLower(e.tool), "worktree") && !strings.Contains(string(e.input), "worktree add") {
		return
	}
	if repository := gitdir.Of(e.dir); repository != nil {
		_ = linkSettings(repository) // the next turn tries again
	}
}
