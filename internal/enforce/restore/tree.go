package restore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// A tree is a workspace as an undo reads and writes it: through os.Root, and past no link.
type tree struct {
	*Workspace
	roots map[string]*os.Root
	// refs are as they were when the tree was opened.
	refs map[string]string
}

func (w *Workspace) openTree() (t *tree, err error) {
	t = &tree{Workspace: w, roots: map[string]*os.Root{}}
	tops := []string{w.Root}
	if w.Repository != nil {
		tops = append(tops, w.Repository.CommonDir)
	}
	for _, top := range tops {
		if now, err := resolve(top); err != nil || now != top {
			return nil, fmt.Errorf("%q now leads through a link, which undo does not follow", top)
		}
	}
	if w.Repository != nil {
		t.refs, err = w.Repository.readRefs()
	}
	return t, err
}

func (t *tree) close() {
	for _, root := range t.roots {
		root.Close()
	}
}

// reach returns the root and the name of an entry's path, having checked that there are only
// real folders above it. If create is set, it makes those that are missing.
func (t *tree) reach(entryPath string, create bool) (root *os.Root, name string, err error) {
	top, name := t.locate(entryPath)
	if root = t.roots[top]; root == nil {
		if create {
			if err := os.MkdirAll(top, 0o755); err != nil {
				return nil, "", err
			}
		}
		if root, err = os.OpenRoot(top); err != nil {
			return nil, "", err
		}
		t.roots[top] = root
	}
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		info, err := root.Lstat(name[:i])
		if create && errors.Is(err, fs.ErrNotExist) {
			err = root.Mkdir(name[:i], 0o755)
		} else if err == nil && !info.IsDir() {
			err = inTheWay
		}
		if err != nil {
			return nil, "", err
		}
	}
	return root, name, nil
}

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// inspect returns what is now at the path of an entry, or nil if there is nothing, or
// a folder in place of a file, or the reverse.
func (t *tree) inspect(like *entry) (*entry, error) {
	if like.Flags&ref != 0 {
		return refEntry(t.refs, like.Path), nil
	}
	root, name, err := t.reach(like.Path, false)
	var info fs.FileInfo
	if err == nil {
		info, err = root.Lstat(name)
	}
	if errors.Is(err, inTheWay) || err == nil && info.IsDir() != like.Mode.IsDir() {
		return nil, nil
	} else if err != nil {
		return nil, unlessMissing(err)
	}
	e := &entry{Path: like.Path, Mode: info.Mode() & (modeBits | fs.ModeDir), Size: info.Size()}
	switch {
	case info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		e.Mode = fs.ModeSymlink
		e.Value, err = root.Readlink(name)
	case !info.Mode().IsRegular():
		e.Mode, e.Flags, e.Size = e.Mode|fs.ModeIrregular, unsaved, 0
	default:
		e.Stamp = stampAt(filepath.Join(root.Name(), name))
		if err = t.readContent(e, false); errors.Is(err, fs.ErrPermission) {
			e.Flags, err = unsaved, nil
		}
	}
	return e, err
}

// readContent sets the digests of a regular file, and if keep is set copies it to the store.
func (t *tree) readContent(e *entry, keep bool) error {
	root, name, err := t.reach(e.Path, false)
	if err != nil {
		return err
	}
	file, err := root.OpenFile(name, readFlags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var from io.Reader = file
	if t.isIndex(e.Path) {
		data, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		e.Staged, from = t.Repository.stagedDigest(data), bytes.NewReader(data)
	}
	if keep {
		e.Value, e.Size, err = t.store.put(from)
		return err
	}
	sum := sha256.New()
	e.Size, err = copyBytes(sum, from)
	e.Value = string(sum.Sum(nil))
	return err
}

// unchanged fails unless the path is still as the change expects to find it.
func (t *tree) unchanged(c change) error {
	if c.either().Flags&ref != 0 {
		name := strings.TrimPrefix(c.path(), gitPrefix)
		refs, err := t.Repository.readRefsBelow(name)
		if err == nil && !same(refEntry(refs, c.path()), c.Before) {
			return changedSince
		}
		return err
	}
	now, err := t.inspect(c.either())
	if err == nil && !same(now, c.Before) {
		return changedSince
	}
	return err
}

// inFolderOf calls do with the folder of an entry's path open and writable, and without a temporary file.
func (t *tree) inFolderOf(entryPath string, do func(dir *os.Root, name string) error) error {
	root, name, err := t.reach(entryPath, true)
	if err != nil {
		return err
	}
	dir, err := root.OpenRoot(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if info, err := dir.Stat("."); err == nil && info.Mode()&0o200 == 0 && dir.Chmod(".", info.Mode()|0o200) == nil {
		defer dir.Chmod(".", info.Mode()) //nolint:errcheck // it has just worked
	}
	name = path.Base(name)
	clearTemp(dir, name)
	defer clearTemp(dir, name)
	return do(dir, name)
}

// readOnlyFolders returns the folders that the changes write in and that are read-only, or will be.
func (t *tree) readOnlyFolders(changes []change) (folders []entry) {
	seen := map[string]bool{}
	for _, c := range changes {
		candidates := []*entry{c.After}
		if parent := path.Dir(strings.TrimSuffix(c.path(), "/")) + "/"; !seen[parent] {
			now, _ := t.inspect(&entry{Path: parent, Mode: fs.ModeDir}) // the change then fails too
			seen[parent], candidates = true, append(candidates, now)
		}
		for _, e := range candidates {
			if e != nil && e.Mode.IsDir() && e.Mode&0o200 == 0 {
				folders = append(folders, *e)
			}
		}
	}
	return folders
}

// restoreReadOnly takes back the permission to write that a killed undo left on a folder.
func (t *tree) restoreReadOnly(folders []entry) {
	for _, e := range folders {
		if root, name, err := t.reach(e.Path, false); err == nil {
			if info, err := root.Lstat(name); err == nil && info.Mode() == e.Mode|0o200 {
				_ = root.Chmod(name, e.Mode)
			}
		}
	}
}

// clearTemp removes the temporary file, and git's lock on name if that is a link to it.
func clearTemp(dir *os.Root, name string) {
	temp, err := dir.Lstat(tempName)
	if err != nil {
		return
	}
	if lock, err := dir.Lstat(name + ".lock"); err == nil && os.SameFile(temp, lock) {
		_ = dir.Remove(name + ".lock")
	}
	crashPoint()
	_ = dir.Remove(tempName)
}

// writeTemp fails if a digest is given and the bytes do not have it.
func writeTemp(dir *os.Root, mode fs.FileMode, digest string, write func(io.Writer) error) error {
	file, err := dir.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	crashPoint()
	sum := sha256.New()
	if err = write(io.MultiWriter(file, sum)); err == nil && digest != "" && string(sum.Sum(nil)) != digest {
		err = errors.New("the saved copy is damaged")
	}
	// After a power cut, an empty file in the path's place would pass for a later change, and be skipped.
	return errors.Join(err, file.Chmod(mode), flush(file), file.Close())
}

func text(s string) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := io.WriteString(to, s)
		return err
	}
}

// lockForGit takes git's lock on name, until clearTemp. The lock is a link to the temporary
// file, by which a later undo can tell one that was left by a kill from one of git's own.
func lockForGit(dir *os.Root, name string) error {
	crashPoint()
	err := dir.Link(tempName, name+".lock")
	if errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) { // a file system without hard links
		if _, err = dir.Lstat(name + ".lock"); err != nil {
			return unlessMissing(err)
		}
		err = fs.ErrExist
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("git has locked it (%s.lock)", name)
	}
	return err
}
