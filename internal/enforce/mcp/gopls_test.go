//go:build gopls

package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestGopls(t *testing.T) {
	gopls, err := exec.LookPath("gopls")
	if err != nil {
		t.Fatalf("%v; install it with 'go install golang.org/x/tools/gopls@v0.23.0'", err)
	}
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	check(t, os.WriteFile(dir+"/go.mod", []byte("module sample\n\ngo 1.26\n"), 0o600))
	check(t, os.WriteFile(dir+"/a.go", []byte("package sample\n\nfunc Refund() {}\n"), 0o600))
	f := newFixture(t, testcluster.Start(t, testcluster.Options{}))
	f.install(func(m *contract.Mission) {
		m.ResourceScope, m.AllowedActionClasses = []string{"mcp:s/*", "file:" + dir + "/**"}, []string{"tool", "file.read"}
	})
	f.gateway.Map = must(loadMap(t, "tools: [{name: go_file_context, class: file.read, resource: 'file:{file}'}]"))
	// In a settings folder of its own, with telemetry off, gopls sends nothing anywhere.
	home := t.TempDir()
	script := `export HOME="$1" XDG_CONFIG_HOME="$1" GOPLSCACHE="$1" GOPROXY=off; go telemetry off && cd "$2" && exec "$3" mcp`
	v := f.connect(f.overStdio("sh", "-c", script, "sh", home, dir, gopls), lastStateful)
	v.calls("go_search", `{"query":"Refund"}`, false, "a.go")
	v.calls("go_file_context", `{"file":"`+dir+`/a.go"}`, false, "sample")
	v.calls("go_file_context", `{"file":"`+dir+`/../b.go"}`, true, "OUT_OF_SCOPE")
	f.outcomes("SUCCEEDED", "SUCCEEDED")
}
