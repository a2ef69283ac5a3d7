package stakes

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/lazy"
	"github.com/cain42/cain/internal/util/realpath"
	"github.com/cain42/cain/internal/util/shellword"
)

// gitState is what the line's earlier commands have done to the repository.
type gitState struct {
	file *syntax.File
	// moves are the changes of HEAD, and touched the refs that were moved or deleted.
	moves   []move
	touched []string
	// confused says that the repository or its configuration may no longer be what is on disk.
	confused bool
	// remotesChanged, fetched, indexChanged and ignoreChanged say that these may differ from what is on disk.
	remotesChanged, fetched, indexChanged, ignoreChanged bool
	// added and addedIgnored say that such untracked files may now be in the index, a commit or a stash.
	added, addedIgnored bool
	// stored says that changed files were put in a commit or a stash, and untracked that files were taken out of the index.
	stored, untracked bool
	// stashed says that it made a stash. popped counts the older ones that it popped, and stashesGone those and the dropped ones.
	stashed     bool
	popped      int64
	stashesGone int
	// tags are those that it made.
	tags []string
	// moved are the paths that mv took away, and trees the folders in which a program writes files that the line does not name.
	moved []string
	trees []assess.Change
}

// A head is a branch, "" if there is none, and its commit, "" if it has none yet.
type head struct{ branch, commit string }

// A move is a call that changes HEAD to one of heads, or to something unknown if there are none.
type move struct {
	call  int
	heads []head
}

// A gitCall is one run of git, in one folder.
type gitCall struct {
	// temporary says that its whole repository is in a temporary folder.
	temporary bool
	index     int
	dir, verb string
	args      []string
	// measurable says that it works on this repository as it is on disk, and elsewhere that it does not work on it at all.
	measurable, elsewhere bool
}

// keepWork are the commands that change nothing that a measurement depends on, besides the files that they name.
const keepWork = "status log show diff whatchanged shortlog range-diff diff-tree diff-index diff-files blame annotate rev-list rev-parse describe " +
	"ls-tree ls-files ls-remote cat-file show-ref show-branch name-rev cherry count-objects check-ignore check-attr check-ref-format version help var " +
	"verify-commit verify-tag for-each-ref merge-base merge-tree grep fsck hash-object format-patch archive bundle clone notes"

// gitVariables finds an assignment that may give git another repository or configuration.
var gitVariables = lazy.Regexp(`\b(GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|CEILING_DIRECTORIES|CONFIG\w*|\w+_PATHSPECS)|HOME|XDG_CONFIG_HOME)\+?=`)

// plainSetting matches the keys of git's configuration that change no loss and no destination.
var plainSetting = lazy.Regexp(`(?i)^((user|author|committer|color|advice|commit|pager|diff|log|pull|rebase|merge|credential|http|gc|init)\.|core\.(pager|editor|quotepath|hookspath|autocrlf)\b)`)

// forcesFetch matches the arguments with which a fetch may overwrite a branch.
var forcesFetch = lazy.Regexp(`^(\+|-[a-zA-Z]*f|--forc|--refmap|--stdin)`)

func (m *measurement) measureGit() {
	m.confused = m.confused || gitVariables().MatchString(m.line) || slices.ContainsFunc(os.Environ(), redirectsGit)
	// The assessor finds no call in a line that is too long, whose tree could be too deep to walk.
	if len(m.Calls) > 0 {
		m.file, _ = shellword.Parse(m.line) // without it, no switch is certain
	}
	rounds := 1
	if m.file != nil {
		syntax.Walk(m.file, func(node syntax.Node) bool {
			switch node.(type) {
			case *syntax.WhileClause, *syntax.ForClause:
				rounds = 2 // what comes later in a loop also comes before
			}
			return true
		})
	}
	for range rounds {
		for i, call := range m.Calls {
			m.confused = m.confused || slices.ContainsFunc(call.Args, gitVariables().MatchString)
			switch {
			case call.Program == "git" && len(call.Dirs) == 0:
				m.measureGitCall(m.readGitCall(i, argv.Unknown))
			case call.Program == "git":
				for _, dir := range call.Dirs {
					m.measureGitCall(m.readGitCall(i, dir))
				}
			case oneOf(call.Program, "gh glab") && slices.ContainsFunc(call.Args, func(arg string) bool { return oneOf(arg, "checkout co merge") }):
				m.moves = append(m.moves, move{call: i})
			}
		}
	}
	m.measureTrees()
}

