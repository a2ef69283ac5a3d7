package clustercmd

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

func TestOperatorChangesMembersWithCainctl(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	cainctl := func(exit int, want string, args ...string) string {
		t.Helper()
		var output bytes.Buffer
		a := &app.App{Stdin: strings.NewReader(""), Stdout: &output, Stderr: &output}
		got := a.Run(t.Context(), app.Group("cainctl", "", "", Command(a)), append([]string{"--profile", c.ProfilePath, "cluster"}, args...))
		text := strings.Join(strings.Fields(output.String()), " ")
		if got != exit || !strings.Contains(text, want) {
			t.Fatalf("cluster %v exited with %d, want %d and %q:\n%s", args, got, exit, want, &output)
		}
		return text
	}
	wantEndpoints := func(want []string) {
		t.Helper()
		if got, err := client.LoadProfile(c.ProfilePath); err != nil || !slices.Equal(got.Endpoints, want) {
			t.Fatalf("the profile is %+v, %v; want the endpoints %v", got, err, want)
		}
	}
	joiner, spec := c.Reserve()
	endpoints := c.Profile.Endpoints
	cainctl(0, "cainnode run --config", "add", spec, "--wait", "0")
	cainctl(0, "n4 "+endpoints[joiner]+" joining down", "status")
	cainctl(app.ExitRefused, "run the same command again", "add", spec, "--wait", "1ms")
	wantEndpoints(endpoints[:3])
	c.Restart(joiner)
	if _, err := os.Stat(filepath.Join(c.Config(joiner).DataDir, "raft", "raft.db")); err != nil {
		t.Errorf("the new node does not use bolt: %v", err)
	}
	cainctl(0, "n4 is a voter", "add", spec)
	cainctl(0, "n4 is a voter", "add", spec)
	wantEndpoints(endpoints)

	cainctl(0, "n1 is the leader", "transfer-leader", "n1")
	c.Converge()
	if text := cainctl(0, "is the leader", "transfer-leader"); strings.Contains(text, "n1") {
		t.Fatalf("leadership did not move: %s", text)
	}
	cainctl(app.ExitRefused, "no node", "remove", "n9")
	cainctl(0, "n1 is removed", "remove", "n1")
	cainctl(0, "n1 is removed", "remove", "n1")
	wantEndpoints(endpoints[1:])
	c.Await("n1 to stop", func() bool { return c.Node(0).Err() != nil })
	address := strings.TrimPrefix(endpoints[0], "http://")
	cainctl(app.ExitRefused, "never used twice", "add", "n1="+address)

	c.Stop(1)
	c.Stop(2)
	cainctl(app.ExitUnavailable, "n2 "+endpoints[1]+" voter down", "status")
}
