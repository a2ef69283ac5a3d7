package layout

import (
	"go/ast"
	"go/token"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// within reports whether a package is one of roots, or below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

var (
	formats  = []string{"./contract", "./forecast", "./quorum", "./api"}
	plumbing = []string{"./internal/signing", "./internal/util", "./internal/version"}
)

// mayImport lists what the source files of each folder, and of those below it, may
// import from this module, besides the folder itself. Tests may import anything.
var mayImport = map[string][]string{
	"./contract":        {"./internal/match", "./internal/signing/cj1", "./internal/signing/sig"},
	"./forecast":        {"./contract", "./internal/signing/cj1"},
	"./quorum":          {"./contract", "./internal/signing/cj1", "./internal/signing/tlogproof"},
	"./api":             slices.Concat(formats, []string{"./internal/signing/webauthn"}),
	"./fsm":             slices.Concat(formats, []string{"./internal/match", "./internal/signing/cj1", "./internal/signing/sig", "./internal/signing/webauthn", "./internal/failpoint"}),
	"./client":          slices.Concat(formats, plumbing),
	"./transport":       slices.Concat(formats, plumbing, []string{"./internal/backend"}),
	"./verify":          nil,
	"./linearizability": nil,

	"./internal/match":     nil,
	"./internal/util":      nil,
	"./internal/version":   nil,
	"./internal/failpoint": nil,
	"./internal/checks":    nil,
	"./internal/signing":   {"./contract"},
	"./internal/backend":   slices.Concat(formats, []string{"./internal/util/inflight"}),
	"./internal/report":    slices.Concat(formats, []string{"./internal/signing/cj1"}),
	"./internal/assess":    slices.Concat(formats, []string{"./internal/util/shellword"}),
	"./internal/config":    slices.Concat(formats, plumbing, []string{"./client", "./examples", "./internal/assess/table", "./internal/match"}),
	"./internal/consensus": slices.Concat(plumbing, []string{"./transport", "./internal/config/clusterdir", "./internal/failpoint"}),
	"./internal/server": slices.Concat(formats, plumbing, []string{"./fsm", "./client", "./transport",
		"./internal/assess", "./internal/backend", "./internal/config", "./internal/consensus", "./internal/failpoint", "./internal/report"}),
	"./internal/enforce": slices.Concat(formats, plumbing, []string{"./client", "./internal/assess", "./internal/config", "./internal/failpoint", "./internal/match"}),
	"./internal/cli": slices.Concat(formats, plumbing, []string{"./client", "./verify", "./examples",
		"./internal/assess", "./internal/config", "./internal/enforce", "./internal/report", "./internal/server/backup"}),
}

func TestImportsFlowOneWay(t *testing.T) {
	for _, file := range sourceFiles(t) {
		dir := "./" + file.dir()
		if file.isTest() || within(dir, "./internal/testkit", "./internal/server/audit/bench") { // code for tests and benchmarks
			continue
		}
		listed := false
		for root, allowed := range mayImport {
			if !within(dir, root) {
				continue
			}
			listed = true
			for _, imported := range file.imports() {
				if within(imported, ".") && !within(imported, root) && !within(imported, allowed...) {
					t.Errorf("%s imports %s", file.path, imported)
				}
			}
		}
		if !listed && within(dir, "./internal") {
			t.Errorf("mayImport has no rule for %s", dir)
		}
	}
}

func TestOnlyConsensusImportsRaft(t *testing.T) {
	for _, file := range sourceFiles(t) {
		for _, imported := range file.imports() {
			if strings.HasPrefix(imported, raftModule) && !within(file.dir(), "internal/consensus") {
				t.Errorf("%s imports %s", file.path, imported)
			}
			// The chaos harness reads and damages the stores' files.
			if strings.HasPrefix(imported, "./internal/consensus/") && !within(file.dir(), "internal/consensus", "jepsen") {
				t.Errorf("%s imports %s, and not just package consensus", file.path, imported)
			}
		}
	}
}

// Hooks start cainctl for every action of an agent, and these packages' initialisers take milliseconds.
func TestCainctlLinksNoMetrics(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", module+"cmd/cainctl").Output()
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(out)) {
		if within(pkg, "github.com/prometheus", "google.golang.org/protobuf", "expvar") {
			t.Errorf("cainctl depends on %s", pkg)
		}
	}
}

func TestStateMachineIsPure(t *testing.T) {
	for _, file := range sourceFiles(t) {
		if file.isTest() || !within(file.dir(), "fsm", "contract", "forecast", "internal/match") {
			continue
		}
		for _, imported := range file.imports() {
			if within(imported, "time", "os", "net", "io", "syscall", "math/rand", "crypto/rand") && !within(imported, "net/url", "net/netip") {
				t.Errorf("%s imports %s", file.path, imported)
			}
		}
		for node := range ast.Preorder(file.File) {
			ident, _ := node.(*ast.Ident)
			literal, _ := node.(*ast.BasicLit)
			if ident != nil && (ident.Name == "float64" || ident.Name == "float32") || literal != nil && literal.Kind == token.FLOAT {
				t.Errorf("%s uses floating point", file.path)
			}
		}
	}
}
