// Package layout tests the module's structure.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

const module = "github.com/cain42/cain/"

// A sourceFile is a Go file under any build tag.
type sourceFile struct {
	*ast.File
	path string // from the module's root
}

func (f sourceFile) dir() string  { return path.Dir(f.path) }
func (f sourceFile) isTest() bool { return strings.HasSuffix(f.path, "_test.go") }

// imports names this module's packages by their folder, after "./".
func (f sourceFile) imports() (paths []string) {
	for _, spec := range f.Imports {
		paths = append(paths, strings.Replace(strings.Trim(spec.Path.Value, `"`), module, "./", 1))
	}
	return paths
}

var parseModule = sync.OnceValues(func() (files []sourceFile, err error) {
	err = fs.WalkDir(os.DirFS(repo.Path()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), repo.Path(name), nil, parser.ParseComments|parser.SkipObjectResolution)
		files = append(files, sourceFile{file, name})
		return err
	})
	return files, err
})

func sourceFiles(t *testing.T) []sourceFile {
	t.Helper()
	files, err := parseModule()
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d Go files: %v", len(files), err)
	}
	return files
}

func TestEachFolderOfInternalIsExplained(t *testing.T) {
	entries, err := os.ReadDir(repo.Path("internal"))
	if err != nil {
		t.Fatal(err)
	}
	page := readPage(t, "architecture.md")
	for _, entry := range entries {
		if !strings.Contains(page, "\n| `internal/"+entry.Name()+"` |") {
			t.Errorf("docs/reference/architecture.md has no row for internal/%s", entry.Name())
		}
	}
}
