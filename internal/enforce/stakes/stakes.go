// Package stakes measures what an action would delete or overwrite, and where it would push.
// It only reads, and runs no program but git, with nothing that the repository configures.
//
// Too low a figure could let an action run unasked. So where the line leaves a choice, every
// possibility is counted, and what cannot be measured is left out of the result, never given as zero.
//
//   - place.go finds the linked worktree that an action uses.
//   - files.go measures the paths that a line names, with copy.go for cp and mv and find.go for searches.
//   - unpack.go reads the patches and archives that a line applies.
//   - gitcall.go reads a call of git and follows the current branch. discard.go and refs.go measure
//     what it loses, and push.go where it pushes. repository.go runs git.
//   - settings.go recognises the files that install a hook.
//   - view.go and frozen.go keep a measurement for an isolated agent to what that agent could do itself.
package stakes

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// timeLimit bounds one measurement. It is a variable so that tests do not depend on speed.
var timeLimit = 3 * time.Second

var errUnmeasured = errors.New("cannot be measured")

// Saved is a restore point.
type Saved interface {
	// Holds reports whether it can bring back the file at a real path.
	Holds(path string) bool
	// HoldsRefs reports whether it can bring back the refs, the stashes and the index.
	HoldsRefs() bool
}

// A Place is where actions run.
type Place struct {
	// Dir is the working directory, as a real path.
	Dir   string
	Paths forecast.Paths
	// Saved is nil without a restore point.
	Saved Saved
	// Scan, if set, lists the whole workspace. Otherwise it is scanned only to tell whether a folder is regenerated.
	Scan *restore.Scan

	view *View
}

// At returns the place of a working directory. It starts no process and lists no folder.
func At(dir string) Place { return (*View)(nil).At(dir) }

// pathValue returns a path as a scope has it, through any link. It leaves out what could not be part of a resource.
func pathValue(path string) string {
	if real, err := realpath.Resolve(path); err == nil && filepath.IsAbs(path) {
		path = real
	}
	path = filepath.Clean(path)
	if _, err := contract.ParsePattern(realpath.Resource(path)); err != nil || !filepath.IsAbs(path) || path == "/" || strings.Contains(path, "*") {
		return ""
	}
	return path
}

// rootOf returns the top folder of the repository that dir is in, or "".
func rootOf(dir string) string {
	if r := gitdir.Of(dir); r != nil {
		return r.Root
	}
	return ""
}

// Workspace returns the repository's root, or else the working directory.
func (p Place) Workspace() string { return cmp.Or(p.Paths.Root, p.Dir) }

// Request returns a command line as the assessor takes it.
func (p Place) Request(line string) assess.Request {
	return assess.Request{Class: contract.ClassExec, Resource: realpath.Resource(p.Dir), Input: &line, Paths: p.Paths}
}

// Line measures a command line.
func (p Place) Line(ctx context.Context, line string) forecast.Stakes {
	return p.measure(ctx, func(m *measurement) {
		m.line, m.Trace = line, assess.TraceLine(p.Request(line))
		if m.Opaque {
			m.fail(errUnmeasured)
			m.pushUnmeasured = true
		}
		m.measureChanges()
		m.measureGit()
		if m.discardsUnseen() {
			m.fail(errUnmeasured)
		}
	})
}

// Edit measures a change of the files at these real paths. It looks at no other file.
func (p Place) Edit(ctx context.Context, paths ...string) forecast.Stakes {
	p.Scan = &restore.Scan{}
	return p.measure(ctx, func(m *measurement) {
		for _, path := range paths {
			m.fail(m.lose(path, nil))
		}
	})
}

func (p Place) measure(ctx context.Context, gather func(*measurement)) forecast.Stakes {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	m := &measurement{Place: p, ctx: ctx, lost: map[string]int64{}, dropped: map[string]bool{}, repo: &repository{ctx: ctx, root: p.Paths.Root, view: p.view}}
	done := make(chan forecast.Stakes, 1)
	go func() {
		defer func() {
			if recover() != nil { // a bug here must not stop an action that needs no stakes
				done <- forecast.Stakes{Paths: p.Paths}
			}
		}()
		m.settingsFiles = p.findSettings()
		gather(m)
		done <- m.result()
	}()
	select {
	case stakes := <-done:
		return stakes
	case <-ctx.Done():
	}
	select {
	case stakes := <-done: // it has given up, and may have found the settings at risk
		return stakes
	case <-time.After(timeLimit / 10): // a call into a dead network mount may never return
		return forecast.Stakes{Paths: p.Paths}
	}
}

// A measurement is what has been found of one action so far.
type measurement struct {
	Place
	assess.Trace
	gitState
	ctx           context.Context
	line          string
	repo          *repository
	settingsFiles []string
	// copiedLinks are the symbolic links that cp and mv make.
	copiedLinks []assess.Change
	unpacked    unpacked

	// lost has the size of each file that would be deleted or overwritten, and dropped each commit.
	lost    map[string]int64
	dropped map[string]bool
	// deletes says that the line deletes or discards, whether or not there is anything yet to lose.
	deletes bool
	loss    forecast.Loss
	err     error

	push           forecast.Push
	pushUnmeasured bool
}

func (m *measurement) fail(err error) { m.err = cmp.Or(m.err, err) }

func (m *measurement) result() forecast.Stakes {
	m.fail(m.count(m.repo, m.lost))
	m.loss.Commits += int64(len(m.dropped))
	if m.deletes {
		m.loss.Commits += m.popped // what they held is now only in the files
	}
	if m.Saved == nil || !m.Saved.HoldsRefs() {
		m.loss.UnsavedCommits = m.loss.Commits
	}
	m.fail(m.ctx.Err())
	stakes := forecast.Stakes{Paths: m.Paths}
	// A change of the settings is rated as high as a loss that was not measured, and must not be hidden by one.
	if m.err == nil || m.loss.Settings {
		stakes.Loss, m.loss.Partial = &m.loss, m.err != nil
	}
	if !m.pushUnmeasured {
		stakes.Push = m.push
	}
	return stakes
}

// count adds files to the loss. It asks git about all of them at once.
func (m *measurement) count(repo *repository, files map[string]int64) error {
	const maxBytes = 1 << 50 // sparse files can add up to more than JSON's integers
	var inside []string
	for path := range files {
		if repo.root != "" && realpath.Within(path, repo.root) {
			inside = append(inside, path)
		}
	}
	committed, err := repo.committed(inside)
	for path, size := range files {
		m.loss.Files++
		m.loss.Bytes = min(m.loss.Bytes+min(max(size, 0), maxBytes), maxBytes)
		if committed[path] {
			continue
		}
		m.loss.UniqueFiles++
		if m.Saved == nil || size == onlyInIndex && !m.Saved.HoldsRefs() || size != onlyInIndex && !m.Saved.Holds(path) {
			m.loss.UnsavedFiles++
		}
	}
	return err
}

// oneOf reports whether word is in a list that spaces separate.
func oneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
