// Package restore saves restore points of a workspace, records what each action
// changed, and undoes it. It runs no program that a repository configures.
//
//	store, err := restore.DefaultStore()
//	w, err := restore.Open(store, workingDirectory)
//	scan, err := w.Scan(ctx)        // or w.Scan(ctx, file), for an edit of a named file
//	point, err := w.Save(ctx, scan) // point.Digest, point.Holds(path), point.HoldsCommits
//	// once the action is admitted:
//	err = w.Begin(ctx, point, actionID, session, summary)
//	// once it has run, in any process and any folder:
//	report, err := restore.Finish(ctx, store, actionID)
//
// History lists the recorded actions, Prepare plans an undo, and Undo.Apply makes it.
//
// Open and Scan write nothing. A point that is never begun needs no cleaning up.
// Save, Begin and Finish may be called from many processes at once.
package restore

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cain42/cain/internal/util/realpath"
)

// Limits bound what is saved and for how long.
type Limits struct {
	// File is the size of the largest file that is copied, Point that of all the
	// copies which one restore point needs, and Store that of the whole store.
	File, Point, Store int64
	// Entries is the number of files and folders at which a scan gives up.
	Entries int64
	Age     time.Duration
}

// DefaultLimits are the limits of a workspace that was just opened.
var DefaultLimits = Limits{File: 100 << 20, Point: 1 << 30, Store: 5 << 30, Entries: 500_000, Age: 7 * 24 * time.Hour}

// A Workspace is a repository's working tree, or a folder that is in no repository.
type Workspace struct {
	// Root is absolute, and has no symbolic link in it.
	Root string
	// Repository is nil outside a repository.
	Repository *Repository
	Limits     Limits

	store store

	// Supervisor, if set, is a process that will finish the action that Begin records. While it is
	// there, the points of the actions that run within that one are not taken as its end.
	Supervisor int
}

// DefaultStore returns the folder that holds the user's restore points.
func DefaultStore() (string, error) {
	base, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(base, "cain", "restore"), nil
}

// Open finds the workspace that dir belongs to.
func Open(storeFolder, dir string) (*Workspace, error) {
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	if storeFolder, err = resolve(storeFolder); err != nil {
		return nil, err
	}
	w := &Workspace{Root: dir, Limits: DefaultLimits, store: store(storeFolder)}
	if r := RepositoryOf(dir); r != nil {
		w.Root, w.Repository = r.Root, r
	}
	return w, nil
}

// RepositoryOf returns the repository that a real path is in, or nil.
func RepositoryOf(dir string) *Repository {
	for ; ; dir = filepath.Dir(dir) {
		if r := repositoryAt(dir); r != nil || dir == filepath.Dir(dir) {
			return r
		}
	}
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return realpath.Resolve(path)
}

// Rel returns an absolute path as it is named in a scan, and whether it is below Root.
// It resolves no link.
func (w *Workspace) Rel(path string) (string, bool) {
	rel, ok := strings.CutPrefix(filepath.Clean(path), strings.TrimSuffix(w.Root, "/")+"/")
	return rel, ok && rel != ""
}

// folder holds what the store keeps about this workspace alone.
func (w *Workspace) folder(name ...string) string {
	return filepath.Join(w.store.path("workspaces", nameFor(w.Root)), filepath.Join(name...))
}

// nameFor makes a file name from any text.
func nameFor(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
