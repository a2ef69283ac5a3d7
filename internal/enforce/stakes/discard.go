package stakes

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/realpath"
)

// onlyInIndex is the size of a file that was staged and then deleted.
const onlyInIndex = -1

// pathspecs returns pathspecs that match at least what the shell's wildcards would.
func pathspecs(operands []string) (specs []string) {
	for _, operand := range operands {
		spec := strings.ReplaceAll(operand, argv.Wildcard, "*")
		if specs = append(specs, spec); spec != operand {
			specs = append(specs, spec+"/*")
		}
	}
	return specs
}

// overwrite adds whatever is in the way of files that git writes or removes.
func (m *measurement) overwrite(files []string) error {
	for _, file := range files {
		m.notePath(file)
		for _, err := os.Lstat(file); errors.Is(err, syscall.ENOTDIR); _, err = os.Lstat(file) {
			file = filepath.Dir(file)
		}
		if err := m.loseTree(file); err != nil {
			return err
		}
	}
	return nil
}

// changedFiles returns the files with changes that are not committed, or with onlyUnstaged not in the index.
// It includes those that the line may have added.
func (m *measurement) changedFiles(dir string, specs []string, onlyUnstaged bool) (files []string, err error) {
	states, err := m.repo.tracked(dir, specs)
	for file, s := range states {
		if s != unchanged && (s[1] != ' ' || !onlyUnstaged || m.indexChanged) {
			files = append(files, file)
		}
		if s[1] == 'D' && s[0] != ' ' && !onlyUnstaged {
			m.lost[file] = onlyInIndex
		}
	}
	if err != nil || !m.added || onlyUnstaged {
		return files, err
	}
	added, err := m.repo.untracked(dir, m.addedIgnored, specs)
	return append(files, added...), err
}

// discard adds the changes that are lost when files are set to their version in a commit, or in the index if that is "".
func (m *measurement) discard(c gitCall, commit string, specs []string) error {
	m.deletes = true
	settings, err := m.repo.config()
	if _, noSubmodules := os.Lstat(filepath.Join(m.repo.root, ".gitmodules")); err != nil || noSubmodules == nil && settings.isTrue("submodule.recurse") {
		return errUnmeasured
	}
	files, err := m.changedFiles(c.dir, specs, commit == "")
	if err == nil && commit != "" {
		var others []string
		others, err = m.differingFromStart(c.dir, commit, specs)
		files = append(files, others...)
	}
	return cmp.Or(err, m.overwrite(files), m.loseMoved())
}

// loseMoved adds what the line has moved, since git may discard it under its new name.
func (m *measurement) loseMoved() error {
	for _, path := range m.moved {
		if err := m.loseTree(path); err != nil {
			return err
		}
	}
	return nil
}

func (m *measurement) differingFromStart(dir, commit string, specs []string, flags ...string) ([]string, error) {
	start, err := m.startingHead()
	if err != nil || start.commit == "" {
		return nil, errUnmeasured
	}
	return m.repo.differing(dir, start.commit, commit, specs, flags...)
}

// discardTo is discard for a revision, with each HEAD that the call may have.
func (m *measurement) discardTo(c gitCall, revision string, specs []string) error {
	heads, err := m.heads(c)
	for _, h := range heads {
		commit, err := m.revision(h, revision)
		if err != nil {
			return err
		}
		if err := m.discard(c, commit, specs); err != nil {
			return err
		}
	}
	return err
}

// isRevision reports whether git takes an operand that could also be a path as a revision.
func (m *measurement) isRevision(c gitCall, operand string) bool {
	if _, err := m.repo.resolve(operand + "^{tree}"); err == nil || operand == "-" {
		return true
	}
	listed, err := m.repo.records(c.dir, append([]string{"ls-files", "-z", "--"}, pathspecs([]string{operand})...)...)
	_, absent := os.Lstat(joinName(c.dir, operand))
	return err == nil && len(listed) == 0 && absent != nil
}

// revisionAndPaths splits the operands of reset and checkout.
func (m *measurement) revisionAndPaths(c gitCall, a arguments) (revision string, specs []string) {
	if a.dashes == 1 || a.dashes < 0 && len(a.operands) > 0 && m.isRevision(c, a.operands[0]) {
		return a.operands[0], pathspecs(a.operands[1:])
	}
	return "", pathspecs(a.operands)
}

