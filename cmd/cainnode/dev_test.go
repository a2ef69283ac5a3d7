package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestDevKeepsItsKeysOutsideTheProjectAndWarnsOfThem(t *testing.T) {
	project, home := t.TempDir(), t.TempDir()
	t.Chdir(project)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, both := io.Pipe()
	root, port := newRoot(), strconv.Itoa(testcluster.ReservePorts(t, dev.Ports))
	root.SetArgs([]string{"dev", "--port", port})
	root.SetOut(both)
	root.SetErr(both)
	go func() { both.CloseWithError(root.ExecuteContext(ctx)) }()
	var said string
	for lines := bufio.NewScanner(output); lines.Scan(); said += lines.Text() + "\n" {
		if lines.Text() == "ready" {
			interrupt()
		}
	}

	config, _ := os.UserConfigDir()
	dir := filepath.Join(config, "cain", "dev")
	for _, want := range []string{"\nready\n", "http://127.0.0.1:" + port, filepath.Join(dir, "keys") + " holds every role"} {
		if !strings.Contains(said, want) {
			t.Errorf("%q is not in:\n%s", want, said)
		}
	}
	for name := range strings.FieldsSeq("trust.json profile.json keys/admin keys/operator keys/authority keys/planner keys/alice keys/executor keys/auditor keys/agent") {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	if left, _ := os.ReadDir(project); len(left) > 0 {
		t.Errorf("the project now has %v", left)
	}
}
