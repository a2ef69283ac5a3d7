package stakes

import (
	"os"
	"path/filepath"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// A View is the part of the disk that an isolated agent has. Whoever measures for it from outside keeps to
// that part, so that the agent cannot have more read, copied or run than it could itself. A nil View is the whole disk.
type View struct {
	// TmpDir is the agent's TMPDIR.
	TmpDir string
	// Shown reports whether a real path is the same file to the agent. Readable and Writable imply that.
	Shown, Readable, Writable func(path string) bool
	// Workspace is where the agent was started. Its repository counts as the agent's even if it is read-only.
	Workspace string
	// Private is a folder that the agent cannot change, for files of the measurer's own.
	Private string
}

// At is like the function At, for an agent with this view.
func (v *View) At(dir string) Place {
	home, _ := os.UserHomeDir() // it is then not known
	tmpDir := os.Getenv("TMPDIR")
	if v != nil {
		tmpDir = v.TmpDir
	}
	p := Place{Dir: dir, Paths: forecast.Paths{Home: pathValue(home), TmpDir: pathValue(tmpDir)}, view: v}
	if r := gitdir.Of(dir); r != nil && (v.shows(r.Root) || v.ownsRepository(r)) {
		p.Paths.Root = pathValue(r.Root)
		p.noteWorktree(r)
	}
	return p
}

func (v *View) shows(path string) bool { return v == nil || v.Shown(path) }

// lacks leaves out /proc, to which /dev/stdout leads.
func (v *View) lacks(path string) bool {
	return !v.shows(path) && !realpath.Within(path, "/proc")
}

func (v *View) reads(path string) bool { return v == nil || v.Readable(path) }

// Resolve is realpath.Resolve, but follows no link that the agent does not have.
func (v *View) Resolve(path string) (string, error) {
	if v == nil {
		return realpath.Resolve(path)
	}
	return realpath.ResolveShown(path, v.Shown)
}

// ResolveParent is realpath.ResolveParent in the same way.
func (v *View) ResolveParent(path string) (string, error) {
	if v == nil {
		return realpath.ResolveParent(path)
	}
	dir, base := filepath.Split(path)
	dir, err := v.Resolve(dir)
	return filepath.Join(dir, base), err
}

// ReadDir lists a folder, if the agent can.
func (v *View) ReadDir(dir string) ([]os.DirEntry, error) {
	if v != nil {
		real, err := v.Resolve(dir)
		if dir = real; err != nil || !v.Readable(dir) {
			return nil, os.ErrPermission
		}
	}
	return os.ReadDir(dir)
}

// Owns reports whether the workspace at root may be copied for the agent, and later be written by an undo.
func (v *View) Owns(root string) bool {
	return v == nil || v.OwnsAs(root, gitdir.Of(root))
}

// OwnsAs is Owns for a workspace whose repository, which may be nil, has been found already.
func (v *View) OwnsAs(root string, r *gitdir.Layout) bool {
	if v == nil {
		return true
	}
	if r != nil {
		return v.ownsRepository(r)
	}
	return v.Writable(root)
}

// ownsRepository looks at git's folder too, since a .git file can name any other. It accepts nil.
func (v *View) ownsRepository(r *gitdir.Layout) bool {
	if r == nil {
		return false
	}
	own := gitdir.Of(v.Workspace)
	if own != nil && r.CommonDir == own.CommonDir {
		return r.Root == own.Root || r.Root == own.Main() || r.Linked() || v.Writable(r.Root)
	}
	return v.Writable(r.Root) && v.Writable(r.GitDir) && v.Writable(r.CommonDir)
}
