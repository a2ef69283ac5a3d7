package missioncmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/util/realpath"
)

// UpdateFile adds lines that were installed to the mission's file, so that applying the file keeps
// them. With no path it looks for the file. If it cannot update one, it says what to add.
func UpdateFile(a *app.App, path string, m *contract.Mission, lines []missionfile.Line) {
	paths := []string{path}
	if path == "" {
		paths = candidateFiles(m)
	}
	path, err := closestFile(paths, m)
	if err == nil {
		err = addLines(path, m.Tenant, lines)
	}
	if err == nil {
		a.Printf("Updated %s.\n", path)
		return
	}
	a.Printf("%s\nAdd this to it, or the next 'cainctl mission apply' will drop it:\n", app.Yellow.Of(fmt.Sprintf("The mission's file was not updated: %v.", err)))
	for _, line := range lines {
		a.Printf("  %s\n", line)
	}
}

// candidateFiles lists the files of the folders that are recorded for the mission, those of the working
// directory, and the mission.yaml above it and at the top of each folder in the scope.
func candidateFiles(m *contract.Mission) (paths []string) {
	recorded, _ := folders.All() // the other places remain
	for _, f := range recorded {
		if f.Mission == m.MissionID && f.Tenant == m.Tenant {
			paths = append(paths, filepath.Join(f.Dir, defaultFile))
		}
	}
	if here, err := realpath.Resolve("."); err == nil {
		for dir := here; dir != "/"; dir = filepath.Dir(dir) {
			paths = append(paths, filepath.Join(dir, defaultFile))
		}
		entries, _ := os.ReadDir(here)
		for _, entry := range entries {
			if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
				paths = append(paths, filepath.Join(here, entry.Name()))
			}
		}
	}
	for _, pattern := range m.ResourceScope {
		if tree, isFile := strings.CutPrefix(strings.TrimPrefix(pattern, "read:"), "file:"); isFile {
			paths = append(paths, filepath.Join(strings.TrimSuffix(tree, "**"), defaultFile))
		}
	}
	return paths
}

// closestFile picks, of the files that describe the mission, the first that has the most of its scope. A copy
// in another worktree has less, since its relative paths lead elsewhere.
func closestFile(paths []string, m *contract.Mission) (closest string, err error) {
	most := -1
	err = errors.New("none was found; --file names it")
	for _, path := range paths {
		if info, statErr := os.Stat(path); statErr != nil || !info.Mode().IsRegular() {
			continue
		}
		f, loadErr := missionfile.Load(path, m.Tenant)
		if loadErr != nil {
			if text, _ := os.ReadFile(path); path == paths[0] && strings.Contains(string(text), m.MissionID) {
				return "", fmt.Errorf("%s has errors, which 'cainctl mission check' shows", path)
			}
			continue
		}
		written := f.Mission(0, nil)
		shared := slices.DeleteFunc(slices.Clone(written.ResourceScope), func(p string) bool { return !slices.Contains(m.ResourceScope, p) })
		if written.MissionID == m.MissionID && written.Tenant == m.Tenant && len(shared) > most {
			closest, most, err = path, len(shared), nil
		}
	}
	return closest, err
}

// addLines also tells quickstart that a file which was in force still is.
func addLines(path, tenant string, lines []missionfile.Line) error {
	dir, _ := realpath.Resolve(filepath.Dir(path)) // the file has just been read
	before := folders.Digest(dir)
	if err := missionfile.Add(path, tenant, lines...); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if f, err := folders.Get(dir); err == nil && f.Signed == before && before != folders.Digest(dir) {
		_ = folders.Update(dir, func(f *folders.Folder) { f.Signed = folders.Digest(dir) }) // without it, quickstart asks once more
	}
	return nil
}
