package assess

import (
	"path"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

// copyTo records a copy, move or link of sources to dest, which may be a file or a directory.
func (c *command) copyTo(dest string, sources []string) {
	dirs, recursive := c.state.dirs, c.is(table.Recursive)
	if c.does.Effects&table.Network != 0 && isRemote(dest) {
		c.contact(dirs, dest)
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
	base := path.Base(dest)
	if len(sources) == 1 && !strings.HasSuffix(dest, "/") && base != "." && base != ".." {
		if c.touch(dirs, dest, access, recursive); recursive || isDevice(dest) {
			return
		}
	}
	for _, source := range sources {
		name := path.Base(source)
		if isRemote(source) {
			name = path.Base(source[strings.IndexByte(source, ':')+1:])
		}
		switch {
		case name == "." || name == ".." || strings.HasSuffix(source, "/") || strings.Contains(name, below):
			c.touch(dirs, dest, access, true)
		case strings.ContainsAny(name, unresolvable):
			c.touch(dirs, dest+"/"+wildcard, access, recursive)
		default:
			c.touch(dirs, dest+"/"+name, access, recursive)
		}
	}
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
		if c.does.Args.Role(i, len(c.operands)) == table.File && !strings.Contains(operand, below) {
			c.touch(c.state.dirs, operand+suffix, forecast.AccessWrite, false)
		}
	}
}

// pathspecRoot returns a path that holds all that a git pathspec matches. Its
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
		c.touch(c.state.dirs, source, forecast.AccessRead, false)
	default:
		c.touch(c.state.dirs, source, forecast.AccessWrite, true)
	}
}