func (m *measurement) reset(c gitCall) error {
	a, err := parseArguments(c.args, "--hard --merge --keep --soft --mixed -q,--quiet -N -p,--patch --no-refresh --no-recurse-submodules")
	if err != nil {
		return err
	}
	revision, specs := m.revisionAndPaths(c, a)
	if a.has("--hard", "--merge", "--keep") {
		if err := m.discardTo(c, cmp.Or(revision, "HEAD"), nil); err != nil {
			return err
		}
	}
	if m.indexChanged = true; revision == "" || len(specs) > 0 {
		return nil
	}
	heads, err := m.heads(c)
	next := move{call: c.index}
	for _, h := range heads {
		commit, err := m.revision(h, revision)
		if err != nil {
			return err
		}
		if err := m.drop("refs/heads/"+h.branch, h.commit, commit); err != nil {
			return err
		}
		next.heads = append(next.heads, head{h.branch, commit})
	}
	m.moves = append(m.moves, next)
	if a.has("--hard", "--merge", "--keep") {
		return cmp.Or(err, m.loseStored())
	}
	return err
}

func (m *measurement) restore(c gitCall) error {
	a, err := parseArguments(c.args, "-s,--source= -S,--staged -W,--worktree -q,--quiet -p,--patch --ours --theirs -m,--merge --conflict= --overlay --no-overlay")
	switch source := a.value("-s"); {
	case err != nil:
		return err
	case a.has("-S") && !a.has("-W"):
		m.indexChanged = true
		return nil
	case source != "" || a.has("-S"):
		return m.discardTo(c, cmp.Or(source, "HEAD"), pathspecs(a.operands))
	}
	return m.discard(c, "", pathspecs(a.operands))
}

// checkout measures switch as well.
func (m *measurement) checkout(c gitCall) error {
	a, err := parseArguments(c.args, "-b,-c,--create= -B,-C,--force-create= --orphan= -f,--force,--discard-changes -d,--detach -t,--track --no-track "+
		"-q,--quiet -p,--patch -m,--merge --conflict= --ours --theirs --guess --no-guess --progress --no-progress --overlay --no-overlay "+
		"--ignore-other-worktrees --no-recurse-submodules")
	if err != nil {
		return err
	}
	if c.verb == "switch" || a.has("-b", "-B") {
		a.dashes = min(len(a.operands), 1)
	}
	revision, specs := m.revisionAndPaths(c, a)
	switch {
	case len(specs) == 0 && !a.has("-p"):
		return m.switchTo(c, a, revision)
	case revision == "":
		return m.discard(c, "", specs)
	}
	return m.discardTo(c, revision, specs)
}

// switchTo loses nothing unless it is forced, or an ignored file is in the way.
func (m *measurement) switchTo(c gitCall, a arguments, revision string) error {
	heads, err := m.heads(c)
	if err != nil || a.has("--orphan") && c.verb == "switch" {
		return errUnmeasured
	}
	next := move{call: c.index}
	for _, from := range heads {
		to, err := m.destination(from, a, revision)
		if err != nil {
			return err
		}
		if a.has("-B") {
			err = m.moveRef("refs/heads/"+to.branch, to.commit)
		}
		if a.has("-f") {
			err = cmp.Or(err, m.discard(c, to.commit, nil))
		} else if to.commit != from.commit {
			changed, changedErr := m.differingFromStart(c.dir, to.commit, nil)
			created, createdErr := m.differingFromStart(c.dir, to.commit, nil, "--diff-filter=A")
			m.notePaths(changed)
			err = cmp.Or(err, changedErr, createdErr, m.overwrite(created))
		}
		if err != nil {
			return err
		}
		next.heads = append(next.heads, to)
	}
	m.moves = append(m.moves, next)
	return nil
}

// destination returns HEAD after a switch.
func (m *measurement) destination(from head, a arguments, revision string) (to head, err error) {
	if revision == "-" {
		revision = "@{-1}"
	}
	refs, err := m.repo.refs()
	if err != nil || strings.Contains(revision+a.value("-b", "-B", "--orphan"), argv.Wildcard) {
		return to, errUnmeasured
	}
	to = from
	if local, ok := refs["refs/heads/"+revision]; ok && !slices.Contains(m.touched, "refs/heads/"+revision) {
		to = head{strings.TrimPrefix(cmp.Or(local.symbolic, revision), "refs/heads/"), local.id}
	} else if revision != "" && revision != "HEAD" && revision != "@" {
		to = head{}
		if to.commit, err = m.revision(from, revision); err != nil {
			to, err = guessBranch(refs, revision)
		} else if strings.HasPrefix(revision, "@{-") {
			var name string
			name, err = m.repo.run(m.repo.root, "", "rev-parse", "--symbolic-full-name", revision)
			to.branch = strings.TrimPrefix(strings.TrimSpace(name), "refs/heads/")
		} else if a.has("-t", "--no-track") {
			_, to.branch, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(revision, "refs/"), "remotes/"), "/")
		}
	}
	if a.has("-b", "-B", "--orphan", "-d") {
		to.branch = a.value("-b", "-B", "--orphan")
	}
	return to, err
}

