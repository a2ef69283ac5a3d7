package files

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/realpath"
)

const maxWarnings = 20

// A stamp differs whenever its file has changed in a way that matters.
type stamp struct{ state, consequence string }

// stamps are by real path.
type stamps map[string]stamp

const (
	runByGit    = "is new or changed, and can make git run a program; read it before you use git there"
	notHidden   = "was made or replaced during the run, so it was not hidden from the command"
	notReadOnly = "should not change, but is new or changed; read it before you start an agent there"
)

func stampsOf(s *search, git *gitFiles) stamps {
	all := stamps{}
	add := func(path, consequence string) {
		info, err := os.Lstat(path)
		if err != nil || workspace.IsPlaceholder(path, info) || info.IsDir() && isEmptyPlaceholder(path) {
			return
		}
		state := fmt.Sprint(idOf(info))
		if consequence != notHidden && !info.IsDir() {
			state += fmt.Sprint(info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
		all[path] = stamp{state, consequence}
	}
	// Every clone has these, so what counts is only what they would run.
	ofGit := &search{places: s.places, found: map[string]protection{}}
	git.protect(ofGit)
	for path, p := range s.found {
		if p == unreadable && s.inWorkspace(path) {
			add(path, notHidden)
		} else if p == readOnly && ofGit.found[path] == 0 {
			add(path, notReadOnly)
		}
	}
	for _, script := range git.scripts() {
		if real, err := realpath.Resolve(script); err == nil {
			add(real, runByGit)
		}
	}
	for file, settings := range git.parsed {
		if real, err := realpath.Resolve(file); err == nil {
			if others := slices.DeleteFunc(slices.Clone(settings), setting.routine); len(others) > 0 {
				all[real] = stamp{fmt.Sprintf("%q", others), runByGit}
			}
		}
	}
	for _, dir := range git.folders {
		todo := dir + "/rebase-merge/git-rebase-todo"
		text, _ := readSmall(todo) // there is rarely one
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
				add(todo, runByGit)
			}
		}
	}
	return all
}

// Warnings are sentences, after Close, on changes that take effect outside later. They may hold any file name.
// It searches the workspace again.
func (l *Layout) Warnings() (warnings []string) {
	s := l.newSearch(context.Background(), l.mission.ProhibitedOutcomes)
	git, err := s.here()
	if err != nil {
		return []string{"new hooks and settings may have gone unnoticed: " + err.Error()}
	}
	after := stampsOf(s, git)
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if after[path].state != l.before[path].state && s.mayChange(path) {
			warnings = append(warnings, path+" "+after[path].consequence)
		}
	}
	// Those that run something come first, so that a flood of others cannot push them out.
	slices.SortStableFunc(warnings, func(a, b string) int { return urgency(b) - urgency(a) })
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("%d more such files are not listed", more))
	}
	return warnings
}

func urgency(warning string) int {
	return slices.IndexFunc([]string{notHidden, notReadOnly, runByGit}, func(end string) bool { return strings.HasSuffix(warning, end) })
}
