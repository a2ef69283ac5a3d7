package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// DefaultMission sets *id, if it is empty, to the mission of the credential or else of the working directory, and fails
// if there is none. It is for commands that cannot do without a mission.
func (a *App) DefaultMission(ctx context.Context, id *string) error {
	credential, err := a.Credential()
	if err != nil {
		return err
	}
	if *id == "" && credential != nil {
		*id = credential.Mission
	}
	if *id == "" {
		folder, err := a.Folder(ctx)
		if err != nil {
			return err
		}
		*id = folder.Mission
	}
	return RequireMission(*id)
}

// Folder returns the nearest folder, from the working directory up, that has a mission in the
// profile's cluster. A linked worktree also counts as the main one. If there is no such
// folder, Mission is empty.
//
// A folder has a mission if quickstart or hook install recorded one, or if its mission.yaml
// names one that was signed for it.
func (a *App) Folder(ctx context.Context) (folders.Folder, error) {
	profile, noProfile := a.Profile()
	here, noDir := realpath.Resolve(".")
	if noProfile != nil || noDir != nil {
		return folders.Folder{}, nil //nolint:nilerr // the command reports a missing profile itself
	}
	for dir := here; ; dir = filepath.Dir(dir) {
		dirs := slices.Compact([]string{dir, inMainWorktree(dir)})
		for _, dir := range dirs {
			f, err := folders.Get(dir)
			if err != nil || f.Mission != "" && f.Cluster == profile.Cluster && f.Tenant == profile.Tenant {
				return f, err
			}
		}
		var refusal error
		for _, dir := range dirs {
			id, err := a.missionOfFile(ctx, dir, profile.Tenant)
			if id != "" {
				return folders.Folder{Dir: dir, Cluster: profile.Cluster, Tenant: profile.Tenant, Mission: id}, nil
			} else if err != nil {
				refusal = err
			}
		}
		if refusal != nil || dir == filepath.Dir(dir) {
			return folders.Folder{}, refusal
		}
	}
}

// inMainWorktree returns the folder of the main worktree that corresponds to dir, or else dir.
func inMainWorktree(dir string) string {
	if r := gitdir.Of(dir); r != nil && r.Linked() && r.Main() != "" {
		return filepath.Join(r.Main(), strings.TrimPrefix(dir, r.Root))
	}
	return dir
}

// missionOfFile does not take the file's word, since it may have come with a repository:
// the installed mission must be about this folder, and reach no further than the file says.
func (a *App) missionOfFile(ctx context.Context, dir, tenant string) (string, error) {
	path := filepath.Join(dir, folders.MissionFile)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return "", nil //nolint:nilerr // most folders have no such file
	}
	const hint = "pass --mission ID, or install the file with 'cainctl mission apply'"
	f, err := missionfile.Load(path, tenant)
	if err != nil {
		return "", Usagef("no mission is named, and %s is not a valid mission file", path).WithHint("pass --mission ID; 'cainctl mission check' shows the errors")
	}
	s, err := a.Reader(ctx, "agent")
	if err != nil {
		return "", err
	}
	installed, err := s.Mission(ctx, f.ID())
	if client.CodeOf(err) == api.CodeMissionNotFound {
		return "", Usagef("no mission is named, and %s, which %s describes, is not installed", f.ID(), path).WithHint(hint)
	} else if err != nil {
		return "", err
	}
	signed, written := installed.Mission.ResourceScope, f.Mission(s.View.Now, nil).ResourceScope
	isHere := func(pattern string) bool { return realpath.Within(strings.TrimPrefix(pattern, "read:"), "file:"+dir) }
	isUnwritten := func(pattern string) bool { return !slices.Contains(written, pattern) }
	if !slices.ContainsFunc(signed, isHere) || slices.ContainsFunc(signed, isUnwritten) {
		return "", Usagef("no mission is named, and %s, which %s names, was signed for another folder or scope", f.ID(), path).
			WithHint("pass --mission ID if it is the one you mean; 'cainctl mission diff' shows how they differ")
	}
	return f.ID(), nil
}
