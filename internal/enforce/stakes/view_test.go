package stakes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cain42/cain/internal/util/realpath"
)

// viewOf shows the repository and its worktree, and nothing else of the home.
func viewOf(t *testing.T, p Place) *View {
	own := func(path string) bool {
		return realpath.Within(path, p.Dir) || realpath.Within(path, p.Paths.Home+"/other")
	}
	shown := func(path string) bool { return own(path) || !realpath.Within(path, p.Paths.Home) }
	return &View{TmpDir: "/tmp/own", Shown: shown, Readable: own, Writable: own, Workspace: p.Dir, Private: t.TempDir()}
}

func TestAViewMeasuresWhatTheAgentHas(t *testing.T) {
	p := newRepository(t, setUp)
	v := viewOf(t, p)
	for _, dir := range []string{p.Dir, p.Dir + "/src", p.Paths.Home + "/other"} {
		for _, line := range []string{"rm -rf *", "git reset --hard", "git checkout -- .", "git clean -fd", "echo x >/dev/stderr; rm -f a t"} {
			want, got := brief(At(dir).Line(t.Context(), line).Loss), brief(v.At(dir).Line(t.Context(), line).Loss)
			if got != want || got == "unmeasured" {
				t.Errorf("%s in %s: %s, and %s without a view", line, dir, got, want)
			}
		}
	}
	shell(t, p.Dir, `git diff >"$HOME/p.diff"; git init -q "$HOME/data"; mkdir pointer; echo "gitdir: $HOME/data/.git" >pointer/.git`)
	for _, line := range []string{"rm -r ~/data", "rm ~/data/*", "rm docs/link/x", "cp -r ~/data ."} {
		if got := brief(v.At(p.Dir).Line(t.Context(), line).Loss); got != "unmeasured" {
			t.Errorf("%s: %s", line, got)
		}
	}
	for dir, want := range map[string]bool{"app": true, "app/src": true, "other": true, "data": false, ".cache": false, "app/pointer": false} {
		if v.Owns(filepath.Join(p.Paths.Home, dir)) != want {
			t.Errorf("Owns(%s) is not %t", dir, want)
		}
	}
	if got := v.At(p.Dir).Paths.TmpDir; got != pathValue("/tmp/own") {
		t.Errorf("TMPDIR is %s", got)
	}
}

func TestAFilterThatIsAddedLateDoesNotRun(t *testing.T) {
	p := newRepository(t, `git init -q; echo 1 >a; git add a; git commit -qm a; echo 'a filter=late' >.gitattributes`)
	for _, view := range []*View{viewOf(t, p), nil} {
		shell(t, p.Dir, `git config --remove-section filter.late || true; echo 2 >a`)
		r := &repository{ctx: t.Context(), root: p.Dir, view: view}
		_, err := r.config()
		check(t, err)
		shell(t, p.Dir, `git config filter.late.clean 'touch ran; cat'`)
		states, err := r.tracked(p.Dir, nil)
		check(t, err)
		if _, absent := os.Stat(p.Dir + "/ran"); (absent == nil) != (view == nil) || states[p.Dir+"/a"] != " M" {
			t.Errorf("with view %v: %v, %v", view, absent, states)
		}
	}
}
