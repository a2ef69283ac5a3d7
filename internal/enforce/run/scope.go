package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/util/realpath"
)

func realHome() string {
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home) // without one it is empty
	return home
}

// wideScopeNotes warns of a scope that leaves little outside the sandbox, as ./** does in the home folder.
func wideScopeNotes(policy *confine.Policy) []string {
	for _, dir := range []string{"/", realHome()} {
		named := slices.Contains(slices.Concat(policy.Scopes...), realpath.Resource(strings.TrimSuffix(dir, "/"))+"/**")
		if dir != "" && named && policy.Reaches(dir, true) {
			return []string{"the mission lets the command change all of " + dir + ", so it can read the logins that are not prohibited, and leave code " +
				"that your shell runs outside the sandbox; keep the mission file in a project's folder"}
		}
	}
	return nil
}

// MissingToolchains returns the lines that resource_scope lacks for the folders on PATH whose programs cannot start.
func (s *Sandbox) MissingToolchains() []string { return s.toolchains }

func missingToolchains(policy *confine.Policy, path string) (lines []string) {
	home := realHome()
	self, _ := os.Executable() // it can start wherever it is
	for _, dir := range confine.Existing(slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })...) {
		if policy.Reaches(dir, false) || withinAny(dir, policy.Hidden...) || withinAny(home, dir) || dir == filepath.Dir(self) {
			continue
		}
		// A toolchain keeps its libraries beside its programs, but a home or ~/.local holds much else.
		parent := filepath.Dir(dir)
		isHome := withinAny(home, parent) || slices.Contains([]string{"/", "/root"}, parent) || filepath.Dir(parent) == "/home"
		if slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(dir)) && !isHome && filepath.Base(parent) != ".local" {
			dir = parent
		}
		lines = append(lines, "read:"+dir+"/**")
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
