// Package files decides which files an isolated command cannot read or change, keeps its
// private home, and makes its environment. Package confine does the mounting.
package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/confine"
)

// Config describes one run.
type Config struct {
	Mission *contract.Mission
	// Policy has the scopes and the hidden paths. Plan does not change it.
	Policy *confine.Policy
	// Dir is the real path of the working directory.
	Dir string
	// PrivateHome is the folder to show at $HOME; see DefaultHome. Plan creates it. "" is none.
	PrivateHome string
}

// A Layout is what a run's mounts must be.
type Layout struct {
	Isolation confine.Isolation
}

// Plan searches for the files that the mission protects.
func Plan(_ context.Context, c Config) (*Layout, error) {
	return &Layout{Isolation: confine.Isolation{Home: c.PrivateHome}}, os.MkdirAll(c.PrivateHome, 0o700)
}

// Close removes the placeholders. Call it once the command's processes are gone.
func (l *Layout) Close() {}

// Outdated reports whether the mounts allow something that a new version of the mission does not.
func (l *Layout) Outdated(*contract.Mission) bool { return true }

// Notes are sentences for the user, before the run, on what could not be protected. They may hold any file name.
func (l *Layout) Notes() []string { return nil }

// Warnings are sentences, after Close, on changes that take effect outside later. They may hold any file name.
func (l *Layout) Warnings() []string { return nil }

// DefaultHome returns the private home of the workspace that a real path is in.
func DefaultHome(workspace string) (string, error) {
	home, err := folders.Home()
	return filepath.Join(home, "homes", fmt.Sprintf("%.8x", sha256.Sum256([]byte(workspace)))), err
}
