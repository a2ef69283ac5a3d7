package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cain42/cain/internal/enforce/workspace"
)

const (
	ignoreFile   = ".gitignore"
	ignoreHeader = "# cainctl run removes this file, and those that it names, when it ends.\n"
	ignoreAll    = ignoreHeader + "*\n"
)

// placeholders stand where a protected file is missing, since a mount needs something to cover.
//
// Removing one would undo its mount in every run, so each run holds a shared lock on it, and
// only the last removes it. Its modification time marks it, so a run also takes over those that a crash left.
type placeholders struct {
	// writable reports whether the command could create a path.
	writable func(path string) bool
	held     []placeholder
	// paths are the files and folders to make read-only.
	paths []string
}

type placeholder struct {
	dir  *os.Root
	name string
	file *os.File
}

// file holds a placeholder at a real path, unless something else is there.
func (h *placeholders) file(path, text string) bool {
	if occupied(path) || !h.writable(path) {
		return false
	}
	dir, err := openReal(filepath.Dir(path))
	if err != nil {
		return false
	}
	p := placeholder{dir: dir, name: filepath.Base(path)}
	for range 3 { // a run that is ending may remove it
		if p.create(text); p.lock() {
			h.held, h.paths = append(h.held, p), append(h.paths, path)
			return true
		}
	}
	_ = dir.Close()
	return false
}

// folder holds the first folder on the way to a real path that is missing. Git ignores it, and so does "git clean".
func (h *placeholders) folder(path string) {
	for missing(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	switch above := filepath.Dir(path); {
	case isEmptyPlaceholder(path):
	case isEmptyPlaceholder(above):
		path = above
	case !missing(path) || !h.writable(path) || mkdirReal(path) != nil:
		return
	}
	if h.file(filepath.Join(path, ignoreFile), ignoreAll) {
		h.paths = append(h.paths, path)
	}
}

func mkdirReal(path string) error {
	parent, err := openReal(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.MkdirAll(filepath.Base(path), 0o777)
}

func isEmptyPlaceholder(dir string) bool {
	text, _ := readSmall(filepath.Join(dir, ignoreFile))
	return string(text) == ignoreAll
}

// settings holds empty settings files in a folder, if they can be kept out of git without editing a file of the user's.
func (h *placeholders) settings(dir string, names []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return occupied(filepath.Join(dir, name))
	})
	if len(names) == 0 || !h.file(filepath.Join(dir, ignoreFile), ignoreHeader+"/"+ignoreFile+"\n/"+strings.Join(names, "\n/")+"\n") {
		return
	}
	for _, name := range names {
		text := ""
		if filepath.Ext(name) == ".json" {
			text = "{}\n"
		}
		h.file(filepath.Join(dir, name), text)
	}
}

// create lets no one see the file half made: git fails on an empty commondir. Lock finds out whether it worked.
func (p *placeholder) create(text string) {
	temporary := ".cain-" + rand.Text()
	defer p.dir.Remove(temporary) //nolint:errcheck // it may not have been made
	if p.dir.WriteFile(temporary, []byte(text), 0o666) == nil && p.dir.Chtimes(temporary, workspace.PlaceholderTime(), workspace.PlaceholderTime()) == nil {
		_ = p.dir.Link(temporary, p.name)
	}
}

func (p *placeholder) lock() bool {
	var err error
	if p.file, err = p.dir.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return false
	}
	if flock(p.file, syscall.LOCK_SH) == nil && p.inPlace() {
		return true
	}
	_ = p.file.Close()
	return false
}

// inPlace reports whether the path still has the file, and nobody has written to it.
func (p *placeholder) inPlace() bool {
	opened, err := p.file.Stat()
	named, missing := p.dir.Lstat(p.name)
	return err == nil && missing == nil && os.SameFile(opened, named) && workspace.IsPlaceholder(filepath.Join(p.dir.Name(), p.name), named)
}

func (h *placeholders) release() {
	for _, p := range slices.Backward(h.held) {
		// Without the first step, two runs that end together could each see the other's lock.
		_ = syscall.Flock(int(p.file.Fd()), syscall.LOCK_UN)
		if syscall.Flock(int(p.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && p.inPlace() {
			text, _ := readOpen(p.file)
			if p.dir.Remove(p.name) == nil && string(text) == ignoreAll {
				_ = syscall.Rmdir(p.dir.Name()) // it stays if the user has put something in it
			}
		}
		_, _ = p.file.Close(), p.dir.Close()
	}
	h.held = nil
}

// openReal opens a folder, unless a link leads to it.
func openReal(path string) (*os.Root, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	opened, _ := root.Stat(".")
	real, _ := filepath.EvalSymlinks(path)
	if named, _ := os.Lstat(path); real != path || !os.SameFile(opened, named) {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}, root.Close())
	}
	return root, nil
}

func occupied(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !workspace.IsPlaceholder(path, info)
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// flock waits a little for another run, and not for a command that holds the lock for good.
func flock(file *os.File, kind int) (err error) {
	for range 100 {
		if err = syscall.Flock(int(file.Fd()), kind|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
