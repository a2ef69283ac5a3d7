package stakes

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/assess/argv"
	"github.com/cain42/cain/internal/util/realpath"
)

const copyFlags = "-t,--target-directory= -T,--no-target-directory -r,-R,--recursive,-a,--archive -f,--force -i,--interactive " +
	"-n,--no-clobber -u,--update -v,--verbose -p,--preserve -d -P,--no-dereference"

// parseCopy reads a call of cp or mv. For any other, and one that it cannot read, the assessor's wider paths count.
func parseCopy(call argv.Call) (a arguments, ok bool) {
	if call.Program != "cp" && call.Program != "mv" || slices.Contains(call.Dirs, argv.Unknown) {
		return a, false
	}
	a, err := parseArguments(call.Args, copyFlags)
	if dir := a.value("-t"); dir != "" {
		a.operands = append(a.operands, dir+"/")
	}
	// After a slash, a wildcard may also stand for what a search finds.
	found := slices.ContainsFunc(a.operands, func(name string) bool { return strings.Contains(name, "/"+argv.Wildcard) })
	return a, err == nil && len(a.operands) >= 2 && !strings.ContainsAny(a.operands[len(a.operands)-1], argv.Wildcard+argv.Unknown) && !found
}

// measureCopy adds the files that a copy or move replaces. What is moved is lost only if it may not stay where it goes.
func (m *measurement) measureCopy(index int, call argv.Call, a arguments) error {
	first := max(0, slices.IndexFunc(m.Changes, func(c assess.Change) bool { return c.Call == index }))
	earlier := m.Changes[:first]
	later := slices.DeleteFunc(slices.Clone(m.Changes[first:]), func(c assess.Change) bool { return c.Call == index })
	sources, last := a.operands[:len(a.operands)-1], a.operands[len(a.operands)-1]
	for _, dir := range call.Dirs {
		dest, err := realpath.Resolve(joinName(dir, last))
		if err != nil {
			return err
		}
		info, err := os.Stat(dest)
		into := !a.has("-T") && (err == nil && info.IsDir() || len(sources) > 1 || strings.HasSuffix(last, "/"))
		taken := map[string]bool{}
		for _, source := range sources {
			source = joinName(dir, source)
			// BSD's cp takes "folder/" as "folder/.".
			contents := strings.HasSuffix(source, "/.") || strings.HasSuffix(source, "/..") || call.Program == "cp" && strings.HasSuffix(source, "/")
			err := m.eachPath(source, realpath.ResolveParent, func(from string) error {
				to := dest
				if into {
					to = filepath.Join(dest, filepath.Base(from))
				}
				if call.Program == "mv" {
					m.fail(m.moveAway(from, !taken[to] && realpath.Within(to, m.Workspace()) && !m.disposable(to) && !overlaps(later, to)))
				}
				taken[to] = true
				if contents {
					m.fail(m.replace(index, from, dest, overlaps(earlier, from)))
				}
				return m.replace(index, from, to, overlaps(earlier, from))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func joinName(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// replace adds the files at or below to that have a counterpart in from, or all of them if the line changes that first.
func (m *measurement) replace(call int, from, to string, changed bool) error {
	if m.disposable(to) {
		return nil
	}
	if m.noteFolder(to); changed {
		m.notePath(to)
		m.fail(m.loseTree(to))
	}
	return filepath.WalkDir(from, func(file string, entry fs.DirEntry, err error) error {
		if absentIsFine(err) != nil {
			return err
		}
		if err != nil && file == from { // the line may yet make it
			m.notePath(to)
			return m.loseTree(to)
		}
		if err == nil && entry.Type() == fs.ModeSymlink {
			m.copiedLinks = append(m.copiedLinks, assess.Change{Name: to + file[len(from):], Call: call})
		}
		target, err := realpath.Resolve(to + file[len(from):])
		if err != nil {
			return absentIsFine(err)
		}
		if entry.IsDir() && m.regenerated(target) {
			return fs.SkipDir
		}
		return cmp.Or(m.ctx.Err(), m.lose(target, nil))
	})
}

func (m *measurement) moveAway(path string, stays bool) error {
	if !stays {
		return m.loseTree(path)
	}
	m.notePath(path)
	m.noteFolder(path)
	m.moved = append(m.moved, path)
	if realpath.Within(m.Workspace(), path) || strings.Contains(path+"/", "/.git/") {
		return errUnmeasured
	}
	return nil
}

// overlaps reports whether any of the changes may affect a path or what is below it.
func overlaps(changes []assess.Change, path string) bool {
	return slices.ContainsFunc(changes, func(c assess.Change) bool {
		name := c.Name
		if at := strings.Index(name, argv.Wildcard); at >= 0 {
			name = filepath.Dir(name[:at] + "x")
		} else if !c.Tree && filepath.Clean(name) != path && realpath.Within(path, filepath.Clean(name)) {
			return false // it changes a folder above, and nothing in that
		}
		name, err := realpath.Resolve(name)
		return c.Name == "" || err != nil || realpath.Within(path, name) || realpath.Within(name, path)
	})
}
