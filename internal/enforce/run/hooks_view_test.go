package run

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/internal/enforce/confine"
)

func TestTheSupervisorRunsNoProgramThatTheAgentCouldSupply(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Symlink(dir+"/app/bin", dir+"/link")
	}
	if err != nil {
		t.Fatal(err)
	}
	view, err := viewOf(&confine.Policy{Scopes: [][]string{{"file:" + dir + "/app/**", "read:file:" + dir + "/tools/**"}}}, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+"/app/bin:relative:"+dir+"/tools:"+dir+"/link")
	if err := dropWritablePath(view); err != nil || os.Getenv("PATH") != dir+"/tools" {
		t.Errorf("PATH is %s: %v", os.Getenv("PATH"), err)
	}
}
