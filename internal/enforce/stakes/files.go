package stakes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/util/realpath"
)

// keepContents are the programs that write to a path and leave what it holds.
const keepContents = "mkdir mkfifo mktemp touch chmod chown chgrp"

// keepSettings are the programs that write in a folder and leave the meaning of its settings: they
// format or correct code, or download into the top of it. A container is taken as a script is.
const keepSettings = "eslint stylelint oxlint markdownlint rubocop prettier biome ruff black isort cargo deno terraform terragrunt " +
	"pre-commit lefthook husky curl wget docker podman nerdctl"

// measureChanges measures the paths that the line writes or deletes, except through git's own commands.
func (m *measurement) measureChanges() {
	var trees []assess.Change
	for i, c := range m.Changes {
		call := argv.Call{}
		if c.Call >= 0 {
			call = m.Calls[c.Call]
		}
		deletes := c.Access == forecast.AccessDelete
		m.ignoreChanged = m.ignoreChanged || !c.Appends && strings.HasSuffix(c.Name, ".gitignore")
		m.confused = m.confused || strings.Contains(c.Name+"/", "/.git/") || strings.HasSuffix(c.Name, ".gitconfig")
		switch copied, isCopy := parseCopy(call); {
		case call.Program == "git" && (c.Tree || c.Name == "" || deletes):
		case c.Name == "", m.throughNewLink(i):
			m.fail(errUnmeasured)
		case call.Program == "cp" && !isCopy && m.inNewTempFolder(c.Name):
		case isCopy:
			if i == 0 || m.Changes[i-1].Call != c.Call {
				m.fail(m.measureCopy(c.Call, call, copied))
			}
		case c.Appends, oneOf(call.Program, keepContents), call.Program == "tee" && slices.Contains(call.Args, "-a"):
			m.fail(m.eachPath(c.Name, realpath.Resolve, func(path string) error { m.notePath(path); return nil }))
		case !deletes && c.Tree && (!c.Found || oneOf(call.Program, keepSettings)):
			trees = append(trees, c)
		default:
			m.deletes = m.deletes || deletes && call.Program != "rmdir"
			m.fail(m.measureChange(c))
		}
	}
	m.trees = trees
}

// measureTrees deals with programs that write somewhere in a folder, as tar does. Unless an archive lists them, which files is
// not known. If the line deletes as well, its loss is needed, and all of them count. Settings in the folder are at risk either way.
func (m *measurement) measureTrees() {
	for _, c := range m.trees {
		if m.unpack(c) == nil {
			continue
		}
		certain := m.loss.Settings
		m.fail(m.eachPath(c.Name, realpath.Resolve, func(path string) error {
			if m.disposable(path) {
				return nil
			}
			if program := m.Calls[max(c.Call, 0)].Program; oneOf(program, "gh glab") {
				m.loss.Settings = m.loss.Settings || m.settingsInReach(false)
			} else if c.Ending == "" && !oneOf(program, keepSettings) {
				m.noteFolder(path)
			}
			if !m.deletes || m.loss.Settings && !certain {
				m.fail(errUnmeasured)
			}
			return nil
		}))
		if m.deletes {
			settings := m.loss.Settings
			m.fail(m.measureChange(c))
			m.loss.Settings = settings
		}
	}
}

func (m *measurement) measureChange(c assess.Change) error {
	resolve := realpath.Resolve
	if c.Access == forecast.AccessDelete {
		resolve = realpath.ResolveParent
	}
	search, err := m.searchOf(c)
	if err != nil {
		return err
	}
	return m.eachPath(c.Name, resolve, func(path string) error {
		switch {
		case search != nil:
			return search.measure(m, path)
		case !c.Tree:
			return m.lose(path, nil)
		case c.Ending == "":
			return m.loseTree(path)
		}
		return m.lose(path, func(file string) bool { return file == path || strings.HasSuffix(file, c.Ending) })
	})
}

// throughNewLink reports whether change i may follow a link that the line itself makes.
func (m *measurement) throughNewLink(i int) bool {
	c := m.Changes[i]
	through := func(link assess.Change) bool {
		name := filepath.Clean(link.Name)
		return link.Call != c.Call && (c.Name != name || c.Access != forecast.AccessDelete) && (realpath.Within(c.Name, name) || realpath.Within(filepath.Clean(c.Name), name))
	}
	return slices.ContainsFunc(m.copiedLinks, through) || slices.ContainsFunc(m.Changes[:i], func(link assess.Change) bool {
		return link.Call >= 0 && m.Calls[link.Call].Program == "ln" && link.Name != "" && through(link)
	})
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "*", `\*`, argv.Wildcard, "*")

// eachPath calls visit with the real path of everything that a name with wildcards stands for now.
func (m *measurement) eachPath(name string, resolve func(string) (string, error), visit func(path string) error) error {
	at := strings.Index(name, argv.Wildcard)
	if at < 0 {
		path, err := resolve(name)
		if err != nil {
			return absentIsFine(err)
		}
		if m.view.lacks(path) {
			return errUnmeasured
		}
		return visit(path)
	}
	start := strings.LastIndexByte(name[:at], '/') + 1
	segment, _, _ := strings.Cut(name[start:], "/")
	entries, err := m.view.ReadDir(name[:start])
	for _, entry := range entries {
		matches, _ := filepath.Match(globQuoter.Replace(segment), entry.Name())
		if !matches || entry.Name()[0] == '.' && segment[0] != '.' {
			continue
		}
		if m.ctx.Err() != nil || strings.Contains(entry.Name(), argv.Wildcard) {
			return errUnmeasured
		}
		if err := m.eachPath(name[:start]+entry.Name()+name[start+len(segment):], resolve, visit); err != nil {
			return err
		}
	}
	return absentIsFine(err)
}

