// Package previous builds the previous release from the repository's git history.
package previous

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/cain42/cain/internal/testkit/repo"
)

const (
	// Commit is the previous release.
	Commit = "adef4f7e7abbac2dc04ec72b814e487cf2f14289"
	// Rules is the newest rules version that it supports.
	Rules = 1
)

// Available says why the release cannot be built, as in a shallow clone or a source archive.
func Available(ctx context.Context) error {
	if _, err := run(exec.CommandContext(ctx, "git", "-C", repo.Path(), "cat-file", "-e", Commit+"^{tree}")); err != nil {
		return fmt.Errorf("the previous release, commit %.7s, is not in the git history; it takes git and a full clone ('git fetch --unshallow')", Commit)
	}
	return nil
}

// Extract writes the release's source into a folder, which it creates.
func Extract(ctx context.Context, dir string) error {
	if err := Available(ctx); err != nil {
		return err
	}
	archive, err := run(exec.CommandContext(ctx, "git", "-C", repo.Path(), "archive", Commit))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	tar := exec.CommandContext(ctx, "tar", "-x", "-f", "-", "-C", dir)
	tar.Stdin = bytes.NewReader(archive)
	_, err = run(tar)
	return err
}

// Build runs go build in a source folder. With -trimpath, Go's cache serves any copy of the source.
func Build(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-trimpath", "-buildvcs=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	_, err := run(cmd)
	return err
}

func run(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return output, nil
}
