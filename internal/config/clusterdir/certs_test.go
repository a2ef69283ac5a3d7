package clusterdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/signing/pki"
)

func TestANodeBeyondLoopbackTurnsOnTLS(t *testing.T) {
	dir, nodes := t.TempDir(), []Node{must(ParseNode("n1=one.example:7400"))}
	profile := must(Init(dir, nodes, Options{Endpoints: []string{"HTTPS://front.example:443/"}, Names: []string{"Alias.example"}}))
	if !slices.Equal(profile.Endpoints, []string{"https://front.example:443"}) || profile.CA == "" {
		t.Errorf("profile = %+v", profile)
	}
	must(0, Renew(dir, "n1", []string{"192.0.2.1"}))
	want := "alias.example front.example localhost one.example 127.0.0.1 192.0.2.1"
	if got := strings.Join(must(pki.Hosts(filepath.Join(dir, "n1", "api.pem"))), " "); got != want {
		t.Errorf("names = %s", got)
	}

	second := must(ParseNode("n2=two.example:7400"))
	must(WriteNode(dir, second, nodes, false))
	config := must(LoadNodeConfig(NodeConfigPath(dir, "n2")))
	if credentials := must(config.TLS.Load(profile.Cluster, "n2")); credentials.API == nil || len(config.Peers) != 2 {
		t.Errorf("config = %+v", config)
	}
	for _, path := range []string{config.BootstrapMarker(), filepath.Join(dir, "n2", caKeyFile)} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("the new node has %s", path)
		}
	}
	if _, err := WriteNode(dir, second, nodes, false); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the same node again: %v", err)
	}
	if _, err := Init(t.TempDir(), nodes, Options{Endpoints: []string{"http://front.example"}}); err == nil {
		t.Error("a plain endpoint was accepted for an API with TLS")
	}
}
