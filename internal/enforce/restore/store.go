package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/watch"
)

// A store is a folder that only its owner can enter:
//
//	contents/XX/DIGEST   each saved content, once
//	running/ACTION       actions that have begun and not finished
//	actions/TIME-WORKSPACE-ACTION   what each action changed
//	workspaces/WORKSPACE/   its state, its points/ and its git/ objects
//	tmp/                 files that are being written
//
// Every file appears by a rename, after all that it refers to.
type store string

func (s store) path(name ...string) string { return filepath.Join(string(s), filepath.Join(name...)) }

func (s store) contentPath(sum string) string {
	name := hex.EncodeToString([]byte(sum))
	return s.path("contents", name[:2], name[2:])
}

func (s store) createTemp() (*os.File, error) { return os.CreateTemp(s.path("tmp"), "") }

// publish closes a file from createTemp, and gives it its name.
func publish(temp *os.File, path string) error {
	if err := errors.Join(temp.Close(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	crashPoint()
	return os.Rename(temp.Name(), path)
}

func discard(temp *os.File) {
	if temp.Close() == nil {
		_ = os.Remove(temp.Name())
	}
}

// crashPoint marks the places between two writes. Tests replace it, to kill the process there.
var crashPoint = func() {}

func (s store) write(path string, from io.Reader) error {
	temp, err := s.createTemp()
	if err != nil {
		return err
	}
	defer discard(temp)
	if _, err := io.Copy(temp, from); err != nil {
		return err
	}
	return publish(temp, path)
}

// put stores a content, and returns its SHA-256 and its size.
func (s store) put(from io.Reader) (sum string, size int64, err error) {
	temp, err := s.createTemp()
	if err != nil {
		return "", 0, err
	}
	defer discard(temp)
	hash := sha256.New()
	if size, err = copyBytes(io.MultiWriter(temp, hash), from); err != nil {
		return "", 0, err
	}
	sum = string(hash.Sum(nil))
	return sum, size, publish(temp, s.contentPath(sum))
}

// has reports whether a content is stored, and if so keeps it from expiring.
func (s store) has(sum string, size int64) bool {
	path, now := s.contentPath(sum), time.Now()
	info, err := os.Stat(path)
	return err == nil && info.Size() == size && os.Chtimes(path, now, now) == nil
}

// writeValue uses gob, because a path need not be valid text.
func (s store) writeValue(path string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return s.write(path, &data)
}

func readValue(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// lock keeps other processes out of the workspace's part of the store, and keeps
// anything in the store from being removed.
func (w *Workspace) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(w.store.path("tmp"), 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(string(w.store), 0o700); err != nil {
		return nil, err
	}
	all, err := lockFile(ctx, w.store.path("lock"), unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	var own *os.File
	if err = os.MkdirAll(w.folder(), 0o700); err == nil {
		own, err = lockFile(ctx, w.folder("lock"), unix.LOCK_EX)
	}
	if err != nil {
		all.Close()
		return nil, err
	}
	return func() { own.Close(); all.Close() }, nil
}

// lockFile tries at least once, and then until ctx ends.
func lockFile(ctx context.Context, path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		if err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB); err == nil {
			return file, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
			watch.Sleep(ctx, 2*time.Millisecond)
			err = ctx.Err()
		}
		if err != nil {
			file.Close()
			return nil, err
		}
	}
}

// names lists a folder, in order. One that is missing is empty.
func names(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.Name()
	}
	return list, err
}
