package workspace

import (
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/lazy"
)

// An isolated run puts a placeholder where a protected file is missing. Those of another run may come
// and go at any time. A command can forge one, so they are too small to hold a setting, and cannot be run.
var placeholderPath = lazy.Regexp(`/\.gitignore$|/\.git/|/\.(claude|codex|gemini|github/copilot)/[^/]+$`)

// PlaceholderTime is the modification time that marks a placeholder, until something writes to it.
func PlaceholderTime() time.Time { return time.Unix(1_000_000_002, 0) }

// IsPlaceholder reports whether the file at path, which info describes, is one.
func IsPlaceholder(path string, info fs.FileInfo) bool {
	e := entry{mode: unix.S_IFREG | uint32(info.Mode().Perm()), size: info.Size(), mtime: info.ModTime().UnixNano()}
	return info.Mode().IsRegular() && e.isPlaceholder(path)
}

func (e *entry) isPlaceholder(path string) bool {
	if e.mtime != PlaceholderTime().UnixNano() || e.kind() != unix.S_IFREG || e.mode&0o111 != 0 || !placeholderPath().MatchString(path) {
		return false
	}
	return e.size <= int64(len("{}\n")) || e.size <= 256 && strings.HasSuffix(path, "/.gitignore")
}
