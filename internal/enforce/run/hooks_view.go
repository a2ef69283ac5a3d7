package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/stakes"
	"github.com/cain42/cain/internal/util/realpath"
)

// viewOf returns the part of the host's disk that a command has under a policy.
func viewOf(policy *confine.Policy, private string) (*stakes.View, error) {
	dir, err := realpath.Resolve(".")
	if err != nil {
		return nil, err
	}
	scopes := make([]contract.Scope, len(policy.Scopes))
	for i, patterns := range policy.Scopes {
		if scopes[i], err = contract.ParseScope(patterns); err != nil {
			return nil, err
		}
	}
	hidden := slices.Clone(policy.Hidden)
	var replaced string // the host's home, of which the agent sees only the scope's parts
	if isolation := policy.Isolation; isolation != nil {
		hidden = append(hidden, isolation.Unreadable...)
		if home, err := os.UserHomeDir(); err == nil && isolation.Home != "" {
			replaced, _ = realpath.Resolve(home)
		}
	}
	inScope := func(path string, write bool) bool {
		resource, err := contract.ParseResource(realpath.Resource(path))
		for i, scope := range scopes {
			if (err != nil || !scope.Allows(resource, write)) && (i > 0 || !withinAny(path, policy.Folders...)) {
				return withinAny(path, policy.Temp)
			}
		}
		return true
	}
	shown := func(path string) bool {
		return !withinAny(path, hidden...) && !withinAny(path, "/proc") && (!withinAny(path, replaced) || inScope(path, false))
	}
	return &stakes.View{
		TmpDir: policy.Temp, Workspace: dir, Private: private, Shown: shown,
		Readable: func(path string) bool { return shown(path) && inScope(path, false) },
		Writable: func(path string) bool { return shown(path) && inScope(path, true) },
	}, nil
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != "" && realpath.Within(path, dir) })
}

// dropWritablePath keeps the agent from supplying the git or notify-send that the supervisor runs, as it could in .venv/bin.
func dropWritablePath(view *stakes.View) error {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		changeable := !filepath.IsAbs(dir)
		for _, program := range []string{"git", "notify-send"} {
			// Any name on the way could be replaced by a link.
			_, err := realpath.ResolveShown(dir+"/"+program, func(step string) bool {
				changeable = changeable || view.Writable(step)
				return true
			})
			changeable = changeable || err != nil
		}
		return changeable
	})
	return os.Setenv("PATH", strings.Join(dirs, string(filepath.ListSeparator)))
}
