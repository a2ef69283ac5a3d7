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
	"time"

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
	// Archived, unless it is zero, is the index below which the node has dropped records.
	Archived int64 `json:"archived,omitzero"`
}

func TestGenerate(t *testing.T) {
	if *generate == "" {
		t.Skip("it runs only with -generate")
	}
	dir := filepath.Join(fixturesDir, *generate)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and a release's fixtures never change; choose a new name, or delete it if it is not released yet", dir)
	}
	// The main fixture begins under the first rules, so that it has a raise, and the log store of those rules.
	maxRules := int64(1)
	c := startKeepingTheLog(t, func(_ int, config *server.Config) { config.MaxRules = maxRules })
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
	raised := collect(t, c, nil, map[string][]byte{})

	// The other is a new cluster, with the default log store. Its first round is archived.
	c, saved := startKeepingTheLog(t, nil), t.TempDir()
	scenario{c, t, rounds[0]}.run()
	scenario{c, t, rounds[0]}.archive(filepath.Join(saved, "archive"))
	c.Snapshot(0)
	scenario{c, t, rounds[1]}.run()
	archived := collect(t, c, &client.ExportRange{}, readFiles(saved, "archive"))

	for dir, files := range map[string]map[string][]byte{dir: raised, filepath.Join(dir, clusterdir.StoreBolt): archived} {
		must(0, os.MkdirAll(dir, 0o755))
		for name, data := range files {
			must(0, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		}
	}
}

// startKeepingTheLog returns a cluster of one node whose whole log stays, so that it can be replayed from its start too.
func startKeepingTheLog(t *testing.T, configure func(int, *server.Config)) *testcluster.Cluster {
	tuning := clusterdir.Tuning{TrailingEntries: 4096, ErasureDelay: time.Hour} // removing erased details cuts the log too
	return testcluster.Start(t, testcluster.Options{Nodes: 1, Tuning: tuning, Configure: configure})
}

// collect stops the cluster, and returns a fixture's files. Its export covers span, and joins the files in exported.
func collect(t *testing.T, c *testcluster.Cluster, span *client.ExportRange, exported map[string][]byte) map[string][]byte {
	var export, backup bytes.Buffer
	auditor := c.Client("auditor")
	result := must(auditor.Export(t.Context(), &export, client.ExportOptions{Range: span}))
	exported["export.jsonl"] = export.Bytes()
	must(0, c.Client("admin").Backup(t.Context(), &backup))
	view := c.Node(0).View()
	last := must(auditor.Record(t.Context(), view.JournalSize-1)).Record
	c.Stop(0)
	want := expected{view.JournalSize, view.JournalRoot, last.At, journaledOps(), view.Rules, result.Archived}
	// The removed nodes are left out, and so are the certificates, which expire.
	cluster := readFiles(c.Dir, "profile.json", "trust.json", "keys/agent", "keys/alice", "n1/node.yaml", "n1/node.key", "n1/trust.json", "n1/data")
	return map[string][]byte{
		"expected.json": append(must(json.MarshalIndent(want, "", "  ")), '\n'),
		"trust.json":    cluster["trust.json"],
		"export.zip":    zipped(exported),
		"backup.zip":    zipped(map[string][]byte{"cluster.backup": backup.Bytes()}),
		"cluster.zip":   zipped(cluster),
	}
}

// readFiles returns the named files of dir, and those in its named folders.
func readFiles(dir string, names ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, top := range names {
		must(0, fs.WalkDir(os.DirFS(dir), top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path], err = os.ReadFile(filepath.Join(dir, path))
			}
			return err
		}))
	}
	return files
}

func zipped(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, data := range files {
		must(must(w.Create(name)).Write(data))
	}
	must(0, w.Close())
	return out.Bytes()
}
