package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

var generate = flag.String("generate", "", "write this version's fixtures to a new `folder` of testdata/compat, such as v2")

// expected is a fixture's expected.json.
type expected struct {
	// Size and Root are the journal's.
	Size int64  `json:"size"`
	Root string `json:"root"`
	// At is the time of its last record.
	At int64 `json:"at"`
	// Ops are all that the version had.
	Ops []string `json:"ops"`
	// Rules is the version in force at the end. It is absent for version 1.
	Rules int64 `json:"rules"`
}

func TestGenerate(t *testing.T) {
	if *generate == "" {
		t.Skip("it runs only with -generate")
	}
	dir := filepath.Join(fixturesDir, *generate)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and a release's fixtures never change; choose a new name, or delete it if it is not released yet", dir)
	}
	// The whole log stays, so that it can be replayed from its start too.
	maxRules := int64(1)
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: clusterdir.Tuning{TrailingEntries: 4096},
		Configure: func(_ int, config *server.Config) { config.MaxRules = maxRules }})
	// It begins under the first rules, so that it has a raise.
	early := scenario{c, t, "early"}
	early.install("open")
	early.install("cancelled")
	must(c.Client("alice").Cancel(t.Context(), "alice", early.name("cancelled"), "not needed"))
	maxRules = fsm.Rules
	c.Restart(0)
	c.AwaitReady()
	scenario{c, t, rounds[0]}.run()
	c.Snapshot(0)
	scenario{c, t, rounds[1]}.run()

	var export, backup bytes.Buffer
	must(c.Client("auditor").Export(t.Context(), &export, client.ExportOptions{}))
	must(0, c.Client("admin").Backup(t.Context(), &backup))
	view, records := c.Node(0).View(), c.Records(0)
	c.Stop(0)
	want := expected{view.JournalSize, view.JournalRoot, records[len(records)-1].At, journaledOps(), view.Rules}

	files := map[string][]byte{
		"expected.json": append(must(json.MarshalIndent(want, "", "  ")), '\n'),
		"trust.json":    must(os.ReadFile(filepath.Join(c.Dir, "trust.json"))),
		"export.zip":    archive(map[string][]byte{"export.jsonl": export.Bytes()}),
		"backup.zip":    archive(map[string][]byte{"cluster.backup": backup.Bytes()}),
		"cluster.zip":   archive(clusterFiles(c.Dir)),
	}
	must(0, os.Mkdir(dir, 0o755))
	for name, data := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
}

// clusterFiles leaves out the removed nodes, and the certificates, which expire.
func clusterFiles(dir string) map[string][]byte {
	files := map[string][]byte{}
	for _, top := range []string{"profile.json", "trust.json", "keys/agent", "keys/alice", "n1/node.yaml", "n1/node.key", "n1/trust.json", "n1/data"} {
		must(0, fs.WalkDir(os.DirFS(dir), top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path], err = os.ReadFile(filepath.Join(dir, path))
			}
			return err
		}))
	}
	return files
}

func archive(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, data := range files {
		must(must(w.Create(name)).Write(data))
	}
	must(0, w.Close())
	return out.Bytes()
}
