// Package realpath gives a file its one canonical name, so that a second
// spelling or a symbolic link cannot bypass a mission's scope.
package realpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is Linux's limit on the links in one path.
const maxLinks = 40

// Resolve returns the absolute path that the system would reach by path, which
// need not exist: links are followed as far as the path does exist.
//
// filepath.EvalSymlinks on an existing ancestor would not do. A write through a
// dangling link creates the link's target, and "link/.." is the target's parent.
// Where the file system ignores case, each name that exists gets the spelling that is stored.
func Resolve(path string) (string, error) { return system.resolve(path) }

// ResolveShown is Resolve for a process that lacks some files. It takes a path for which shown is false as absent.
func ResolveShown(path string, shown func(path string) bool) (string, error) {
	d := &disk{lstat: system.lstat, readDir: system.readDir, readlink: func(path string) (string, error) {
		if !shown(path) {
			return "", fs.ErrNotExist
		}
		return system.readlink(path)
	}}
	return d.resolve(path)
}

func (d *disk) resolve(path string) (string, error) {
	rest := path
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		rest = dir + "/" + path
	}
	resolved, links := "/", 0
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := d.readlink(next)
		switch {
		case err == nil:
			if links++; links > maxLinks {
				return "", fmt.Errorf("resolve %q: %w", path, syscall.ELOOP)
			}
			if filepath.IsAbs(target) {
				resolved = "/"
			}
			rest = target + "/" + rest
		case errors.Is(err, syscall.EINVAL) && name != "" && name != "." && name != "..":
			resolved = filepath.Join(resolved, d.storedName(resolved, name))
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			resolved = next // not a link
		default:
			return "", err
		}
	}
	return resolved, nil
}

// Within reports whether name is dir or lies below it. It compares the text, and resolves nothing.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Resource names a resolved path as a resource.
func Resource(resolved string) string { return "file:" + resolved }

// ResolveParent follows every link in a path but one at its end, which rm and mv take as a file.
func ResolveParent(name string) (string, error) { return system.resolveParent(name) }

func (d *disk) resolveParent(name string) (string, error) {
	dir, base := filepath.Split(name)
	dir, err := d.resolve(dir)
	if _, statErr := d.lstat(dir + "/" + base); err == nil && statErr == nil {
		base = d.storedName(dir, base)
	}
	return filepath.Join(dir, base), err
}
