package restore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cain42/cain/internal/util/lazy"
)

// objectFile matches a loose object or a part of a pack, by its path in an objects folder.
var objectFile = lazy.Regexp(`^([0-9a-f]{2}/[0-9a-f]+|pack/[a-z]+-[0-9a-f]+\.(pack|idx|promisor))$`)

// holdObjects gives each of the repository's object files a second name in the store, so that
// "git gc" cannot take away what a point refers to. Across file systems it copies them.
func (v *saver) holdObjects(ctx context.Context, st *state) (all, changed bool) {
	objects := filepath.Join(v.Repository.CommonDir, "objects")
	if st.Held == nil || st.Objects != objects {
		st.Held, st.Objects, changed = map[string]stamp{}, objects, true
	}
	folders, err := names(objects)
	all = err == nil
	// Packs come last, so that an object which git is packing is seen in one place or the other.
	for _, name := range slices.DeleteFunc(folders, func(name string) bool { return len(name) != 2 && name != "pack" }) {
		now := stampAt(objects + "/" + name)
		if st.Held[name] == now {
			continue
		}
		// An object that is back is needed again from now on.
		for file := range st.Dropped {
			if strings.HasPrefix(file, name+"/") && exists(objects+"/"+file) {
				delete(st.Dropped, file)
				changed = true
			}
		}
		if !v.holdFolder(ctx, objects, name) {
			all = false
		} else if !now.recentAt(v.started) {
			st.Held[name], changed = now, true
		}
	}
	return all, changed
}

func (v *saver) holdFolder(ctx context.Context, objects, folder string) bool {
	held := v.folder("git", "objects")
	dir, err := openFolder(filepath.Join(objects, folder))
	if err != nil {
		return unlessMissing(err) == nil
	}
	defer unix.Close(dir)
	files, err := names(filepath.Join(objects, folder))
	all := errors.Join(err, os.MkdirAll(filepath.Join(held, folder), 0o700)) == nil
	for _, name := range files {
		if ctx.Err() != nil {
			return false
		}
		name = folder + "/" + name
		from, to := objects+"/"+name, held+"/"+name
		if !objectFile().MatchString(name) || strings.HasSuffix(name, ".idx") && !exists(strings.TrimSuffix(from, "idx")+"pack") {
			continue
		}
		if err := unlessMissing(unix.Linkat(dir, filepath.Base(name), unix.AT_FDCWD, to, 0)); err != nil && !exists(to) && !v.copyObject(from, to) {
			all = false
		} else if err == nil && !isRegular(to) && os.Remove(to) == nil { // a link could lead to any file
			all = false
		}
	}
	return all
}

func (v *saver) copyObject(from, to string) bool {
	file, err := openFile(from)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() <= v.Limits.Point/2 && v.reserve(info.Size()) && v.store.writeSynced(to, file) == nil
}

// heldObjects lists the object files in a workspace's part of the store.
func heldObjects(workspaceFolder string) (files []string) {
	held := filepath.Join(workspaceFolder, "git", "objects")
	folders, _ := names(held)
	for _, folder := range folders {
		list, _ := names(filepath.Join(held, folder))
		for _, name := range list {
			files = append(files, folder+"/"+name)
		}
	}
	return files
}
