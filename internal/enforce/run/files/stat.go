package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

const maxSettingsBytes = 4 << 20

type fileID struct{ device, inode uint64 }

func stat(info fs.FileInfo) *syscall.Stat_t {
	s, _ := info.Sys().(*syscall.Stat_t) // on every Unix
	return s
}

//nolint:unconvert,gosec // the fields' types differ between systems
func idOf(info fs.FileInfo) fileID { return fileID{uint64(stat(info).Dev), stat(info).Ino} }

func links(info fs.FileInfo) int { return int(stat(info).Nlink) } //nolint:gosec // a small count

func ownedByUser(info fs.FileInfo) bool { return int(stat(info).Uid) == os.Getuid() }

// readSmall reads a file that a command may have replaced by a pipe, a device or something huge.
func readSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errNotSmall
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readOpen(file)
}

var errNotSmall = errors.New("it is not a plain file of at most 4 MiB")

func readOpen(file *os.File) ([]byte, error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsBytes {
		return nil, errNotSmall
	}
	return io.ReadAll(io.LimitReader(file, maxSettingsBytes))
}
