//go:build sandbox && linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cain42/cain/internal/testkit/repo"
)

// timeout ends a wait that would never end. It allows for a stalled machine.
const timeout = 3 * time.Minute

// What every user may read and run.
var (
	bin, goroot string
	searchPath  []string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cain-programs-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = install(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// install builds the programs into dir, and finds tools that an ordinary user can run too.
func install(dir string) error {
	syscall.Umask(0o022)
	bin = filepath.Join(dir, "bin")
	for _, argv := range [][]string{
		{"make", "-C", repo.Path(), "build", "BIN=" + bin},
		{"go", "build", "-C", repo.Path("sdk", "providers"), "-o", bin, "./agent"},
	} {
		if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", argv, err, output)
		}
	}
	output, err := exec.Command("go", "env", "GOROOT").Output()
	if goroot = strings.TrimSpace(string(output)); err == nil && !isPublic(goroot) {
		original := os.DirFS(goroot)
		goroot = filepath.Join(dir, "go")
		err = os.CopyFS(goroot, original)
	}
	searchPath = []string{bin, filepath.Join(goroot, "bin"), "/usr/local/bin", "/usr/bin", "/bin"}
	return errors.Join(err, os.Chmod(dir, 0o755))
}

// isPublic reports whether anyone may reach and use a folder or program.
func isPublic(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	for ; err == nil && path != "/"; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return err == nil
}

// need skips a test if the system lacks one of the programs.
func need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		found := false
		for _, dir := range searchPath {
			found = found || isPublic(filepath.Join(dir, program))
		}
		if !found {
			t.Skipf("%s is not installed for all users", program)
		}
	}
}

// forEachUser runs test in a new folder of each user that this process can act as.
func forEachUser(t *testing.T, test func(*testing.T, *folder)) {
	t.Parallel()
	users := map[string]*syscall.Credential{"user": nil}
	if os.Geteuid() == 0 {
		users = map[string]*syscall.Credential{"root": nil, "user": {Uid: 65534, Gid: 65534}}
	}
	for name, user := range users {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, quickstart(t, user))
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
