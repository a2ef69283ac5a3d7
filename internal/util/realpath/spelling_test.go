package realpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// insensitiveDisk looks each name up as macOS does, on any file system.
func insensitiveDisk() *disk {
	find := func(path string) (found string) {
		for name := range strings.SplitSeq(strings.TrimLeft(path, "/"), "/") {
			entries, _ := os.ReadDir(found + "/")
			for _, entry := range entries {
				if Fold(entry.Name()) == Fold(name) {
					name = entry.Name()
				}
			}
			found += "/" + name
		}
		return found
	}
	return &disk{
		readlink: func(path string) (string, error) { return os.Readlink(find(path)) },
		lstat:    func(path string) (fs.FileInfo, error) { return os.Lstat(find(path)) },
		readDir:  func(path string) ([]fs.DirEntry, error) { return os.ReadDir(find(path)) },
	}
}

func scratch(t *testing.T, folders ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, folder := range folders {
		if err == nil {
			err = os.MkdirAll(root+folder, 0o700)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestEverySpellingResolvesToTheStoredOne(t *testing.T) {
	root := scratch(t, "/Repo/.claude", "/.ssh", "/Cafe\u0301", "/\u00e9", "/ß")
	old := time.Now().Add(-time.Hour)
	if os.Symlink("../.SSH", root+"/Repo/keys") != nil || os.Chtimes(root, old, old) != nil {
		t.Fatal("no link")
	}
	d := insensitiveDisk()
	resolves := func(written, want string) {
		t.Helper()
		if got, err := d.resolve(root + written); got != root+want {
			t.Errorf("%q: %q, %v; want %q", written, got, err, want)
		}
	}
	resolves("/repo/.Claude/Settings.local.json", "/Repo/.claude/Settings.local.json")
	resolves("/REPO/KEYS/id", "/.ssh/id")
	resolves("/.ſſh/id", "/.ssh/id")
	resolves("/CAF\u00c9/New/x", "/Cafe\u0301/New/x")
	resolves("/e\u0301", "/\u00e9")
	resolves("/SS", "/ß")
	if got, err := d.resolveParent(root + "/repo/KEYS"); got != root+"/Repo/keys" {
		t.Errorf("the link itself is %q, %v", got, err)
	}
	if err := os.Rename(root+"/Repo", root+"/REPO"); err != nil {
		t.Fatal(err)
	}
	resolves("/repo", "/REPO")
}

func TestNamesStayApartWhereCaseCounts(t *testing.T) {
	root := scratch(t, "/a", "/A", "/b")
	if _, err := os.Stat(root + "/B"); err == nil {
		t.Skip("this file system ignores case")
	}
	for _, name := range []string{"/a", "/A", "/b", "/B"} {
		if got, err := Resolve(root + name); got != root+name {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}
