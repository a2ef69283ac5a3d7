// Package layout holds tests of the module's structure.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

const module = "github.com/cain42/cain/"

func list(t *testing.T, field, pkg string) []string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{join .`+field+` " "}}`, module+pkg).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", pkg, err)
	}
	return strings.Fields(strings.ReplaceAll(string(out), module, "./"))
}

func refuseAny(t *testing.T, pkg string, imports, forbidden []string) {
	t.Helper()
	for _, path := range imports {
		if slices.ContainsFunc(forbidden, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") }) {
			t.Errorf("%s depends on %s", pkg, path)
		}
	}
}

func TestImportsFlowOneWay(t *testing.T) {
	outer := []string{"./fsm", "./transport", "./client", "./internal/server", "./internal/assess", "./internal/server/journal", "github.com/hashicorp/raft"}
	for pkg, forbidden := range map[string][]string{
		"contract":  append([]string{"./forecast", "./api", "./quorum"}, outer...),
		"forecast":  append([]string{"./api"}, outer...),
		"quorum":    append([]string{"./api"}, outer...),
		"api":       outer,
		"fsm":       outer[1:],
		"client":    outer,
		"transport": outer,

		"linearizability": {"."}, // nothing of this module
	} {
		refuseAny(t, pkg, list(t, "Deps", pkg), forbidden)
	}
}

// Hooks start cainctl for every action of an agent, and these packages' initialisers take milliseconds.
func TestCainctlLinksNoMetrics(t *testing.T) {
	refuseAny(t, "cmd/cainctl", list(t, "Deps", "cmd/cainctl"), []string{"github.com/prometheus", "google.golang.org/protobuf", "expvar"})
}

func TestStateMachineIsPure(t *testing.T) {
	for _, pkg := range []string{"fsm", "contract", "forecast", "fsm/internal/budget", "fsm/internal/authority", "fsm/internal/corpus"} {
		imports := slices.DeleteFunc(list(t, "Imports", pkg), func(path string) bool { return path == "net/url" || path == "net/netip" })
		refuseAny(t, pkg, imports, []string{"time", "os", "net", "io", "syscall", "math/rand", "crypto/rand"})
		for _, name := range list(t, "GoFiles", pkg) {
			file, err := parser.ParseFile(token.NewFileSet(), repo.Path(pkg, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				ident, _ := node.(*ast.Ident)
				literal, _ := node.(*ast.BasicLit)
				if ident != nil && (ident.Name == "float64" || ident.Name == "float32") || literal != nil && literal.Kind == token.FLOAT {
					t.Errorf("%s/%s uses floating point", pkg, name)
				}
			}
		}
	}
}
