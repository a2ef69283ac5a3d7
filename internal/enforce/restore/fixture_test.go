package restore

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		child()
	}
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		os.Unsetenv(name)
	}
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": "/dev/null",
		"GIT_AUTHOR_NAME": "a", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "a", "GIT_COMMITTER_EMAIL": "a@example.com"} {
		os.Setenv(name, value)
	}
	code := m.Run()
	for _, dir := range templates.dirs {
		os.RemoveAll(dir)
	}
	os.Exit(code)
}

// A scratch is a workspace and a store in a temporary folder.
type scratch struct {
	testing.TB
	dir, store string
	limits     Limits
	actions    int
}

func newScratch(t testing.TB) *scratch {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	base, err := filepath.EvalSymlinks(t.TempDir())
	s := &scratch{TB: t, dir: base + "/work", store: base + "/store", limits: DefaultLimits}
	s.check(err)
	s.check(os.Mkdir(s.dir, 0o755))
	return s
}

// newRepository has clean, modified, staged, untracked and ignored files, two stashes,
// a branch with a commit of its own, and a regenerated folder.
func newRepository(t testing.TB, initFlags ...string) *scratch {
	s := newScratch(t)
	s.sh("cp -pPR '" + template(t, strings.Join(initFlags, " ")) + "'/. .; git update-index -q --refresh")
	return s
}

// templates has the repositories that newRepository copies, by the flags that they were made with.
var templates = struct {
	sync.Mutex
	dirs map[string]string
}{dirs: map[string]string{}}

func template(t testing.TB, initFlags string) string {
	templates.Lock()
	defer templates.Unlock()
	if dir, ok := templates.dirs[initFlags]; ok {
		return dir
	}
	dir, err := os.MkdirTemp("", "restore")
	s := &scratch{TB: t, dir: dir}
	s.check(err)
	templates.dirs[initFlags] = dir
	s.sh(`git init -q --template= -b main ` + initFlags + `
		mkdir -p src/deep src/empty docs node_modules/lib
		printf '*.log\nnode_modules/\n' > .gitignore; echo 'dos.txt eol=crlf' > .gitattributes
		for f in src/clean src/edited src/staged src/deep/private docs/guide; do echo $f > $f; done
		printf 'a\r\nb\r\n' > src/dos.txt; printf '\0\377' > src/run; chmod 750 src/run; chmod 600 src/deep/private; ln -s clean src/link
		git add -A 2>&1; git commit -qm one; git tag -am tag v1
		git checkout -qb topic; echo topic > topic; git add topic; git commit -qm topic; git checkout -q main
		git config branch.topic.description kept; git pack-refs --all
		for n in 1 2; do echo $n >> docs/guide; git stash -q; done
		echo more >> src/edited; echo staged >> src/staged; git add src/staged; echo again >> src/staged
		echo new > 'src/new file'; echo log > src/debug.log; ln -s /nowhere src/dangling; echo lib > node_modules/lib/index.js; chmod 2750 src/deep`)
	return dir
}

func (s *scratch) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scratch) sh(script string) string {
	s.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (s *scratch) open() *Workspace {
	s.Helper()
	w, err := Open(s.store, s.dir)
	s.check(err)
	w.Limits = s.limits
	return w
}

func begin(ctx context.Context, w *Workspace, id string, only ...string) error {
	scan, err := w.Scan(ctx, only...)
	if err != nil {
		return err
	}
	point, err := w.Save(ctx, scan)
	if err != nil {
		return err
	}
	return w.Begin(ctx, point, id, "session", "summary")
}

func (s *scratch) begin(only ...string) (id string) {
	s.Helper()
	s.actions++
	id = fmt.Sprintf("action-%03d", s.actions)
	s.check(begin(s.Context(), s.open(), id, only...))
	return id
}

// act runs a script as a governed action.
func (s *scratch) act(script string, only ...string) (id string) {
	s.Helper()
	id = s.begin(only...)
	s.sh(script)
	_, err := Finish(s.Context(), s.store, id)
	s.check(err)
	return id
}

// undo expects exactly these paths to be skipped.
func (s *scratch) undo(choice Selection, skipped ...string) *Undo {
	s.Helper()
	undos, err := Prepare(s.Context(), s.store, s.dir, choice)
	s.check(err)
	s.check(undos[0].Apply(s.Context()))
	var paths []string
	for _, skip := range undos[0].Skipped {
		paths = append(paths, skip.Path)
	}
	if !cmp.Equal(paths, skipped) {
		s.Fatalf("skipped %v, want %q", undos[0].Skipped, skipped)
	}
	return undos[0]
}

// files maps each path outside .git and node_modules to its mode and contents.
func (s *scratch) files() map[string]string {
	all := map[string]string{}
	s.check(filepath.WalkDir(s.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == s.dir {
			return err
		}
		if d.IsDir() && (path == s.dir+"/.git" || d.Name() == "node_modules") {
			return filepath.SkipDir
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		value, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			value = string(data)
		}
		all[path[len(s.dir)+1:]] = info.Mode().String() + " " + value
		return err
	}))
	return all
}

// state adds to files what git says about the refs, stashes, reflogs, index and settings.
func (s *scratch) state() map[string]string {
	all := s.files()
	all["(git)"] = s.sh(`test -e .git || exit 0; git rev-parse --symbolic-full-name HEAD; git for-each-ref; git log -g --all --format='%gD %H %gs'
		git ls-files --stage -v; git config --local --list`)
	return all
}

func (s *scratch) expect(want map[string]string) {
	s.Helper()
	if diff := cmp.Diff(want, s.state()); diff != "" {
		s.Fatalf("the workspace differs (-want +got):\n%s", diff)
	}
}

func (s *scratch) expectOutput(script, want string) {
	s.Helper()
	if got := strings.Join(strings.Fields(s.sh(script)), " "); got != want {
		s.Fatalf("%s printed %q, want %q", script, got, want)
	}
}
