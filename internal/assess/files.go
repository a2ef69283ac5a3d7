package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

// copyTo records a copy, move or link of sources to dest, which may be a file or a directory.
func (c *command) copyTo(dest string, sources []string) {
	dirs, recursive := c.state.dirs, c.is(table.Recursive)
	if c.does.Effects&table.Network != 0 && isRemote(dest) {
		c.recorder.contact(dirs, dest)
		c.irreversible = true
		return
	}
	access := forecast.AccessWrite
	if c.does.File == table.Del {
		access = forecast.AccessDelete // it removes what the sources lack
	}
	if len(sources) == 0 {
		// "ln -s TARGET" links in the working directory.
		dest, sources = ".", []string{dest}
	}
	// "cp -r a b/" makes b a copy of a, if there is no b yet.
	if len(sources) == 1 && (recursive || !strings.HasSuffix(dest, "/")) && !c.isDirectory(dest) {
		if c.recorder.touch(dirs, dest, access, recursive); recursive || isDevice(dest) {
			return
		}
	}
	for _, source := range sources {
		name := path.Base(source)
		if isRemote(source) {
			name = path.Base(source[strings.IndexByte(source, ':')+1:])
		}
		switch {
		case name == "." || name == ".." || strings.HasSuffix(source, "/") || strings.ContainsAny(source, below+anyWords) || strings.ContainsAny(name, unresolvable):
			c.recorder.touch(dirs, dest, access, true)
		default:
			c.recorder.touch(dirs, dest+"/"+name, access, recursive)
		}
	}
}

// isDirectory reports whether name is sure to be a directory already.
func (c *command) isDirectory(name string) bool {
	if base := path.Base(name); base == "." || base == ".." {
		return true
	}
	return !slices.ContainsFunc(c.state.dirs, func(dir string) bool {
		full := join(dir, name)
		return full == computed || full != "/tmp" && !strings.HasPrefix(c.start+"/", full+"/")
	})
}

// repositories returns the directories that git rewrites. When run below the starting
// directory, git affects the whole repository and not just its working directory.
func (c *command) repositories() []string {
	var dirs []string
	for _, dir := range c.state.dirs {
		if strings.HasPrefix(dir, c.start+"/") {
			dir = c.start
		}
		dirs = union(dirs, []string{dir})
	}
	return dirs
}

// recordCompressed records a file that a compressor replaces by one with an extension
// added or removed.
func (c *command) recordCompressed(name string) {
	if name == "-" {
		return
	}
	c.argument(c.fileRole(), name)
	if c.is(table.Recursive) || strings.Contains(name, below) {
		root, _, _ := strings.Cut(name, below)
		c.recorder.touch(c.state.dirs, root, forecast.AccessWrite, true)
	}
	if stem := strings.TrimSuffix(name, path.Ext(name)); stem != "" && !strings.HasSuffix(stem, "/") {
		name = stem
	}
	c.recorder.touch(c.state.dirs, strings.TrimSuffix(name, wildcard)+wildcard, forecast.AccessWrite, false)
}

// backups records the copies that an in-place edit leaves beside its files.
func (c *command) backups(suffix string) {
	if suffix == "" {
		return
	}
	if strings.ContainsAny(suffix, "/*"+wildcard) {
		suffix = computed // GNU sed and perl put the backup wherever this pattern says
	}
	for i, operand := range c.operands {
		if c.does.Args.Role(i, len(c.operands)) == table.File && !strings.HasSuffix(operand, below) {
			c.recorder.touch(c.state.dirs, operand+suffix, forecast.AccessWrite, false)
		}
	}
}

// pathspecRoot returns a path that contains everything that a git pathspec matches. Its
// wildcards cross directories, and a leading colon can lead anywhere in the repository.
func pathspecRoot(spec string) string {
	if strings.HasPrefix(spec, ":") {
		return computed
	}
	if i := strings.IndexAny(spec, "*?["); i >= 0 && !strings.ContainsAny(spec, unresolvable) {
		return path.Dir(spec[:i] + "x")
	}
	return spec
}

// mount records the part of this machine that a container may change.
func (c *command) mount(spec string) {
	source, rest, _ := strings.Cut(spec, ":")
	readOnly := strings.HasSuffix(rest, ":ro")
	if strings.Contains(source, "=") {
		readOnly = strings.Contains(spec, ",readonly") && !strings.Contains(spec, ",readonly=")
		for field := range strings.SplitSeq(spec, ",") {
			if key, value, _ := strings.Cut(field, "="); key == "source" || key == "src" {
				source = value
			}
		}
	}
	switch {
	case literal(source) && !strings.HasPrefix(source, "/") && !strings.HasPrefix(source, "."): // a named volume
	case readOnly:
		c.recorder.touch(c.state.dirs, source, forecast.AccessRead, false)
	default:
		c.recorder.touch(c.state.dirs, source, forecast.AccessWrite, true)
	}
}
