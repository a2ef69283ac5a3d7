package stakes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/lazy"
)

// drop adds the commits that no ref leads to once the named one has left a commit for those that it keeps.
func (m *measurement) drop(name, commit string, keeps ...string) error {
	refs, err := m.repo.refs()
	if m.touched = append(m.touched, name); err != nil || commit == "" || slices.Contains(keeps, commit) {
		return err
	}
	for other, r := range refs {
		if r.symbolic == "" && other != "refs/stash" && !slices.Contains(m.touched, other) {
			keeps = append(keeps, r.id)
		}
	}
	var input strings.Builder
	input.WriteString(commit + "\n")
	for _, id := range keeps {
		input.WriteString("^" + id + "\n")
	}
	out, err := m.repo.run(m.repo.root, input.String(), "rev-list", "--stdin")
	for id := range strings.FieldsSeq(out) {
		m.dropped[id] = true
	}
	return err
}

// moveRef measures setting a ref to another commit, or without one deleting it.
func (m *measurement) moveRef(name string, to ...string) error {
	refs, err := m.repo.refs()
	if err != nil || strings.Contains(name, argv.Wildcard) || strings.Contains(name, "@{") || refs[name].symbolic != "" {
		return errUnmeasured
	}
	return cmp.Or(m.drop(name, refs[name].id, to...), m.loseStored())
}

// loseStored adds the files that the line has put in a commit or a stash, when it then drops one.
func (m *measurement) loseStored() error {
	if !m.stored {
		return nil
	}
	files, err := m.changedFiles(m.repo.root, nil, false)
	return cmp.Or(err, m.overwrite(files), m.loseMoved())
}

// setRef is moveRef for a revision.
func (m *measurement) setRef(c gitCall, name, revision string) error {
	heads, err := m.heads(c)
	for _, h := range heads {
		commit, err := m.revision(h, revision)
		if err != nil {
			return err
		}
		if err := m.moveRef(name, commit); err != nil {
			return err
		}
	}
	return err
}

func (m *measurement) deleteRefs(prefix string, names []string) error {
	for _, name := range names {
		if err := m.moveRef(prefix + name); err != nil {
			return err
		}
	}
	return nil
}

const listFlags = " -l,--list --sort= --format= --contains --no-contains --merged --no-merged --points-at= --color --no-color --column --no-column -i,--ignore-case"

func (m *measurement) branch(c gitCall) error {
	a, err := parseArguments(c.args, "-d,--delete -D -f,--force -m,--move,-c,--copy -M,-C -r,--remotes -a,--all -v,--verbose -q,--quiet --show-current "+
		"-t,--track --no-track -u,--set-upstream-to= --unset-upstream"+listFlags)
	prefix := "refs/heads/"
	if a.has("-r") {
		prefix = "refs/remotes/"
	}
	switch {
	case err != nil:
		return err
	case a.has("-D"), a.has("-d") && a.has("-f", "-r"):
		return m.deleteRefs(prefix, a.operands)
	case a.has("-d"): // git refuses to delete one that is not merged
		for _, name := range a.operands {
			m.touched = append(m.touched, prefix+name)
		}
	case a.has("-u", "--unset-upstream"):
		m.confused = true
	case a.has("-m", "-M") && len(a.operands) > 0:
		if a.has("-M", "-f") {
			err = m.setRef(c, prefix+a.operands[len(a.operands)-1], append([]string{"HEAD"}, a.operands...)[len(a.operands)-1])
		}
		m.confused = true
	case a.has("-f") && len(a.operands) > 0:
		return m.setRef(c, prefix+a.operands[0], append(a.operands, "HEAD")[1])
	}
	return err
}

func (m *measurement) tag(c gitCall) error {
	a, err := parseArguments(c.args, "-d,--delete -f,--force -a,--annotate -s,--sign -v,--verify -n -m,--message= -F,--file="+listFlags)
	switch {
	case err != nil:
		return err
	case a.has("-d"):
		return m.deleteRefs("refs/tags/", a.operands)
	case len(a.operands) > 0:
		m.tags = append(m.tags, a.operands[0])
		if a.has("-f") {
			return m.setRef(c, "refs/tags/"+a.operands[0], append(a.operands, "HEAD")[1])
		}
	}
	return nil
}

func (m *measurement) updateRef(c gitCall) error {
	a, err := parseArguments(c.args, "-d -m= --no-deref --create-reflog")
	if err != nil || len(a.operands) == 0 {
		return errUnmeasured
	}
	names := a.operands[:1]
	if names[0] == "HEAD" {
		var heads []head
		heads, err = m.heads(c)
		names = nil
		for _, h := range heads {
			names = append(names, "refs/heads/"+h.branch)
		}
	}
	for _, name := range names {
		switch {
		case name == "refs/stash":
			err = cmp.Or(err, m.dropStashes(-1))
		case !strings.HasPrefix(name, "refs/"), name == "refs/heads/":
			err = errUnmeasured
		case a.has("-d"):
			err = cmp.Or(err, m.moveRef(name))
		default:
			err = cmp.Or(err, m.setRef(c, name, append(a.operands, "")[1]))
		}
	}
	m.confused = true // the index no longer goes with HEAD
	return err
}

var stashName = lazy.Regexp(`^(?:(?:refs/)?stash@\{(\d+)\}|(\d+))$`)

