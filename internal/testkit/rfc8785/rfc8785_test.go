package rfc8785

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

// folder returns a folder of placeholder vectors that lacks the file omit.
func folder(t *testing.T, omit string) string {
	t.Helper()
	files, dir := fstest.MapFS{}, t.TempDir()
	for _, name := range names {
		files["input/"+name+".json"], files["output/"+name+".json"] = &fstest.MapFile{}, &fstest.MapFile{}
	}
	delete(files, omit)
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestVectorsAreSkippedOnlyIfNoFolderIsNamedOrPresent(t *testing.T) {
	complete, incomplete, absent := folder(t, ""), folder(t, "output/weird.json"), filepath.Join(t.TempDir(), "absent")
	for name, c := range map[string]struct {
		dir, defaultDir string
		want            error
	}{
		"neither":            {"", absent, errNotInstalled},
		"default":            {"", complete, nil},
		"default incomplete": {"", incomplete, fs.ErrNotExist},
		"named":              {complete, incomplete, nil},
		"named incomplete":   {incomplete, complete, fs.ErrNotExist},
		"named absent":       {absent, complete, fs.ErrNotExist},
	} {
		if vectors, err := load(c.dir, c.defaultDir); !errors.Is(err, c.want) || err == nil && len(vectors) != len(names) {
			t.Errorf("%s: got %d vectors and %v, want the error %v", name, len(vectors), err, c.want)
		}
	}
}
