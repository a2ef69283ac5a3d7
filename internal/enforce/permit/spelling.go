package permit

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/util/realpath"
)

// checkSpellings refuses a path that a rule would match but for its spelling. The cluster ignores letter case,
// but to macOS "ſ" is also "s", and an accent is the same whether it is composed or not. Resolving
// the path does not settle that, as the file may be about to be created.
func checkSpellings(ctx context.Context, agent *client.Client, mission string, action assess.Request) error {
	var paths []assess.Path
	switch name, isFile := strings.CutPrefix(action.Resource, "file:"); {
	case action.Class == contract.ClassExec && action.Input != nil:
		// A line can also spell a name with escapes, such as $'\u017f'.
		if isUnusual(name+*action.Input) || strings.Contains(*action.Input, "$'") {
			paths = assess.PathsOf(action)
		}
	case isFile && action.Class == contract.ClassFileRead:
		paths = []assess.Path{{Glob: name, Access: forecast.AccessRead}}
	case isFile:
		paths = []assess.Path{{Glob: name, Access: forecast.AccessWrite}}
	}
	if paths = slices.DeleteFunc(paths, func(p assess.Path) bool { return !isUnusual(p.Glob) }); len(paths) == 0 {
		return nil
	}
	view, err := agent.Mission(ctx, mission)
	if err != nil {
		return err
	}
	line := assess.Request{Class: contract.ClassExec, Resource: "file:/", Paths: action.Paths}
	for _, p := range paths {
		d := linkedPath{path.Clean(p.Glob), realpath.Fold(path.Clean(p.Glob)), p}
		code, why := d.missedRule(&view.Mission, false, realpath.Fold)
		if code == "" {
			code, why = d.hiddenHazard(&view.Mission, line)
		}
		if code != "" {
			return &client.Error{Code: code, Message: fmt.Sprintf(
				"to a file system that ignores case, %+q is %+q, which %s; spell it that way, or do without it", d.written, d.real, why)}
		}
	}
	return nil
}

func isUnusual(name string) bool { return realpath.Fold(name) != strings.ToLower(name) }
