//go:build upgrade

package upgrade

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cain42/cain/internal/config/clusterdir"
)

func TestTheReleasedProgramRefusesABoltFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	newUser(t, current, dir).run(append([]string{"cluster", "init", "--dir", dir}, reserveNodes(t)...)...)
	path := clusterdir.NodeConfigPath(dir, "n1")
	config, err := clusterdir.LoadNodeConfig(path)
	check(t, err)
	args := slices.Concat([]string{"run", "--config", path}, nodeFlags)
	runCurrent := func() {
		p := startProcess(t, current, args...)
		await(t, "Raft to start", func() error { return p.printed("entering candidate state") })
		p.stop(t)
	}
	runCurrent()
	// Not even a marker lets it begin an empty log beside bolt's.
	for _, marker := range []bool{false, true} {
		if marker {
			check(t, os.WriteFile(config.BootstrapMarker(), nil, 0o600))
		}
		p := startProcess(t, released, args...)
		if status := p.wait(t); status == 0 {
			t.Error("it exited with 0")
		}
		check(t, p.printed("has format 2, and this release reads 1; upgrade this node"))
	}
	runCurrent()
}