func (m *measurement) stash(c gitCall) error {
	action, args := "push", c.args
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		action, args = args[0], args[1:]
	}
	a, err := parseArguments(args, "-u,--include-untracked -a,--all -k,--keep-index --no-keep-index -p,--patch -S,--staged -q,--quiet -m,--message= --index")
	if err != nil {
		return err
	}
	position := 0
	if name := stashName().FindStringSubmatch(append(a.operands, "0")[0]); name != nil {
		position, err = strconv.Atoi(name[1] + name[2])
	} else if action != "push" && action != "save" {
		return errUnmeasured
	}
	switch action {
	case "save":
		return m.pushStash(c, a, nil)
	case "push":
		return m.pushStash(c, a, pathspecs(a.operands))
	case "clear":
		return m.dropStashes(-1)
	case "drop":
		return cmp.Or(err, m.dropStashes(position))
	case "pop", "apply":
		return m.applyStash(action, position)
	}
	return errUnmeasured
}

// pushStash loses nothing, but takes files away.
func (m *measurement) pushStash(c gitCall, a arguments, specs []string) error {
	m.added, m.addedIgnored = m.added || a.has("-u", "-a"), m.addedIgnored || a.has("-a")
	m.stored, m.stashed = true, true
	states, err := m.repo.tracked(c.dir, specs)
	var files []string
	if err == nil && m.added {
		files, err = m.repo.untracked(c.dir, m.addedIgnored, specs)
	}
	for file, s := range states {
		if s != unchanged {
			files = append(files, file)
		}
	}
	m.notePaths(slices.DeleteFunc(files, func(file string) bool { return isSettingsName(file) && m.disposable(file) }))
	return err
}

func (m *measurement) stashes() ([]string, error) {
	refs, err := m.repo.refs()
	if _, ok := refs["refs/stash"]; !ok {
		return nil, err
	}
	out, err := m.repo.run(m.repo.root, "", "rev-list", "--walk-reflogs", "refs/stash", "--")
	return strings.Fields(out), err
}

// dropStashes adds the stash at a position, or all of them.
func (m *measurement) dropStashes(position int) error {
	stashes, err := m.stashes()
	for i, id := range stashes {
		// Each that the line has dropped moves the rest up, and each that it has made moves them down.
		if position < 0 || i >= position && i <= position+m.stashesGone || m.stashed && i < position {
			m.dropped[id] = true
		}
	}
	m.stashesGone++
	if !m.stashed {
		return err
	}
	return cmp.Or(err, m.loseStored())
}

func (m *measurement) applyStash(action string, position int) error {
	m.indexChanged = true
	if m.stashed && position == 0 {
		return nil // the line's own
	}
	if action == "pop" {
		m.popped++
		defer func() { m.stashesGone++ }()
	}
	stashes, err := m.stashes()
	for i, id := range stashes {
		if i < position && !m.stashed || i > position+m.stashesGone {
			continue
		}
		files, diffErr := m.repo.differing(m.repo.root, id+"^1", id, nil)
		untracked, _ := m.repo.paths(m.repo.root, "ls-tree", "-r", "-z", "--name-only", id+"^3") // most stashes have none
		m.notePaths(append(files, untracked...))
		err = cmp.Or(err, diffErr)
	}
	return err
}

// merge measures the commands that bring in other commits' changes. They lose nothing unless they are
// aborted, but may change the settings. What a pull brings is judged by what was last fetched.
func (m *measurement) merge(c gitCall) error {
	a, err := parseArguments(c.args, "--abort,--skip --continue,--quit -m,--message,--mainline= -F,--file= -s,--strategy= -X,--strategy-option= --onto= "+
		"--ff --no-ff --ff-only --squash -n,--no-commit --commit -e,--edit --no-edit -r,--rebase --no-rebase --autostash --no-autostash --autosquash "+
		"-i,--interactive -q,--quiet -v,--verbose --stat --no-stat --no-verify --signoff -p,--prune --all --tags --depth= --allow-unrelated-histories -x")
	heads, headsErr := m.heads(c)
	m.indexChanged, m.fetched = true, m.fetched || c.verb == "pull"
	switch {
	case err != nil || headsErr != nil:
		return errUnmeasured
	case a.has("--abort"), a.has("--continue"):
		if c.verb == "rebase" {
			defer func() { m.moves = append(m.moves, move{call: c.index}) }()
		}
		if a.has("--abort") {
			return m.discardTo(c, "HEAD", nil)
		}
		return nil
	case c.verb == "rebase" && (len(a.operands) > 1 || a.has("-x")):
		return errUnmeasured // it switches first, or runs commands
	case c.verb == "cherry-pick" || c.verb == "revert":
		files, err := m.repo.paths(c.dir, slices.Concat([]string{"log", "--no-walk", "--format=", "--name-only", "-z", "--no-renames", "--no-relative",
			"--no-ext-diff", "--no-textconv", "-m", "--end-of-options"}, a.operands, []string{"--"})...)
		m.notePaths(files)
		return err
	}
	revisions := slices.Concat(a.operands, a.flags["--onto"])
	if c.verb == "pull" && len(revisions) > 0 {
		revisions = nil
		for _, branch := range a.operands[1:] {
			revisions = append(revisions, "refs/remotes/"+a.operands[0]+"/"+branch)
		}
	}
	if len(revisions) == 0 {
		revisions = []string{"@{u}"}
	}
	for _, h := range heads {
		for _, revision := range revisions {
			if err := m.noteIncoming(h, revision); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteIncoming records the files that a revision has changed since it parted from HEAD.
func (m *measurement) noteIncoming(h head, revision string) error {
	commit, err := m.revision(h, revision)
	if err != nil {
		return err
	}
	base, err := m.repo.run(m.repo.root, "", "merge-base", h.commit, commit)
	if err != nil {
		return err
	}
	files, err := m.repo.differing(m.repo.root, strings.TrimSpace(base), commit, nil)
	m.notePaths(files)
	return err
}