// readGitCall reads the flags before git's command.
func (m *measurement) readGitCall(index int, dir string) gitCall {
	call := m.Calls[index]
	c := gitCall{index: index, args: call.Args, measurable: !call.Elsewhere && !m.confused && m.Paths.Root != ""}
	for len(c.args) > 0 && c.verb == "" {
		word := c.args[0]
		c.args = c.args[1:]
		switch {
		case !strings.HasPrefix(word, "-"):
			c.verb = word
		case oneOf(word, "-C -c --git-dir --work-tree --namespace --config-env") && len(c.args) > 0:
			if word == "-C" {
				dir = joinName(dir, c.args[0])
			} else if word != "-c" || !plainSetting().MatchString(c.args[0]) {
				c.measurable = false
			}
			c.args = c.args[1:]
		case !oneOf(word, "-p -P --paginate --no-pager --no-optional-locks --no-advice"):
			c.measurable = false
		}
	}
	var err error
	c.dir, err = realpath.Resolve(dir)
	known := c.measurable && err == nil && !strings.ContainsAny(dir, argv.Unknown+argv.Wildcard)
	c.elsewhere = call.Elsewhere || known && (rootOf(c.dir) != m.Paths.Root || m.mayBecomeRepository(c))
	if c.measurable && !m.runs("ln") && !slices.ContainsFunc(m.Calls, func(call argv.Call) bool { return slices.Contains(call.Args, "worktree") }) {
		other := gitdir.Of(c.dir)
		c.temporary = (m.inNewTempFolder(dir) || known && m.disposable(c.dir)) && (other == nil || m.disposable(other.CommonDir))
	}
	c.measurable = known && !c.elsewhere
	return c
}

// mayBecomeRepository reports whether the line may put another repository in a call's folder before the call runs.
func (m *measurement) mayBecomeRepository(c gitCall) bool {
	if realpath.Within(m.Dir, c.dir) {
		return false
	}
	_, absent := os.Stat(c.dir)
	return absent != nil || slices.ContainsFunc(m.Calls[:c.index], func(call argv.Call) bool {
		return slices.Contains(call.Args, "clone") || slices.Contains(call.Args, "worktree") && slices.Contains(call.Args, "add")
	})
}

func (m *measurement) measureGitCall(c gitCall) {
	action := ""
	if len(c.args) > 0 {
		action = c.args[0]
	}
	switch {
	case c.verb == "", oneOf(c.verb, keepWork), c.verb == "stash" && oneOf(action, "list show"), c.verb == "reflog" && !oneOf(action, "expire delete drop"):
		return
	case c.verb == "push":
		m.measurePush(c)
		return
	case c.temporary && !c.measurable && (gitCommands[c.verb] != nil || c.verb == "init"):
		return
	case c.elsewhere:
		m.fail(errUnmeasured)
		return
	}
	err := errUnmeasured
	if measure := gitCommands[c.verb]; measure != nil && c.measurable {
		err = measure(m, c)
	} else {
		// An alias may push.
		m.confused, m.pushUnmeasured = true, m.pushUnmeasured || measure == nil && !oneOf(c.verb, "submodule gc prune repack maintenance init")
	}
	if m.fail(err); err == nil {
		return
	}
	if oneOf(c.verb, "checkout switch reset stash branch update-ref") || c.verb == "rebase" && len(c.args) > 1 {
		m.moves = append(m.moves, move{call: c.index})
	}
	// These are no hazard in themselves, so nothing else would stop one that replaces the settings.
	rewrites := slices.ContainsFunc(m.Changes, func(change assess.Change) bool { return change.Call == c.index && change.Tree })
	if rewrites && !oneOf(c.verb, "reset clean restore rm worktree submodule") && !m.loss.Settings {
		m.loss.Settings = m.settingsInReach(oneOf(c.verb, "stash apply"))
	}
}

// settingsInReach reports whether git may change a settings file: one that it tracks, or with untracked any in the repository.
func (m *measurement) settingsInReach(untracked bool) bool {
	files := slices.DeleteFunc(slices.Clone(m.settingsFiles), func(file string) bool { return m.repo.root == "" || !realpath.Within(file, m.repo.root) })
	if len(files) == 0 || untracked {
		return len(files) > 0
	}
	listed, err := m.repo.records(m.repo.root, append([]string{"--literal-pathspecs", "ls-files", "-z", "--"}, files...)...)
	return err != nil || len(listed) > 0
}

