package confine

import (
	"slices"

	"github.com/cain42/cain/internal/util/realpath"
)

// systemFolders are readable under every policy.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/opt", "/proc", "/sys",
	"/nix/store", "/snap", "/etc/resolv.conf"} // the last is often a link into /run

// Reaches reports whether a command under p can read a real path, or change it if write is set.
func (p *Policy) Reaches(name string, write bool) bool {
	inside := func(dir string) bool { return realpath.Within(name, dir) }
	return p.allows(name, write) || !p.hides(name) && slices.ContainsFunc(p.Folders, inside) ||
		!write && (inside("/dev") || name == p.Program || slices.ContainsFunc(systemFolders, inside))
}
