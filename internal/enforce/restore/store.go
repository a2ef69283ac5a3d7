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
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/durable"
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
// Every file appears by a rename, after all that it refers to. Contents are synced before a point
// names them, and a point before its action begins, so that a power cut cannot keep an action's
// deletions and lose their copies. A state or an unused point that it damages is noticed, and made again.
type store string

func (s store) path(name ...string) string { return filepath.Join(string(s), filepath.Join(name...)) }

func (s store) runningPath(actionID string) string { return s.path("running", nameFor(actionID)) }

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

// flush hands a file's data to the drive. On macOS, unlike File.Sync, it does not also wait for
// the drive's cache, which takes long and is done once, by the record that is written afterwards.
// It is a variable so that tests can see what a power cut would keep.
var flush = func(file *os.File) error { return unix.Fsync(int(file.Fd())) }

func flushPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return flush(file)
}

// flushAll returns an error for each path, which is that of ctx once it has ended. It flushes
// many files at once, so that the file system commits them together.
func flushAll(ctx context.Context, paths []string) []error {
	errs, slots := make([]error, len(paths)), make(chan struct{}, 32)
	var wg sync.WaitGroup
	for i, path := range paths {
		if errs[i] = ctx.Err(); errs[i] == nil {
			slots <- struct{}{}
			wg.Go(func() { errs[i] = flushPath(path); <-slots })
		}
	}
	wg.Wait()
	return errs
}

func (s store) write(path string, from io.Reader) error {
	return s.writeThen(path, from, func(*os.File) error { return nil })
}

func (s store) writeSynced(path string, from io.Reader) error { return s.writeThen(path, from, flush) }

func (s store) writeThen(path string, from io.Reader, beforeRename func(*os.File) error) error {
	temp, err := s.createTemp()
	if err != nil {
		return err
	}
	defer discard(temp)
	if _, err := io.Copy(temp, from); err != nil {
		return err
	}
	if err := beforeRename(temp); err != nil {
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

// encode uses gob, because a path need not be valid text.
func encode(value any) (io.Reader, error) {
	data := new(bytes.Buffer)
	return data, gob.NewEncoder(data).Encode(value)
}

func (w *Workspace) writeState(st state) error {
	data, err := encode(st)
	if err != nil {
		return err
	}
	return w.store.write(w.folder("state"), data)
}

// writeRecord makes a record durable, and with it all that was flushed before.
func (s store) writeRecord(path string, r *record) error {
	data, err := encode(r)
	if err == nil {
		err = s.writeSynced(path, data)
	}
	if err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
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
