package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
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

func TestResumeCreatesNothingAndKeepsTheRules(t *testing.T) {
	options := dev.Options{Dir: filepath.Join(t.TempDir(), "none"), Log: io.Discard, Resume: true}
	if _, err := dev.Start(t.Context(), options); err == nil || clusterdir.Exists(options.Dir) {
		t.Fatalf("it made a cluster: %v", err)
	}
	old := testcluster.Start(t, testcluster.Options{Configure: func(_ int, config *server.Config) { config.MaxRules = 1 }})
	for i := range old.Size() {
		old.Stop(i)
	}
	for _, want := range []int64{1, fsm.Rules} {
		options.Dir, options.Resume = old.Dir, want == 1
		cluster, err := dev.Start(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		tenant, err := old.Client("agent").Tenant(t.Context())
		if err = errors.Join(err, cluster.Close()); err != nil || max(tenant.Rules, 1) != want {
			t.Errorf("rules %d, %v; want %d", tenant.Rules, err, want)
		}
	}
}