func absentIsFine(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// loseTree adds a file, or everything in a folder.
func (m *measurement) loseTree(path string) error {
	m.noteFolder(path)
	return m.lose(path, func(string) bool { return true })
}

// lose adds the file at a real path. If it is a folder, it adds the files below it that are chosen, or none.
func (m *measurement) lose(path string, chosen func(file string) bool) error {
	if m.disposable(path) {
		return nil
	}
	if chosen == nil {
		m.notePath(path)
	}
	if m.view.lacks(path) {
		return errUnmeasured
	}
	return filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return absentIsFine(err)
		case entry.IsDir() && (chosen == nil || m.regenerated(file)):
			return fs.SkipDir
		case !entry.IsDir() && (chosen == nil || chosen(file)):
			return m.loseFile(file, entry)
		}
		return m.ctx.Err()
	})
}

func (m *measurement) loseFile(path string, entry fs.DirEntry) error {
	m.notePath(path)
	m.ignoreChanged = m.ignoreChanged || entry.Name() == ".gitignore"
	info, err := entry.Info()
	switch {
	case err != nil:
		return absentIsFine(err)
	case strings.Contains(path+"/", "/.git/"), info.Mode()&fs.ModeDevice != 0:
		m.fail(errUnmeasured) // git cannot bring back what was in a repository that is gone
	case info.Mode()&fs.ModeSymlink != 0:
		m.noteFolder(path)
		fallthrough
	case info.Mode().IsRegular():
		m.lost[path] = info.Size()
	}
	return m.ctx.Err()
}

// disposable reports whether a path is in a folder whose contents count as nothing.
func (m *measurement) disposable(path string) bool {
	workspace := m.Workspace()
	if realpath.Within(path, workspace) {
		for dir := path; dir != workspace; dir = filepath.Dir(dir) {
			if m.regenerated(dir) {
				return true
			}
		}
		return false
	}
	home := ""
	if m.Paths.Home != "" {
		home, _ = realpath.Resolve(m.Paths.Home) // then nothing is in it
	}
	if realpath.Within(workspace, path) || home != "" && realpath.Within(home, path) {
		return false
	}
	dirs := []string{"/tmp", "/var/tmp", "/var/folders", "/dev/shm", m.Paths.TmpDir}
	if home != "" {
		if realpath.Within(path, home) {
			dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !realpath.Within(dir, home) || dir == home })
		}
		dirs = append(dirs, home+"/.cache", home+"/Library/Caches", home+"/.npm/_cacache", home+"/go/pkg/mod")
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		real, err := realpath.Resolve(dir)
		return dir != "" && err == nil && realpath.Within(path, real)
	})
}

// inNewTempFolder reports whether a name with a wildcard is in the temporary folder that the line's mktemp makes.
func (m *measurement) inNewTempFolder(name string) bool {
	start, _, wild := strings.Cut(name, argv.Wildcard)
	return wild && m.runs("mktemp") && !strings.Contains(name, "..") && m.disposable(start)
}

func (m *measurement) runs(program string) bool {
	return slices.ContainsFunc(m.Calls, func(call argv.Call) bool { return call.Program == program })
}

// regenerated reports whether restore points leave a folder out because a tool fills it.
func (m *measurement) regenerated(dir string) bool {
	rel, inside := strings.CutPrefix(dir, m.Workspace()+"/")
	if !inside || !restore.MayBeRegenerated(filepath.Base(dir)) {
		return false
	}
	if m.Scan == nil {
		w, err := restore.Open(os.DevNull, m.Workspace()) // a scan needs no store
		if err == nil {
			m.Scan, err = w.Scan(m.ctx)
		}
		if m.fail(err); err != nil {
			m.Scan = &restore.Scan{}
		}
	}
	files := m.Scan.Below(rel)
	return len(files) > 0 && files[0].Regenerated && files[0].Path == rel+"/"
}

var shellWord = strings.NewReplacer("'", `'\''`, argv.Unknown, `'"$unknown"'`, argv.Wildcard, `'*'`)

// discardsUnseen reports whether a call discards work in a way that names no path here, as "hg strip" does,
// or a command inside the arguments of an unknown program.
func (m *measurement) discardsUnseen() bool {
	discards := func(line string) bool {
		a := assess.Assess(m.Request(line))
		return a.Hazard(contract.HazardDiscardsWork) != nil
	}
	if !discards(m.line) {
		return false
	}
	measured := make([]bool, len(m.Calls))
	for _, c := range m.Changes {
		if c.Call >= 0 && c.Access == forecast.AccessDelete {
			measured[c.Call] = true
		}
	}
	for i, call := range slices.Backward(m.Calls) {
		if measured[i] || call.Program == "git" {
			if caller := m.Callers[i]; caller >= 0 {
				measured[caller] = true
			}
			continue
		}
		line := ""
		for _, word := range append([]string{call.Program}, call.Args...) {
			line += "'" + shellWord.Replace(word) + "' "
		}
		if call.Stdin != "" {
			line += "<<<'" + shellWord.Replace(call.Stdin) + "'"
		}
		if m.ctx.Err() != nil || !call.Elsewhere && discards(line) {
			return true
		}
	}
	return false
}
