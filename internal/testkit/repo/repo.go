// Package repo finds the repository's files from a test in any package.
package repo

import (
	"os"
	"path/filepath"
)

// root is found before any test can change the working directory.
var root = findRoot()

// Path returns the absolute path of a file or folder, given from the module's root.
func Path(elements ...string) string {
	return filepath.Join(append([]string{root}, elements...)...)
}

// findRoot returns "" outside the module, as in a test binary that a script runs as a program.
func findRoot() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}
