//go:build sandbox && linux

package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/testkit/ports"
)

// A folder is a small repository in a scratch home, which quickstart has set up with a cluster of its own.
type folder struct {
	user *syscall.Credential
	// scratch holds home, which holds dir.
	scratch, home, dir string
	env                []string
	// node is the address of the first node's API.
	node string
}

func quickstart(t testing.TB, user *syscall.Credential) *folder {
	need(t, "git", "curl")
	// Only its owner may enter the parent of t.TempDir, whose name is also too long for a socket's.
	scratch, err := os.MkdirTemp("", "cain-run-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(scratch)) })
	if user != nil {
		check(t, os.Chown(scratch, int(user.Uid), int(user.Gid)))
	}
	port, release, err := ports.Reserve(6)
	check(t, err)
	t.Cleanup(release)

	f := &folder{user: user, scratch: scratch, home: filepath.Join(scratch, "home"), dir: scratch, node: ports.Address(port)}
	f.env = []string{"HOME=" + f.home, "PATH=" + strings.Join(searchPath, ":"), "LC_ALL=C"}
	f.outside(t, `mkdir -p ~/project && cd ~/project
		git config --global user.name Alice && git config --global user.email alice@example.com
		git init -q -b main && for i in $(seq 20); do echo "text $i" >file$i.txt; done
		git add . && git commit -qm Start`).succeeds()
	f.dir = filepath.Join(f.home, "project")
	t.Cleanup(func() { f.cainctl(t, "quickstart", "stop") })
	f.cainctl(t, "quickstart", "claude", "--yes", "--port", strconv.Itoa(port))
	return f
}

func (f *folder) cainctl(t testing.TB, args ...string) string {
	t.Helper()
	return f.start(t, append([]string{filepath.Join(bin, "cainctl")}, args...)...).succeeds()
}

// outside starts a shell script as the user.
func (f *folder) outside(t testing.TB, script string) *process {
	t.Helper()
	return f.start(t, "/bin/sh", "-ec", script)
}

// inside starts a shell script under 'cainctl run', which by default waits for no approval. The script is
// a file in the scope: as a command line it would be judged, and often refused, before any sandbox began.
func (f *folder) inside(t testing.TB, script string, flags ...string) *process {
	t.Helper()
	path := filepath.Join(f.home, ".cache", rand.Text()+".sh")
	f.write(t, path, script)
	argv := append([]string{filepath.Join(bin, "cainctl"), "run", "--wait", "0"}, flags...)
	return f.start(t, append(argv, "--", "/bin/sh", "-e", path)...)
}

// write makes a file of the user's. A relative path starts in the repository.
func (f *folder) write(t testing.TB, path, text string) {
	t.Helper()
	f.start(t, "/bin/sh", "-ec", `mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"`, "sh", path, text).succeeds()
}

func (f *folder) read(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	check(t, err)
	return string(text)
}

// amend replaces texts in mission.yaml, given as pairs of old and new, and signs the result.
func (f *folder) amend(t testing.TB, pairs ...string) {
	t.Helper()
	text := f.read(t, "mission.yaml")
	for i := 0; i < len(pairs); i += 2 {
		wantText(t, text, pairs[i])
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	f.write(t, "mission.yaml", text)
	f.cainctl(t, "mission", "apply", "--yes")
}

// allow adds patterns to the mission's scope.
func (f *folder) allow(t testing.TB, patterns ...string) {
	t.Helper()
	entries := "\nresource_scope:"
	for _, pattern := range patterns {
		entries += fmt.Sprintf("\n  - %q", pattern)
	}
	f.amend(t, "\nresource_scope:", entries)
}

func (f *folder) journal(t testing.TB) []api.Record {
	t.Helper()
	var entries []struct{ Record api.Record }
	check(t, json.Unmarshal([]byte(f.cainctl(t, "journal", "list", "--all", "--json")), &entries))
	records := make([]api.Record, len(entries))
	for i, entry := range entries {
		records[i] = entry.Record
	}
	return records
}

// decisions counts the journal's decisions with a verdict whose commands contain text.
func (f *folder) decisions(t testing.TB, verdict api.Verdict, text string) (count int) {
	t.Helper()
	for _, record := range f.journal(t) {
		if record.Verdict == verdict && record.Command != nil && strings.Contains(string(record.Command.Body), text) {
			count++
		}
	}
	return count
}

// charged sums what the outcomes charged to a budget.
func (f *folder) charged(t testing.TB, budget string) (total int64) {
	t.Helper()
	for _, record := range f.journal(t) {
		if record.Kind == api.KindOutcome {
			total += record.Charge[budget]
		}
	}
	return total
}

// verify has the independent verifier check the whole journal.
func (f *folder) verify(t testing.TB) {
	t.Helper()
	export := filepath.Join(f.scratch, "journal.jsonl")
	f.cainctl(t, "journal", "export", "--out", export)
	f.cainctl(t, "verify", export)
}
