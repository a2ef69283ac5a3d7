package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/consensus"
)

func TestAnEmptyDataFolderSaysHowToStart(t *testing.T) {
	folder, _ := initOne(t, clusterdir.Options{})
	written, volume := filepath.Join(folder, "data"), t.TempDir()
	stopped, stop := context.WithCancel(t.Context())
	stop() // a node that starts shuts down at once
	run := func(dir string) error { return execute(stopped, io.Discard, "run", "--data-dir", dir) }
	refused := func(dir string, words ...string) {
		t.Helper()
		before, _ := os.ReadDir(dir)
		err := run(dir)
		for _, word := range append(words, "cluster remove") {
			if err == nil || !strings.Contains(err.Error(), word) || !strings.Contains(err.Error(), consensus.ErrWiped.Error()) {
				t.Fatalf("got %v, want %q", err, word)
			}
		}
		if after, _ := os.ReadDir(dir); len(after) != len(before) {
			t.Errorf("the refused start left %v", after)
		}
	}
	move := `the file "bootstrap" into this folder from ` + written
	refused(volume, volume+" is empty", move)
	refused(filepath.Join(volume, "typo"), "typo does not exist", move)
	refused(folder, folder+" has no Raft log", move)

	if err := errors.Join(os.Rename(filepath.Join(written, "bootstrap"), filepath.Join(volume, "bootstrap")), run(volume), run(volume)); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.Remove(written), os.Rename(volume, written)); err != nil {
		t.Fatal(err)
	}
	refused(volume, "does not exist", written+" has a node's data")
	if err := os.RemoveAll(filepath.Join(written, "raft")); err != nil {
		t.Fatal(err)
	}
	if err := run(written); err == nil || !strings.Contains(err.Error(), consensus.ErrWiped.Error()) {
		t.Errorf("without its log: %v", err)
	}
}
