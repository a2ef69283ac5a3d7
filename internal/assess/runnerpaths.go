package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/cain42/cain/forecast"
)

const maxRunnerPathBytes = 1024

// runnerPaths holds the values that an action's runner gave, and which of them the line has used.
// The runner may lie, so whatever is built from one is also recorded without it.
type runnerPaths struct {
	forecast.Paths
	// used are the values that were expanded, and the folders that ".." led to from them.
	used []string
	// entered says that a working directory was built from one of used.
	entered bool
}

func newRunnerPaths(p forecast.Paths) runnerPaths {
	return runnerPaths{Paths: forecast.Paths{Home: usablePath(p.Home), TmpDir: usablePath(p.TmpDir), Root: usablePath(p.Root), Isolated: p.Isolated}}
}

// usablePath returns value, or "" if it could be read as anything but one ordinary
// folder, also where it is unquoted or becomes part of shell text. hideSpaced deals with spaces.
func usablePath(value string) string {
	special := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("/._-+@ ", r)
	}
	if len(value) < 2 || len(value) > maxRunnerPathBytes || value[0] != '/' || path.Clean(value) != value ||
		strings.ContainsFunc(value, special) || within(value, "/proc") || within(value, "/dev") && !within(value, "/dev/shm") {
		return ""
	}
	return value
}

func within(name, dir string) bool { return dir == "/" || strings.HasPrefix(name+"/", dir+"/") }

func (p *runnerPaths) use(value string) string {
	if value != "" && !slices.Contains(p.used, value) {
		if len(p.used) == maxDirs {
			panic(giveUp(reasonTooComplex))
		}
		p.used = append(p.used, value)
	}
	return value
}

// hide returns word as it would be if the runner had given no values.
func (p *runnerPaths) hide(word string) string {
	for _, value := range p.used {
		if value != "/" {
			word = strings.ReplaceAll(word, value, harmless)
		}
	}
	return word
}

// hideSpaced is hide for text that will be split into words, where a value with a space would no longer be one path.
func (p *runnerPaths) hideSpaced(text string) string {
	for _, value := range p.used {
		if strings.Contains(value, " ") {
			text = strings.ReplaceAll(text, value, harmless)
		}
	}
	return text
}

// tails returns Target.Tail for name in dir, once for each value that it may be built from.
func (p *runnerPaths) tails(dir, name string, recursive bool) (tails []string) {
	if len(p.used) == 0 {
		return nil
	}
	if p.entered && !strings.HasPrefix(name, "/") {
		name = dir + "/" + name
	}
	for _, value := range p.used {
		value = strings.TrimSuffix(value, "/")
		for _, at := range []int{strings.Index(name, value+"/"), strings.Index(name, value), strings.LastIndex(name, value)} {
			if at < 0 || value == "" && at > 0 {
				continue
			}
			_, rest, _ := strings.Cut(strings.ReplaceAll(name[at+len(value):], below, "/"+below), "/")
			if rest = path.Clean("/" + rest); rest == "/" && !recursive {
				continue
			}
			if tail := "file:" + segments(rest, recursive); !slices.Contains(tails, tail) {
				tails = append(tails, tail)
			}
		}
	}
	return tails
}

// chdir returns the directories after a successful change to dir.
func (w *walker) chdir(dirs []string, dir string) []string {
	p := &w.recorder.runner
	p.entered = p.entered || p.hide(dir) != dir
	var out []string
	for _, from := range dirs {
		to := join(from, dir)
		for _, value := range p.used {
			if p.entered && to != computed && !within(to, value) &&
				(strings.Contains(dir, value) && value != "/" || within(from, value) && !strings.HasPrefix(dir, "/")) {
				p.use(to)
			}
		}
		out = union(out, []string{to})
	}
	return out
}

// inherits reports whether a variable still has the value that the runner's shell gave it.
func (w *walker) inherits(name string, s state) bool {
	return !s.otherEnvironment && !w.tracker.distrustVars && w.tracker.assignments[name] == 0
}

// inherited returns the runner's value of a variable, or "".
func (w *walker) inherited(name string, s state) string {
	switch p := &w.recorder.runner; {
	case name == "HOME" && w.inherits(name, s):
		return p.use(p.Home)
	case name == "TMPDIR" && w.inherits(name, s):
		return p.use(p.TmpDir)
	}
	return ""
}

// home is what "~" stands for.
func (w *walker) home(s state) string { return cmp.Or(w.inherited("HOME", s), harmless) }

// tempDir returns the folder that mktemp uses, or "". It is assumed to be /tmp if the runner names none.
func (w *walker) tempDir(s state) string {
	if w.recorder.runner.TmpDir != "" {
		return w.inherited("TMPDIR", s)
	}
	if w.tracker.assignments["TMPDIR"] == 0 {
		return "/tmp"
	}
	return ""
}

// repositoryRoot returns what "git rev-parse --show-toplevel" prints, or "". Any folder
// but the root and the starting one may belong to another repository.
func (w *walker) repositoryRoot(s state) string {
	p := &w.recorder.runner
	if p.Root == "" || !within(w.start, p.Root) || !w.inherits(gitVariables, s) ||
		slices.ContainsFunc(s.dirs, func(dir string) bool { return dir != w.start && dir != p.Root }) ||
		slices.ContainsFunc(w.programs, func(f found[string]) bool { return f.value == "git.init" || f.value == "git.clone" }) {
		return ""
	}
	return p.use(p.Root)
}

// gitVariables is the name under which the tracker counts changes to any variable of git's.
const gitVariables = "GIT_*"
