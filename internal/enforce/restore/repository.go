package restore

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/lazy"
)

// A Repository says where git keeps a working tree's files.
type Repository struct {
	gitdir.Layout
	SHA256 bool
	// Reftable says that the refs are in a format that this package does not save.
	Reftable bool
}

var (
	sha256Setting   = lazy.Regexp(`(?im)^\s*objectformat\s*=\s*sha256`)
	reftableSetting = lazy.Regexp(`(?im)^\s*refstorage\s*=\s*reftable`)
)

// repositoryAt returns nil unless root is the top of a working tree.
func repositoryAt(root string) *Repository {
	layout := gitdir.At(root)
	if layout == nil {
		return nil
	}
	r := &Repository{Layout: *layout}
	config, _ := readRegular(filepath.Join(r.CommonDir, "config"))
	// Both settings are in this section. Most repositories lack it, and then no hook call compiles the expressions.
	if bytes.Contains(bytes.ToLower(config), []byte("[extensions")) {
		r.SHA256, r.Reftable = sha256Setting().Match(config), reftableSetting().Match(config)
	}
	return r
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// readFlags open a file without following a link to it, or waiting for a pipe's writer.
const readFlags = os.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

// openFile opens a real path for reading, as openReal does.
func openFile(path string) (*os.File, error) {
	fd, err := openReal(path, readFlags)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openFolder(path string) (fd int, err error) {
	return openReal(path, unix.O_RDONLY|unix.O_DIRECTORY)
}

// readLink is os.Readlink in a folder that is opened as openReal does.
func readLink(path string) (string, error) {
	dir, err := openFolder(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer unix.Close(dir)
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, filepath.Base(path), target[:])
	return string(target[:max(n, 0)]), err
}

func readRegular(path string) ([]byte, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > 1<<30 {
		return nil, fmt.Errorf("%q is not a regular file of at most 1 GiB", path)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// ownPrefix is where GitDir is within CommonDir.
func (r *Repository) ownPrefix() string {
	if r.GitDir == r.CommonDir {
		return ""
	}
	return "worktrees/" + filepath.Base(r.GitDir) + "/"
}

func (r *Repository) newHash() hash.Hash {
	if r.SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// blobHash gives git's name for the size bytes that are written to it.
func (r *Repository) blobHash(size int64) hash.Hash {
	h := r.newHash()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

// Git runs a plumbing command with hooks, fsmonitor and fetching turned off, and returns
// its output. Filters are not turned off, so the command must not read working files.
func (r *Repository) Git(ctx context.Context, input string, args ...string) ([]byte, error) {
	cmd := r.command(ctx, r.GitDir, append([]string{"--work-tree", r.Root}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.Root, strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("git %s: %w: %q", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

func (r *Repository) command(ctx context.Context, gitDir string, args ...string) *exec.Cmd {
	cmd := gitdir.Command(ctx, r.Root, append([]string{"--no-pager", "--no-replace-objects", "--git-dir", gitDir,
		"-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_")
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// ignored returns those of the paths that match an ignore rule.
func (r *Repository) ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	set := map[string]bool{}
	if len(paths) == 0 {
		return set, nil
	}
	var input strings.Builder
	for _, p := range paths {
		// With its slash, a folder would match a rule for all that is in it, despite any exceptions.
		input.WriteString("./" + strings.TrimSuffix(p, "/") + "\x00")
	}
	out, err := r.Git(ctx, input.String(), "check-ignore", "--no-index", "--stdin", "-z")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 || errors.Is(err, exec.ErrNotFound) {
		return set, nil
	}
	for p := range strings.SplitSeq(string(out), "\x00") {
		p = strings.TrimPrefix(p, "./")
		set[p], set[p+"/"] = true, true
	}
	return set, err
}