var gitCommands = map[string]func(*measurement, gitCall) error{
	"reset": (*measurement).reset, "checkout": (*measurement).checkout, "switch": (*measurement).checkout, "restore": (*measurement).restore,
	"clean": (*measurement).clean, "rm": (*measurement).remove, "mv": (*measurement).rename, "stash": (*measurement).stash,
	"branch": (*measurement).branch, "tag": (*measurement).tag, "update-ref": (*measurement).updateRef, "worktree": (*measurement).worktree,
	"merge": (*measurement).merge, "pull": (*measurement).merge, "rebase": (*measurement).merge,
	"cherry-pick": (*measurement).merge, "revert": (*measurement).merge,
	"add": (*measurement).add, "stage": (*measurement).add, "apply": (*measurement).apply,
	"commit": func(m *measurement, _ gitCall) error {
		m.stored, m.indexChanged = true, true
		return nil
	},
	"fetch": func(m *measurement, c gitCall) error {
		m.fetched = true
		if slices.ContainsFunc(c.args, forcesFetch().MatchString) {
			return errUnmeasured
		}
		return nil
	},
	"remote": func(m *measurement, c gitCall) error {
		m.remotesChanged = m.remotesChanged || len(c.args) > 0 && !oneOf(c.args[0], "-v --verbose show get-url update prune")
		return nil
	},
	"config": func(m *measurement, c gitCall) error {
		words := slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return oneOf(arg, "--global --local --add set") })
		reads := len(words) < 2 || oneOf(words[0], "get list --get --get-all --get-regexp -l --list")
		m.confused = m.confused || !reads && !plainSetting().MatchString(words[0])
		return nil
	},
}

func (m *measurement) add(c gitCall) error {
	m.added, m.indexChanged = true, true
	m.addedIgnored = m.addedIgnored || slices.ContainsFunc(c.args, func(arg string) bool {
		return strings.HasPrefix(arg, "--f") || strings.HasPrefix(arg, "-") && strings.Contains(arg, "f")
	})
	return nil
}

// startingHead returns HEAD as it is on disk.
func (m *measurement) startingHead() (head, error) {
	out, err := m.repo.run(m.repo.root, "", "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	commit, name, _ := strings.Cut(out, "\n")
	if err != nil { // a new repository has a branch and no commit
		name, err = m.repo.run(m.repo.root, "", "symbolic-ref", "HEAD")
	}
	branch, isBranch := strings.CutPrefix(strings.TrimSpace(name), "refs/heads/")
	if !isBranch {
		branch = ""
	}
	return head{branch, commit}, err
}

// heads returns everything that HEAD may be when a call starts.
func (m *measurement) heads(c gitCall) (heads []head, err error) {
	for _, earlier := range slices.Backward(m.moves) {
		if earlier.heads == nil {
			return nil, errUnmeasured
		}
		for _, h := range earlier.heads {
			if !slices.Contains(heads, h) {
				heads = append(heads, h)
			}
		}
		if m.succeededBefore(earlier.call, c.index) {
			return heads, nil
		}
	}
	start, err := m.startingHead()
	return append(heads, start), err
}

// succeededBefore reports whether "&&" lets the second call run only after the first has succeeded.
func (m *measurement) succeededBefore(first, second int) (certain bool) {
	if m.file == nil || len(m.Calls[first].Dirs) != 1 {
		return false
	}
	var needs func(s *syntax.Stmt) bool
	needs = func(s *syntax.Stmt) bool {
		switch cmd := s.Cmd.(type) {
		case *syntax.BinaryCmd:
			return !s.Negated && cmd.Op == syntax.AndStmt && (needs(cmd.X) || needs(cmd.Y))
		case *syntax.CallExpr:
			return !s.Negated && int(s.Pos().Offset()) == m.Calls[first].Start && len(cmd.Args) > 0 && cmd.Args[0].Lit() == "git"
		}
		return false
	}
	at := m.Calls[second].Start
	syntax.Walk(m.file, func(node syntax.Node) bool {
		if cmd, ok := node.(*syntax.BinaryCmd); ok && cmd.Op == syntax.AndStmt && int(cmd.Y.Pos().Offset()) <= at && at < int(cmd.Y.End().Offset()) {
			certain = certain || needs(cmd.X)
		}
		return !certain
	})
	return certain
}

var revisionParts = lazy.Regexp(`(?s)^(.*?)(@\{[^}]*\})?([~^:].*)?$`)

// revision resolves a revision as git would with that HEAD.
func (m *measurement) revision(h head, text string) (string, error) {
	parts := revisionParts().FindStringSubmatch(text)
	name, suffix := parts[1], parts[2]
	isHead := name == "HEAD" || name == "@" || name == "" && suffix != ""
	switch {
	case isHead && suffix == "":
		name = h.commit
	case isHead && oneOf(strings.ToLower(suffix), "@{u} @{upstream} @{push}") && h.branch != "":
		name = h.branch
	case (suffix != "" || name == "ORIG_HEAD") && (len(m.moves) > 0 || m.stored), name == "FETCH_HEAD" && m.fetched,
		slices.Contains(m.touched, "refs/heads/"+name), slices.Contains(m.touched, name):
		return "", errUnmeasured
	}
	if name == "" && suffix == "" {
		return "", errUnmeasured
	}
	id, err := m.repo.resolve(name + suffix + parts[3])
	return id, cmp.Or(err, m.ctx.Err())
}
