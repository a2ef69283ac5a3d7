package hookcmd_test

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cain42/cain/internal/server/dev"
	"github.com/cain42/cain/internal/testkit/testcluster"
)

// TestScripts gives each script a home of its own, cainnode on PATH, and ports from $PORT.
func TestScripts(t *testing.T) {
	t.Parallel()
	cainctl, err := exec.LookPath("cainctl")
	check(t, err)
	path := programs(t)
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", path)
		env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		env.Setenv("PORT", strconv.Itoa(testcluster.ReservePorts(t, dev.Ports)))
		env.Defer(func() {
			stop := exec.Command(cainctl, "quickstart", "stop")
			stop.Env = env.Vars
			if out, err := stop.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
		return nil
	}})
}
