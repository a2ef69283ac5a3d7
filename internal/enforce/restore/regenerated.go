package restore

import (
	"context"
	"path"
	"path/filepath"
	"slices"
)

var (
	javascript = []string{"package.json"}
	python     = []string{"pyproject.toml", "setup.py", "setup.cfg"}
	gradle     = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
)

// regeneratedNames lists the folders that tools fill. A name that a person might also
// choose counts only beside one of the files that it maps to.
var regeneratedNames = map[string][]string{
	"node_modules": nil, "bower_components": nil, ".pnpm-store": nil, ".next": nil, ".nuxt": nil, ".svelte-kit": nil,
	".angular": nil, ".turbo": nil, ".parcel-cache": nil, ".nyc_output": nil, ".docusaurus": nil,
	"__pycache__": nil, ".pytest_cache": nil, ".mypy_cache": nil, ".ruff_cache": nil, ".tox": nil, ".nox": nil, ".venv": nil,
	".gradle": nil, ".dart_tool": nil, ".zig-cache": nil, ".stack-work": nil, "dist-newstyle": nil, ".ccache": nil,
	"dist":     slices.Concat(javascript, python),
	"build":    slices.Concat(javascript, python, gradle, []string{"CMakeLists.txt", "meson.build", "pubspec.yaml"}),
	"target":   {"Cargo.toml", "pom.xml", "build.sbt"},
	"vendor":   {"go.mod", "composer.json", "Gemfile"},
	"venv":     append([]string{"requirements.txt"}, python...),
	"coverage": javascript,
	".cache":   javascript,
	"htmlcov":  python,
	"_build":   {"mix.exs", "dune-project", "rebar.config", "conf.py"},
	"deps":     {"mix.exs"},
	".build":   {"Package.swift"},
	"Pods":     {"Podfile"},
	"zig-out":  {"build.zig"},
}

// MayBeRegenerated reports whether a scan could mark a folder of that name as regenerated.
func MayBeRegenerated(name string) bool {
	_, known := regeneratedNames[name]
	return known
}

func looksRegenerated(f *File, siblings []File) bool {
	markers, known := regeneratedNames[path.Base(f.Path)]
	return known && (markers == nil || slices.ContainsFunc(siblings, func(s File) bool {
		return slices.Contains(markers, path.Base(s.Path))
	}))
}

// markRegenerated marks those of the folders that their own repository ignores and tracks
// nothing in, and returns the others.
func (w *Workspace) markRegenerated(ctx context.Context, folders []*folder, own *index) (others []*folder) {
	groups := map[string][]*folder{}
	for _, dir := range folders {
		top := path.Clean(dir.self.Path)
		for top != "." && !exists(filepath.Join(w.Root, top, ".git")) {
			top = path.Dir(top)
		}
		if top += "/"; top == "./" {
			top = ""
		}
		groups[top] = append(groups[top], dir)
	}
	for top, group := range groups {
		r, x := w.Repository, own
		var err error
		if top != "" {
			if r = repositoryAt(filepath.Join(w.Root, top)); r != nil {
				x, err = r.readIndex(ctx)
			}
		}
		var paths []string
		for _, dir := range group {
			if rel := dir.self.Path[len(top):]; r != nil && err == nil && rel != "" && !x.hasBelow(rel) {
				paths = append(paths, rel)
			}
		}
		ignored, err := r.ignored(ctx, paths)
		for _, dir := range group {
			if err == nil && ignored[dir.self.Path[len(top):]] {
				dir.self.Regenerated, dir.self.Ignored = true, true
			} else {
				others = append(others, dir)
			}
		}
	}
	return others
}
