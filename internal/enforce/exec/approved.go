package exec

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/realpath"
)

// allowApproved extends the mission's scope by what the line names in the approval scope, if the principal approved it.
//
// Landlock lets a file be created or removed only by a right over its whole folder. A line gets that right
// only if the assessor sees all that it does. For one that runs other code, what is missing is made beforehand.
func (s *sandbox) allowApproved(ctx context.Context, c Command, l *permit.Lease, m *contract.Mission) error {
	if len(m.ApprovalScope) == 0 {
		return nil
	}
	a, err := s.approvedAssessment(ctx, c, l, m)
	if a == nil {
		return err
	}
	targets := beyondScope(m, realpath.Resource(c.Dir), a.Targets)
	p := &s.policy
	scope, whole := slices.Clone(p.Scopes[0]), seesAll(a, p.Hidden)
	for _, t := range targets {
		name, isFile := fixedPath(t.Pattern)
		switch {
		case t.Access == forecast.AccessRead:
			scope = append(scope, "read:"+t.Pattern)
			continue
		case !isFile:
		case whole:
			p.Folders = append(p.Folders, enclosingFolder(name, t.Pattern))
		case t.Access == forecast.AccessWrite:
			s.makePlaceholder(name, t.Pattern, targets)
		}
		scope = append(scope, t.Pattern)
	}
	p.Scopes = append([][]string{scope}, p.Scopes[1:]...)
	return nil
}

// admittedPaths returns the runner's paths that an action was admitted with.
func admittedPaths(l *permit.Lease) (forecast.Paths, error) {
	var command struct {
		Args api.AdmitArgs `json:"args"`
	}
	if err := cj1.UnmarshalLoose(l.Record.Command.Body, &command); err != nil || command.Args.Stakes == nil {
		return forecast.Paths{}, err
	}
	return command.Args.Stakes.Paths, nil
}

// approvedAssessment returns the leader's assessment of a line that was approved for leaving the scope, or else nil.
func (s *sandbox) approvedAssessment(ctx context.Context, c Command, l *permit.Lease, m *contract.Mission) (*forecast.Assessment, error) {
	// Assessing it here saves the usual line a request.
	request := assess.Request{Class: contract.ClassExec, Resource: realpath.Resource(c.Dir), Input: &c.line, Paths: s.paths}
	if len(beyondScope(m, request.Resource, assess.Assess(request).Targets)) == 0 {
		return nil, nil
	}
	index, _ := strconv.ParseInt(strings.TrimPrefix(l.ID, "a"), 10, 64)
	decision, err := s.runner.Agent.Record(ctx, index)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read what was approved: %w", err)
	case decision.Record.AuthorizationID != l.ID || decision.Record.RequestID == "":
		return nil, nil
	}
	return decision.Record.Assessment, nil
}

// beyondScope returns the targets that are in the approval scope only, the working directory among them.
// It leaves out files that the line does not name, and returns none if it merely reads there, since nobody is asked about that.
func beyondScope(m *contract.Mission, dir string, targets []forecast.Target) (beyond []forecast.Target) {
	scope, _ := contract.ParseScope(m.ResourceScope) // the cluster has validated both
	onApproval, _ := contract.ParseScope(m.ApprovalScope)
	asks := false
	for i, t := range append([]forecast.Target{{Pattern: dir, Access: forecast.AccessRead}}, targets...) {
		text := t.Pattern
		if t.Access == forecast.AccessRead {
			text = "read:" + text
		}
		pattern, err := contract.ParsePattern(text)
		if err != nil || t.Floating || t.Unresolved && t.Access != forecast.AccessConnect || t.Access == forecast.AccessRead && !strings.HasPrefix(t.Pattern, "file:") {
			continue
		}
		if !scope.Covers(pattern) && onApproval.Covers(pattern) {
			beyond, asks = append(beyond, t), asks || i == 0 || t.Access != forecast.AccessRead
		}
	}
	if !asks {
		return nil
	}
	return beyond
}

// seesAll reports whether a line changes only its targets, and none of those is or holds a hidden path.
func seesAll(a *forecast.Assessment, hidden []string) bool {
	runsCode := slices.ContainsFunc([]string{contract.EffectInterpreter, contract.EffectUnknown, contract.EffectPrivilege}, a.Has)
	if a.Opaque || runsCode || slices.Contains(a.Programs, "git") { // git runs the repository's hooks
		return false
	}
	return !slices.ContainsFunc(a.Targets, func(t forecast.Target) bool {
		name, isFile := fixedPath(t.Pattern)
		return isFile && t.Access != forecast.AccessRead &&
			slices.ContainsFunc(hidden, func(h string) bool { return realpath.Within(h, name) || realpath.Within(name, h) })
	})
}

// fixedPath returns a file pattern's segments before the first wildcard.
func fixedPath(pattern string) (name string, isFile bool) {
	name, isFile = strings.CutPrefix(pattern, "file:")
	if before, _, wild := strings.Cut(name, "*"); wild {
		name = path.Dir(before + "*")
	}
	return name, isFile
}

// isWhole reports whether a pattern is the file name, or the tree below it.
func isWhole(name, pattern string) bool { return strings.TrimSuffix(pattern, "/**") == "file:"+name }

// enclosingFolder returns the nearest folder that exists and has a pattern's files below it.
func enclosingFolder(name, pattern string) string {
	if isWhole(name, pattern) {
		name = path.Dir(name)
	}
	for name != "/" && missing(name) {
		name = path.Dir(name)
	}
	return name
}

func missing(name string) bool {
	_, err := os.Lstat(name)
	return os.IsNotExist(err)
}

// unused is the time of a placeholder that nothing has written to.
var unused = time.Unix(1, 0)

// makePlaceholder creates a missing target: as a folder if it is a tree or has another target below it, or else as an empty file.
// If that fails, the command fails in the same way.
func (s *sandbox) makePlaceholder(name, pattern string, targets []forecast.Target) {
	if !isWhole(name, pattern) || !missing(name) || slices.ContainsFunc(s.policy.Hidden, func(h string) bool { return realpath.Within(name, h) }) {
		return
	}
	var err error
	if slices.ContainsFunc(targets, func(t forecast.Target) bool { return strings.HasPrefix(t.Pattern, "file:"+name+"/") }) {
		err = os.Mkdir(name, 0o777)
	} else if file, openErr := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666); openErr == nil {
		err = file.Close()
	} else {
		err = openErr
	}
	if err == nil && os.Chtimes(name, unused, unused) == nil {
		s.placeholders = append(s.placeholders, name)
	}
}

func (s *sandbox) removePlaceholders() {
	for _, name := range slices.Backward(s.placeholders) {
		if info, err := os.Lstat(name); err == nil && info.ModTime().Equal(unused) && (info.IsDir() || info.Size() == 0) {
			_ = os.Remove(name) // it is empty, so leaving it does no harm
		}
	}
	s.placeholders = nil
}
