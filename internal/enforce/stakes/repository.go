package stakes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// A repository answers questions by running git. It remembers the answers, since nothing changes meanwhile.
type repository struct {
	ctx     context.Context
	root    string
	answers map[string]string
	view    *View
	// env is set while the settings are frozen.
	env []string
}

// inertSettings keep git from starting a program, and from trusting less than all of a file's metadata.
var inertSettings = []string{
	"core.fsmonitor=", "core.hooksPath=/dev/null", "core.quotePath=false", "core.trustctime=true", "core.checkStat=default",
	"log.showSignature=false", "log.diffMerges=separate", "submodule.recurse=false", "gc.auto=0",
}

// run runs one of git's own commands in dir. Unless it compares files, no filter can start.
func (r *repository) run(dir, stdin string, args ...string) (string, error) {
	question := fmt.Sprintf("%q %q %q", dir, stdin, args)
	if answer, ok := r.answers[question]; ok {
		return answer, nil
	}
	if !r.view.Owns(dir) {
		return "", errUnmeasured
	}
	cmd := gitdir.Command(r.ctx, r.root, "--no-pager", "--no-optional-locks")
	if args[0] != "config" {
		for _, setting := range inertSettings {
			cmd.Args = append(cmd.Args, "-c", setting)
		}
	}
	cmd.Args, cmd.Dir, cmd.Stdin, cmd.WaitDelay = append(cmd.Args, args...), dir, strings.NewReader(stdin), 100*time.Millisecond
	// With no protocol allowed, a partial clone cannot fetch.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), redirectsGit), "LC_ALL=C", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
	cmd.Env = append(cmd.Env, r.env...)
	out, err := cmd.Output()
	if err != nil {
		return "", err
	}
	if r.answers == nil {
		r.answers = map[string]string{}
	}
	r.answers[question] = string(out)
	return string(out), nil
}

// redirectsGit reports whether an environment entry gives git another repository, index or way to read paths.
func redirectsGit(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return oneOf(name, "GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_NAMESPACE GIT_CEILING_DIRECTORIES "+
		"GIT_ICASE_PATHSPECS GIT_GLOB_PATHSPECS GIT_NOGLOB_PATHSPECS GIT_LITERAL_PATHSPECS")
}

// records runs a command whose output a NUL separates.
func (r *repository) records(dir string, args ...string) ([]string, error) {
	out, err := r.run(dir, "", args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// paths runs a command that lists paths from the root.
func (r *repository) paths(dir string, args ...string) ([]string, error) {
	paths, err := r.records(dir, args...)
	for i, path := range paths {
		paths[i] = filepath.Join(r.root, path)
	}
	return paths, err
}

// A config has each key's values. Sections and names are in lower case, and subsections as they are written.
type config map[string][]string

// get returns the last value of the first key that has one.
func (c config) get(keys ...string) string {
	for _, key := range keys {
		if values := c[key]; values != nil {
			return values[len(values)-1]
		}
	}
	return ""
}

func (c config) isTrue(key string) bool {
	return c[key] != nil && !oneOf(strings.ToLower(c.get(key)), "false no off 0")
}

func (r *repository) config() (config, error) {
	records, err := r.records(r.root, "config", "--list", "-z")
	c := config{}
	for _, record := range records {
		key, value, _ := strings.Cut(record, "\n")
		c[key] = append(c[key], value)
	}
	if tree := c.get("core.worktree"); err == nil && tree != "" {
		// A submodule names its own folder here. Any other is not the one being measured.
		if top, _ := r.run(r.root, "", "rev-parse", "--show-toplevel"); top != r.root+"\n" {
			return c, errUnmeasured
		}
	}
	return c, err
}

// A state is the two letters of "git status --short": how the index differs from HEAD, and the file from the index.
type state string

const unchanged state = "  "

// tracked returns the state of each file in the index or in HEAD that the pathspecs match.
func (r *repository) tracked(dir string, pathspecs []string) (map[string]state, error) {
	c, err := r.config()
	if err != nil {
		return nil, err
	}
	thaw, err := r.freezeConfig(c)
	if err != nil {
		return nil, err
	}
	defer thaw()
	// Without its filter a file can only seem changed when it is not.
	var args []string
	for key := range c {
		if strings.HasPrefix(key, "filter.") {
			if strings.Contains(key, "=") {
				return nil, errUnmeasured
			}
			args = append(args, key+"=")
		}
	}
	slices.Sort(args)
	for i := len(args) - 1; i >= 0; i-- {
		args = slices.Insert(args, i, "-c")
	}
	listed, err := r.records(dir, append([]string{"ls-files", "-z", "-v", "--full-name", "--"}, orAll(pathspecs)...)...)
	if err != nil {
		return nil, err
	}
	changed, err := r.records(dir, slices.Concat(args,
		[]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all", "--"}, pathspecs)...)
	states := make(map[string]state, len(listed))
	for _, record := range listed {
		states[filepath.Join(r.root, record[2:])] = unchanged
	}
	for _, record := range changed {
		states[filepath.Join(r.root, record[3:])] = state(record[:2])
	}
	for _, record := range listed {
		if record[0] != 'H' { // git was told not to look at it, or it has a conflict
			states[filepath.Join(r.root, record[2:])] = " M"
		}
	}
	return states, err
}

func orAll(pathspecs []string) []string {
	if len(pathspecs) == 0 {
		return []string{":/"}
	}
	return pathspecs
}

// committed returns those of the files that HEAD has as they are.
func (r *repository) committed(files []string) (map[string]bool, error) {
	const maxNamed = 64
	if len(files) == 0 {
		return nil, nil
	}
	names := files
	if len(files) > maxNamed {
		names = []string{filepath.Dir(files[0])}
		for _, file := range files {
			for !realpath.Within(file, names[0]) {
				names[0] = filepath.Dir(names[0])
			}
		}
	}
	var pathspecs []string
	for _, name := range names {
		pathspecs = append(pathspecs, ":(literal)."+name[len(r.root):])
	}
	states, err := r.tracked(r.root, pathspecs)
	same := map[string]bool{}
	for _, file := range files {
		same[file] = err == nil && states[file] == unchanged
	}
	return same, err
}

// untracked lists the files that git does not track. A repository inside this one is listed as its folder.
func (r *repository) untracked(dir string, ignored bool, pathspecs []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--full-name", "--others"}
	if !ignored {
		args = append(args, "--exclude-standard")
	}
	return r.paths(dir, slices.Concat(args, []string{"--"}, orAll(pathspecs))...)
}

// differing lists the files that differ between two commits or trees. Flags are those of git diff-tree.
func (r *repository) differing(dir, from, to string, pathspecs []string, flags ...string) ([]string, error) {
	if from == to {
		return nil, nil
	}
	return r.paths(dir, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules"},
		flags, []string{from, to, "--"}, orAll(pathspecs))...)
}

// resolve returns the id of the object that a revision names.
func (r *repository) resolve(revision string) (string, error) {
	if revision == "" || revision[0] == '-' {
		return "", errUnmeasured
	}
	id, err := r.run(r.root, "", "rev-parse", "--verify", "--quiet", revision)
	return strings.TrimSpace(id), err
}

// A ref points to an object, through another ref if it is symbolic.
type ref struct{ id, symbolic string }

func (r *repository) refs() (map[string]ref, error) {
	out, err := r.run(r.root, "", "for-each-ref", "--format=%(refname) %(objectname) %(symref)")
	refs := map[string]ref{}
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(fields) == 3 {
			refs[fields[0]] = ref{fields[1], fields[2]}
		}
	}
	return refs, err
}
