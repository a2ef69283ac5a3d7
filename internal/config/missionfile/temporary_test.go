package missionfile

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTemporaryFoldersHaveBothNames(t *testing.T) {
	link := filepath.Join(t.TempDir(), "var")
	if err := os.Symlink("/private/scratch", link); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", "/people/ada")
	patterns := func(tmpDir string) []string {
		t.Setenv("TMPDIR", tmpDir)
		list, err := (&reader{dir: "/projects/app"}).expandPattern("list:temporary")
		if err != nil {
			t.Fatal(err)
		}
		return list
	}
	usual := patterns("")
	if !slices.Contains(usual, "file:/tmp/**") || !slices.Contains(patterns(link+"/T/"), "file:/private/scratch/T/**") {
		t.Errorf("got %q", patterns(link+"/T/"))
	}
	// This link is outside the usual folders, and leads into one.
	if _, err := os.Stat("/proc/self/root/tmp"); err == nil && !slices.Contains(patterns("/proc/self/root/tmp/a"), "file:/proc/self/root/tmp/a/**") {
		t.Error("the name that is written is missing")
	}
	for _, tmpDir := range []string{"/tmp/a/", "/", "/people", "/people/ada", "/projects", "relative", "/a*"} {
		if got := patterns(tmpDir); !slices.Equal(got, usual) {
			t.Errorf("with TMPDIR=%s: %q", tmpDir, got)
		}
	}
}

func TestCachesFollowTheirVariables(t *testing.T) {
	t.Setenv("HOME", "/people/ada")
	t.Setenv("GOCACHE", "/disk/go-build")
	t.Setenv("XDG_CACHE_HOME", "/people")
	list, err := (&reader{dir: "/projects/app"}).expandPattern("list:caches")
	if err != nil || !slices.Contains(list, "file:/disk/go-build/**") || slices.Contains(list, "file:/people/**") {
		t.Errorf("got %q, %v", list, err)
	}
}
