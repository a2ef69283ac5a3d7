package clusterdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/signing/keys"
	"github.com/cain42/cain/quorum"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func initWith(dir string, specs ...string) error {
	var nodes []Node
	for _, spec := range specs {
		node, err := ParseNode(spec)
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	_, err := Init(dir, nodes, Options{})
	return err
}

func TestNodeFolderWorksWhereverItIsMoved(t *testing.T) {
	dir := t.TempDir()
	nodes := []Node{must(ParseNode("n1=127.0.0.1:7400")), must(ParseNode("n2=[::1]:7400")), must(ParseNode("n3=LocalHost:7402"))}
	profile := must(Init(dir, nodes, Options{}))
	if want := []string{"http://127.0.0.1:7400", "http://[::1]:7400", "http://localhost:7402"}; !slices.Equal(profile.Endpoints, want) {
		t.Errorf("endpoints = %q", profile.Endpoints)
	}
	moved := filepath.Join(t.TempDir(), "moved")
	if err := os.Rename(filepath.Join(dir, "n2"), moved); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(moved)).Mode().Perm(); mode != 0o700 {
		t.Errorf("mode = %o", mode)
	}
	config := must(LoadNodeConfig(filepath.Join(moved, "node.yaml")))
	if config.Peer != "[::1]:7401" || !slices.Equal(config.Peers, nodes) {
		t.Errorf("config = %+v", config)
	}
	if _, err := os.Stat(config.BootstrapMarker()); err != nil {
		t.Error(err)
	}
	roster := must(quorum.ParseTrust(must(os.ReadFile(config.Trust)))).Current()
	if node, _ := roster.Node("n2"); node.Key != must(keys.Load(config.Key, nil)).Key() {
		t.Error("the roster does not contain the node's key")
	}
	if roster.Cluster != profile.Cluster || roster.Admins[0] != must(profile.Signer("admin", nil)).Key() {
		t.Errorf("the roster %+v does not match the profile", roster)
	}
}

func TestInitRefusesAFolderWithACluster(t *testing.T) {
	dir := t.TempDir()
	if err := initWith(dir, "n1=127.0.0.1:7400"); err != nil {
		t.Fatal(err)
	}
	if err := initWith(dir, "m1=127.0.0.1:7500"); !errors.Is(err, ErrExists) {
		t.Errorf("second Init: %v", err)
	}
}

func TestInitRefusesBadNodesAndWritesNothing(t *testing.T) {
	for specs, words := range map[string]string{
		"n1=127.0.0.1:7400 n2=127.0.0.1:7401": "both need",
		"n1=localhost:7400 n2=127.0.0.1:7400": "both need",
		"n1=127.0.0.1:7400 n1=127.0.0.1:7402": "twice",
		"n1=127.0.0.1:65535":                  "between 1 and 65535",
		"n1=0.0.0.0:7400":                     "could reach",
		"n1=http://localhost:7400":            "HOST:PORT",
		"127.0.0.1:7400":                      "ID=HOST:PORT",
		"../n1=127.0.0.1:7400":                "not a name",
		"keys=127.0.0.1:7400":                 "cannot be called",
		"":                                    "no nodes",
	} {
		dir := t.TempDir()
		if err := initWith(dir, strings.Fields(specs)...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", specs, err, words)
		}
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%s: left %v", specs, left)
		}
	}
}

func TestNodeConfigRejectsBadFieldsButAcceptsBOMAndCRLF(t *testing.T) {
	dir := t.TempDir()
	if err := initWith(dir, "n1=127.0.0.1:7400"); err != nil {
		t.Fatal(err)
	}
	path := NodeConfigPath(dir, "n1")
	clean := string(must(os.ReadFile(path)))
	for text, words := range map[string]string{
		"\uFEFF" + strings.ReplaceAll("# note\n\n"+clean, "\n", "\r\n"): "",
		clean + "datadir: x\n": "datadir",
		clean + "id: n2\n":     "id",
		"":                     "empty",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadNodeConfig(path); (err == nil) != (words == "") || (err != nil && !strings.Contains(err.Error(), words)) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}
