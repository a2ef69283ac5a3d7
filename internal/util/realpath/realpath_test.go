package realpath

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestResolve(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(root)
	if err := errors.Join(os.Mkdir("app", 0o700), os.MkdirAll("keys/deep", 0o700),
		os.Symlink("../keys", "app/out"), os.Symlink(root+"/keys/deep", "app/deep"),
		os.Symlink("../keys/new", "app/dangling"), os.Symlink("loop", "loop")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		".":                    "",
		"./app//x/":            "/app/x",
		"app/../keys/k":        "/keys/k",
		"app/out/new.txt":      "/keys/new.txt",
		"app/deep/../k":        "/keys/k",
		"app/dangling":         "/keys/new",
		"app/missing/../out/k": "/keys/k",
		root + "/app/out/a/b":  "/keys/a/b",
	} {
		if got, err := Resolve(path); err != nil || got != root+want {
			t.Errorf("Resolve(%q) = %q, %v; want %q", path, got, err, root+want)
		}
	}
	if got, err := Resolve("loop/x"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop resolved to %q, %v", got, err)
	}
}
