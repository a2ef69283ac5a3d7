package compat

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	module = "github.com/cain42/cain/"
	root   = "../../.."
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func goList(args ...string) []string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	return strings.Fields(string(must(cmd.Output())))
}

// publicPackages are all that another module can import, except the examples.
var publicPackages = sync.OnceValue(func() (packages []*types.Package) {
	paths := slices.DeleteFunc(goList("-e", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path, "/internal/") || strings.HasPrefix(path, module+"examples")
	})
	exports := map[string]string{}
	for _, line := range goList(append([]string{"-e", "-export", "-deps", "-f", `{{.ImportPath}}={{urlquery .Export}}`}, paths...)...) {
		path, file, _ := strings.Cut(line, "=")
		exports[path] = must(url.QueryUnescape(file))
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		packages = append(packages, must(compiled.Import(path)))
	}
	return packages
})

// apiConstants returns the values of package api's constants of one type.
func apiConstants(typeName string) (values []string) {
	packages := publicPackages()
	scope := packages[slices.IndexFunc(packages, func(p *types.Package) bool { return p.Path() == module+"api" })].Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && c.Type() == scope.Lookup(typeName).Type() {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}

// sources parses the files, other than tests, in and below a folder of the module.
func sources(dir string) (files map[string]*ast.File) {
	files = map[string]*ast.File{}
	must(0, fs.WalkDir(os.DirFS(root), dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			files[path], err = parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.ParseComments)
		}
		return err
	}))
	return files
}
