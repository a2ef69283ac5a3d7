package forecast

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
)

// Stakes are what an action's runner measured just before it asked. They are the runner's word,
// so they can lower only the harm to its workspace, the rating of a plain push, and that of starting a shell or an agent in a sandbox.
type Stakes struct {
	Paths Paths `json:"paths,omitzero"`
	// Loss is nil if it was not measured, or not completely.
	Loss *Loss `json:"loss,omitzero"`
	// RestorePoint is the digest of the restore point that was saved for the action, if one was.
	RestorePoint string `json:"restore_point,omitzero"`
	// Push is where the action's pushes go, the worst of them. It is empty if that was not measured.
	Push Push `json:"push,omitzero"`
}

// Paths are the values that the paths of a command line depend on. Each is absolute, or empty if it is not known.
type Paths struct {
	Home   string `json:"home,omitzero"`
	TmpDir string `json:"tmpdir,omitzero"`
	// Root is the top folder of the repository that the action runs in.
	Root string `json:"root,omitzero"`
	// Worktree is a linked worktree that the action uses or creates, and Main is the main working tree
	// of its repository. Both are set or neither.
	Worktree string `json:"worktree,omitzero"`
	Main     string `json:"main,omitzero"`
	// Isolated says that the line runs in the sandbox of 'cainctl run', where it reaches only the paths and hosts that the mission allows.
	Isolated bool `json:"isolated,omitzero"`
}

// A Loss is what an action would delete or overwrite, as far as its input says. What a
// tool regenerates, and temporary files, count as nothing.
type Loss struct {
	Files int64 `json:"files,omitzero"`
	Bytes int64 `json:"bytes,omitzero"`
	// UniqueFiles are those of Files that git could not bring back, and UnsavedFiles those that the restore point could not either.
	UniqueFiles  int64 `json:"unique_files,omitzero"`
	UnsavedFiles int64 `json:"unsaved_files,omitzero"`
	// Commits counts the commits and stashes that no ref would lead to any more, and UnsavedCommits those that the restore point lacks.
	Commits        int64 `json:"commits,omitzero"`
	UnsavedCommits int64 `json:"unsaved_commits,omitzero"`
	// Settings says that it would remove or change the settings that install a hook.
	Settings bool `json:"settings,omitzero"`
	// Partial says that not all of it could be measured, so the counts may be too low and the
	// settings may only be within its reach. It needs Settings: any other partial loss is left out.
	Partial bool `json:"partial,omitzero"`
}

// Push says where a push goes.
type Push string

// The destinations, from the least risky.
const (
	PushBranch        Push = "branch" // any but the default one, of a configured remote
	PushDefaultBranch Push = "default_branch"
	PushUnknownRemote Push = "unknown_remote"
)

const maxPathBytes = 4096

// Validate returns the first thing that is wrong with the stakes' form. s may be nil.
func (s *Stakes) Validate() error {
	if s == nil {
		return nil
	}
	for _, path := range []string{s.Paths.Home, s.Paths.TmpDir, s.Paths.Root, s.Paths.Worktree, s.Paths.Main} {
		if path != "" && (path[0] != '/' || len(path) > maxPathBytes || strings.ContainsRune(path, 0)) {
			return fmt.Errorf("stakes: %.200q is not an absolute path of at most %d bytes", path, maxPathBytes)
		}
	}
	switch l := s.Loss; {
	case (s.Paths.Worktree != "" || s.Paths.Main != "") && !s.Paths.validWorktree():
		return errors.New("stakes: worktree and main must be plain folders, and worktree must hold neither main nor home")
	case s.RestorePoint != "" && !contract.ValidDigest(s.RestorePoint):
		return errors.New("stakes: restore_point is not a digest")
	case !slices.Contains([]Push{"", PushBranch, PushDefaultBranch, PushUnknownRemote}, s.Push):
		return errors.New("stakes: push must be branch, default_branch or unknown_remote")
	case l == nil:
	case l.Partial && !l.Settings:
		return errors.New("stakes: a partial loss must be left out, unless it has settings")
	case l.Bytes < 0 || !slices.IsSorted([]int64{0, l.UnsavedFiles, l.UniqueFiles, l.Files}) || !slices.IsSorted([]int64{0, l.UnsavedCommits, l.Commits}):
		return errors.New("stakes: a count is negative, or larger than the count that it is part of")
	}
	return nil
}

func (p Paths) validWorktree() bool {
	plain := func(dir string) bool {
		_, err := contract.ParseResource("file:" + dir)
		return err == nil && dir != "/" && !strings.Contains(dir, "*")
	}
	holds := func(dir string) bool { return strings.HasPrefix(dir+"/", p.Worktree+"/") }
	return plain(p.Worktree) && plain(p.Main) && !holds(p.Main) && !holds(p.Home)
}

// Covers reports whether a forecast that was made with s still holds for a later measurement: that has
// the path values that s gave, and neither a worse loss nor a worse push. Either may be nil.
func (s *Stakes) Covers(later *Stakes) bool {
	s, later = cmp.Or(s, &Stakes{}), cmp.Or(later, &Stakes{})
	kept := func(was, is string) bool { return was == "" || was == is }
	pushes := []Push{PushBranch, PushDefaultBranch, PushUnknownRemote, ""}
	switch {
	case !kept(s.Paths.Home, later.Paths.Home) || !kept(s.Paths.TmpDir, later.Paths.TmpDir) || !kept(s.Paths.Root, later.Paths.Root),
		!kept(s.Paths.Worktree, later.Paths.Worktree) || !kept(s.Paths.Main, later.Paths.Main) || s.Paths.Isolated && !later.Paths.Isolated,
		slices.Index(pushes, later.Push) > slices.Index(pushes, s.Push):
		return false
	case s.changesSettings():
		return true
	case later.changesSettings(), s.Loss != nil && later.Loss == nil, s.saved() && !later.saved():
		return false
	}
	return s.Loss == nil || later.saved() || later.Loss.impactBP() <= s.Loss.impactBP()
}

func (s *Stakes) changesSettings() bool { return s != nil && s.Loss != nil && s.Loss.Settings }

// saved reports whether there is a restore point, and it is not known to lack anything.
func (s *Stakes) saved() bool {
	return s.RestorePoint != "" && (s.Loss == nil || s.Loss.UnsavedFiles+s.Loss.UnsavedCommits == 0)
}
