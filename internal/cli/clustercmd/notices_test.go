package clustercmd

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/clusterdir"
	"github.com/cain42/cain/internal/server"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestNewNodesGetTheWebhooksOrAWarning(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	webhook := receiver.URL + "/hidden-path"
	c := testcluster.Start(t, testcluster.Options{Configure: func(i int, config *server.Config) {
		if i < 2 {
			config.Webhooks = map[string]string{"*": webhook}
		}
	}})
	cainctl := func(want string, args ...string) {
		t.Helper()
		var output bytes.Buffer
		a := &app.App{Stdin: strings.NewReader(""), Stdout: &output, Stderr: &output}
		exit := a.Run(t.Context(), app.Group("cainctl", "", "", Command(a)), append([]string{"--profile", c.ProfilePath, "cluster"}, args...))
		if text := strings.Join(strings.Fields(output.String()), " "); exit != 0 || !strings.Contains(text, want) || strings.Contains(text, "hidden-path") {
			t.Fatalf("cluster %v exited with %d, want %q:\n%s", args, exit, want, &output)
		}
	}
	wantSettings := func(path string) {
		t.Helper()
		config, err := clusterdir.LoadNodeConfig(path)
		if err != nil {
			t.Fatal(err)
		}
		if info, _ := os.Stat(path); config.Webhooks["*"] != webhook || config.ApprovalsURL != "https://approve.example" || info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v and %+v", path, info.Mode(), config)
		}
	}
	scratch := t.TempDir()
	backup := filepath.Join(scratch, "backup")
	cainctl("no notices are sent while n3 leads", "status")
	cainctl("verified backup", "backup", "--out", backup)

	// No node.yaml here has the webhooks, as when the folders have been moved to their machines.
	_, spec := c.Reserve()
	cainctl("no notices are sent while n4 leads", "add", spec, "--wait", "0")
	cainctl("sends no notices until", "restore", backup, "--dir", filepath.Join(scratch, "a"), "--node", "r1="+strings.TrimPrefix(spec, "n4="))

	source := clusterdir.NodeConfigPath(c.Dir, "n2")
	text, _ := os.ReadFile(source)
	if err := os.WriteFile(source, append(text, "approvals_url: https://approve.example\nwebhooks: {\"*\": \""+webhook+"\"}\n"...), 0o600); err != nil {
		t.Fatal(err)
	}
	_, spec = c.Reserve()
	cainctl("n5 has the webhooks of", "add", spec, "--wait", "0")
	wantSettings(clusterdir.NodeConfigPath(c.Dir, "n5"))
	cainctl("Each node has the webhooks of", "restore", backup, "--dir", filepath.Join(scratch, "b"), "--node", "r1="+strings.TrimPrefix(spec, "n5="))
	wantSettings(clusterdir.NodeConfigPath(filepath.Join(scratch, "b"), "r1"))
}
