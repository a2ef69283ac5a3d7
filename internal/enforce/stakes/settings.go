package stakes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/util/realpath"
)

// settingsNames are the files that install a hook or can switch it off, below a project or a home folder.
var settingsNames = []string{
	".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml", ".gemini/settings.json",
}

// findSettings returns the real paths of the settings files that apply here, which links may give any name.
func (p Place) findSettings() (files []string) {
	for _, dir := range slices.Compact([]string{p.Dir, p.Paths.Root, p.Paths.Home}) {
		for _, name := range settingsNames {
			path := filepath.Join(dir, name)
			if _, err := os.Lstat(path); dir == "" || err != nil {
				continue
			}
			if real, err := realpath.Resolve(path); err == nil {
				files = append(files, real)
			}
		}
	}
	return files
}

// notePath records that a file would be created, changed or removed.
func (m *measurement) notePath(path string) {
	m.loss.Settings = m.loss.Settings || isSettingsName(path) || slices.Contains(m.settingsFiles, path)
}

func isSettingsName(path string) bool {
	dir, name := strings.ToLower(filepath.Base(filepath.Dir(path))), strings.ToLower(filepath.Base(path))
	return dir == ".claude" && strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json") ||
		dir != "" && dir[0] == '.' && slices.Contains(settingsNames, dir+"/"+name)
}

// noteFolder records that a folder, or a link to one, would go or be replaced as a whole.
func (m *measurement) noteFolder(dir string) {
	for _, name := range settingsNames {
		if _, err := os.Lstat(filepath.Join(filepath.Dir(dir), name)); err == nil && strings.EqualFold(filepath.Dir(name), filepath.Base(dir)) {
			m.loss.Settings = true
		}
	}
	m.loss.Settings = m.loss.Settings || slices.ContainsFunc(m.settingsFiles, func(file string) bool { return realpath.Within(file, dir) })
}
