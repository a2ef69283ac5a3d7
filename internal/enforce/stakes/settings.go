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
	".cursor/hooks.json", ".github/hooks/cain.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json",
	".copilot/hooks/cain.json", ".copilot/settings.json", ".copilot/config.json",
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
	path = realpath.Fold(path)
	dir, name := filepath.Split(path)
	// Copilot CLI loads every file of its hooks folders, and any hook can rewrite a call after CAIN has judged it.
	anyJSON := strings.HasSuffix(dir, "/.github/hooks/") || strings.HasSuffix(dir, "/.copilot/hooks/") ||
		strings.HasSuffix(dir, "/.claude/") && strings.HasPrefix(name, "settings")
	return anyJSON && strings.HasSuffix(name, ".json") ||
		slices.ContainsFunc(settingsNames, func(known string) bool { return strings.HasSuffix(path, "/"+known) })
}

// noteFolder records that a folder, or a link to one, would go or be replaced as a whole.
func (m *measurement) noteFolder(dir string) {
	folded := realpath.Fold(dir)
	for _, name := range settingsNames {
		for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
			if strings.HasSuffix(folded, "/"+folder) {
				_, err := os.Lstat(dir + name[len(folder):])
				m.loss.Settings = m.loss.Settings || err == nil
			}
		}
	}
	m.loss.Settings = m.loss.Settings || slices.ContainsFunc(m.settingsFiles, func(file string) bool { return realpath.Within(file, dir) })
}
