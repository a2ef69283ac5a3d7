package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/sessions"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/restore"
	"github.com/cain42/cain/internal/enforce/run"
)

// maxChanges is how many changed files a summary lists.
const maxChanges = 1000

// A summary is what a run did.
type summary struct {
	Mission string            `json:"mission_id"`
	Session string            `json:"session"`
	Action  string            `json:"action,omitzero"`
	Status  api.OutcomeStatus `json:"status"`
	// ExitCode is the command's own. If it did not end by itself, Error says why instead.
	ExitCode  *int   `json:"exit_code,omitzero"`
	Error     string `json:"error,omitzero"`
	RuntimeMS int64  `json:"runtime_ms"`
	// ChangesCut says that there may have been more changes than are listed.
	Changes    []change `json:"changes"`
	ChangesCut bool     `json:"changes_cut,omitzero"`
	run.Summary
	Confinement *api.Confinement `json:"confinement,omitzero"`
	// Undo and Details are commands.
	Undo    string `json:"undo,omitzero"`
	Details string `json:"details"`
}

// A change is as in 'cainctl sessions'.
type change struct {
	Path   string `json:"path"`
	Change string `json:"change"`
}

func summarize(ctx context.Context, r *exec.Runner, sandbox *run.Sandbox, result exec.Result, err error) *summary {
	s := &summary{Mission: r.Mission, Session: r.Context["session"], Action: result.AuthorizationID, Status: cmp.Or(result.Status, api.NotRun),
		RuntimeMS: result.Runtime.Milliseconds(), Changes: []change{}, Summary: sandbox.Summary(), Confinement: result.Confinement}
	if _, exited := errors.AsType[app.ExitStatus](err); exited || err == nil {
		s.ExitCode = &result.ExitCode
	} else {
		s.Error = err.Error()
	}
	if s.Status == api.NotRun || s.addRecorded(ctx, r.RestoreStore, sandbox.Dir) || result.Observed == nil {
		return s
	}
	for _, path := range result.Observed.Changed {
		s.add(path, "changed", sandbox.Dir)
	}
	s.ChangesCut = s.ChangesCut || result.Observed.Truncated
	return s
}

// addRecorded takes the changes from the run's restore point, and reports whether that has any.
func (s *summary) addRecorded(ctx context.Context, store, dir string) bool {
	if store == "" {
		return false
	}
	// The store is shared by all clusters, whose ids overlap.
	actions, _ := restore.History(context.WithoutCancel(ctx), store, dir, restore.Selection{Session: s.Session})
	i := slices.IndexFunc(actions, func(a restore.Action) bool { return a.ID == s.Action })
	if i < 0 {
		return false
	}
	s.Undo = "cainctl undo " + app.ShellWord(s.Action)
	for file := range actions[i].Files() {
		s.add(file.Path, sessions.KindOfChange(file), dir)
	}
	return true
}

func (s *summary) add(path, kind, dir string) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	switch {
	case sessions.IsGitInternal(path):
	case len(s.Changes) == maxChanges:
		s.ChangesCut = true
	default:
		s.Changes = append(s.Changes, change{strings.TrimPrefix(path, dir+"/"), kind})
	}
}

// openSummary opens the file before the run, because afterwards its path may lead wherever the command chose.
// It follows no link that an earlier run may have left. Without a path it returns nil.
func openSummary(path string) (*os.File, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // most runs have none
	}
	mode := os.O_CREATE | os.O_TRUNC | syscall.O_NOFOLLOW
	if strings.HasPrefix(filepath.Clean(path), "/dev/") {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(path, os.O_WRONLY|mode, 0o644)
	if errors.Is(err, syscall.ELOOP) {
		return nil, app.Usagef("--summary %s is a symbolic link", path).WithHint("name the file itself")
	} else if err != nil {
		return nil, app.Usagef("--summary: %w", err)
	}
	return file, nil
}

func (s *summary) write(file *os.File) error {
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if opened.Mode().IsRegular() && !strings.HasPrefix(filepath.Clean(file.Name()), "/dev/") {
		if now, err := os.Lstat(file.Name()); err != nil || !os.SameFile(opened, now) {
			return fmt.Errorf("%s was removed or replaced during the run; name a file outside the mission's scope", file.Name())
		}
		if err := file.Truncate(0); err != nil { // the command may have written to it
			return err
		}
	}
	return (&app.App{Stdout: file, JSON: true}).Result(s, nil)
}
