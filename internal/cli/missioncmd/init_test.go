package missioncmd

import (
	"os"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/cli/app"
)

func TestInitWarnsInTheHomeFolder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(home+"/app", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, warns := range map[string]bool{"/mission.yaml": true, "/app/mission.yaml": false} {
		var stdout, stderr strings.Builder
		err := new(initOptions).write(&app.App{Stdout: &stdout, Stderr: &stderr}, home+path, "resource_scope: [./**]")
		if err != nil || strings.Contains(stderr.String(), "is all of") != warns {
			t.Errorf("%s: %v, %q", path, err, stderr.String())
		}
	}
}