// guessBranch returns the branch that git makes for a name that only one remote has.
func guessBranch(refs map[string]ref, name string) (head, error) {
	var found []head
	for full, r := range refs {
		rest, isRemote := strings.CutPrefix(full, "refs/remotes/")
		if _, branch, _ := strings.Cut(rest, "/"); isRemote && branch == name {
			found = append(found, head{name, r.id})
		}
	}
	if len(found) != 1 {
		return head{}, errUnmeasured
	}
	return found[0], nil
}

// notePaths records files that git changes without losing them.
func (m *measurement) notePaths(files []string) {
	for _, file := range files {
		m.notePath(file)
		m.ignoreChanged = m.ignoreChanged || filepath.Base(file) == ".gitignore"
	}
}

// clean asks git for a dry run.
func (m *measurement) clean(c gitCall) error {
	a, err := parseArguments(c.args, "-f,--force -d -x -X -e,--exclude= -n,--dry-run -q,--quiet -i,--interactive")
	if err != nil || a.has("-n") {
		return err
	}
	m.deletes = true
	args, specs := []string{"clean", "-n"}, pathspecs(a.operands)
	for _, flag := range []string{"-f", "-d", "-x", "-X"} {
		if !m.ignoreChanged || flag != "-X" {
			args = append(args, slices.Repeat([]string{flag}, len(a.flags[flag]))...)
		}
	}
	for _, pattern := range a.flags["-e"] {
		if strings.ContainsAny(pattern, argv.Unknown+argv.Wildcard) {
			return errUnmeasured
		}
		// An empty value after "-e" would make "--" the pattern, and the paths flags.
		args = append(args, "--exclude="+pattern)
	}
	if m.ignoreChanged {
		args = append(args, "-x")
	}
	if _, err := m.repo.config(); err != nil || m.untracked {
		return errUnmeasured
	}
	out, err := m.repo.run(c.dir, "", slices.Concat(args, []string{"--"}, specs)...)
	var files []string
	for line := range strings.Lines(out) {
		name, removes := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "Would remove ")
		if strings.HasPrefix(name, `"`) {
			if name, err = strconv.Unquote(name); err != nil {
				return err
			}
		}
		if removes {
			files = append(files, filepath.Join(c.dir, name))
		}
	}
	if err == nil && m.indexChanged { // a file that is staged now may be untracked by then
		var states map[string]state
		states, err = m.repo.tracked(c.dir, specs)
		for file, s := range states {
			if s != unchanged && (s[0] == 'A' || s[1] == 'A' || len(m.moves) > 0) {
				files = append(files, file)
			}
		}
	}
	return cmp.Or(err, m.overwrite(files), m.loseMoved())
}

func (m *measurement) remove(c gitCall) error {
	a, err := parseArguments(c.args, "-r -f,--force --cached -n,--dry-run -q,--quiet --ignore-unmatch")
	if err != nil || a.has("-n") || len(a.operands) == 0 {
		return err
	}
	if m.indexChanged = true; a.has("--cached") {
		m.untracked = true
		return nil
	}
	m.deletes = true
	specs := pathspecs(a.operands)
	files, err := m.repo.paths(c.dir, append([]string{"ls-files", "-z", "--full-name", "--"}, specs...)...)
	changed, changedErr := m.changedFiles(c.dir, specs, false)
	return cmp.Or(err, changedErr, m.overwrite(append(files, changed...)), m.loseMoved())
}

func (m *measurement) rename(c gitCall) error {
	call := argv.Call{Program: "mv", Args: c.args, Dirs: []string{c.dir}}
	a, ok := parseCopy(call)
	if m.indexChanged = true; !ok {
		return errUnmeasured
	}
	return m.measureCopy(c.index, call, a)
}

// worktree measures the removal of another working folder of this repository, by its own index.
func (m *measurement) worktree(c gitCall) error {
	if len(c.args) == 0 || c.args[0] != "remove" {
		if slices.Contains(c.args, "-B") || slices.Contains(c.args, "move") {
			return errUnmeasured
		}
		return nil
	}
	a, err := parseArguments(c.args[1:], "-f,--force")
	if err != nil || len(a.operands) != 1 {
		return errUnmeasured
	}
	m.deletes = true
	dir, err := filepath.EvalSymlinks(joinName(c.dir, a.operands[0]))
	if err != nil || rootOf(dir) != dir || realpath.Within(m.repo.root, dir) {
		return errUnmeasured
	}
	other := &measurement{Place: m.view.At(dir), ctx: m.ctx, lost: map[string]int64{}, repo: &repository{ctx: m.ctx, root: dir, view: m.view}}
	err = other.lose(dir, func(file string) bool {
		// A link to the same file in the main working tree is how a worktree gets the hook's settings.
		target, _ := os.Readlink(file)
		return file != filepath.Join(dir, ".git") && (target == "" || target != other.Paths.Main+strings.TrimPrefix(file, dir))
	})
	last, headErr := other.startingHead()
	return cmp.Or(err, other.err, headErr, m.count(other.repo, other.lost), m.drop("", last.commit))
}
