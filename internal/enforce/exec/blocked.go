package exec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/util/lazy"
	"github.com/cain42/cain/internal/util/realpath"
)

const maxBlocked = 3

var pathInHome = lazy.Regexp(`(?:~|\$HOME|\$\{HOME\})(/[\w.@+/-]+)`)

// likelyBlocked returns the paths that a confined command may have failed on. The kernel does not say, so
// they are those that its line names, and its programs' usual folders, where the policy does not reach.
func likelyBlocked(c Command, paths forecast.Paths) (blocked []string) {
	add := func(name string, write bool) {
		real, err := realpath.Resolve(name)
		if err == nil && !c.policy.Reaches(real, write) && !slices.Contains(blocked, real) && len(blocked) < maxBlocked {
			blocked = append(blocked, real)
		}
	}
	request := assess.Request{Class: contract.ClassExec, Resource: realpath.Resource(c.Dir), Input: &c.line, Paths: paths}
	for _, p := range assess.PathsOf(request) {
		if p.Access == forecast.AccessRead && !missing(p.Glob) {
			add(p.Glob, false)
		}
	}
	a := assess.Assess(request)
	if a.Has(contract.EffectRead) || paths.Home == "" {
		return blocked
	}
	for _, match := range pathInHome().FindAllStringSubmatch(strings.ReplaceAll(c.line, paths.Home+"/", "~/"), -1) {
		add(paths.Home+match[1], missing(paths.Home+match[1]))
	}
	for _, program := range a.Programs {
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			if name = strings.ToLower(name); strings.HasPrefix(name, program+"_") && strings.Contains(name, "cache") && filepath.IsAbs(value) {
				add(value, true)
			}
		}
		own := []string{"." + program + "rc", "." + program, ".config/" + program, ".local/share/" + program}
		for _, name := range own {
			if name = filepath.Join(paths.Home, name); confine.Existing(name) != nil {
				add(name, false)
			}
		}
	}
	return blocked
}
