package files

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cain42/cain/internal/enforce/confine"
)

// inside runs a script under the fixture's layout, and returns its output.
func (f *fixture) inside(script string, meanwhile ...func(*confine.Namespaces)) string {
	f.Helper()
	if err := confine.Probe(); err != nil {
		f.Skip(err)
	}
	l, policy := f.plan(), f.config().Policy
	defer l.Close()
	policy.ABI, policy.Isolation = confine.ABI(), &l.Isolation
	namespaces, err := policy.Isolate()
	if err != nil {
		f.Fatal(err)
	}
	defer namespaces.Kill()
	out, err := os.Create(f.root + "/output")
	if err != nil {
		f.Fatal(err)
	}
	defer out.Close()
	spec := confine.Spec{Path: "/bin/sh", Argv: []string{"sh", "-c", script}, Dir: f.dir, Env: l.Environment(os.Environ(), nil), Files: [3]*os.File{nil, out, out}}
	if err := namespaces.Start(spec); err != nil {
		f.Fatal(err)
	}
	for _, do := range meanwhile {
		do(namespaces)
	}
	for range namespaces.Statuses() { //nolint:revive // until it ends
	}
	text, _ := os.ReadFile(out.Name())
	return string(text)
}

func TestGitInside(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env")
	f.mission.ResourceScope = append(f.mission.ResourceScope, "file:"+f.root+"/remote/**")
	f.sh(`put a .env mission.yaml .claude/settings.local.json; git add a; git commit -qm a; echo /.claude/settings.local.json >>.git/info/exclude
		git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main main:other`)
	script := `try() { out=$(sh -c "$2" 2>&1) && got=works || got=fails; [ $got = "$1" ] || echo "$2 $got: $out"; }` + "\n"
	for line := range strings.Lines(`works echo b >b; git add -A && git commit -m b && test -z "$(git status --porcelain)"
		works git checkout -b topic && git mv b c && git commit -m c
		works echo more >>a; git stash && git stash pop && git commit -am more
		works echo u >u; git stash -u && git stash pop && git clean -fd
		works git push -u origin topic && git push
		fails git pull
		works git pull origin topic
		works git checkout other && git checkout topic
		works git checkout -b new origin/main
		fails git branch -m newer
		works git checkout topic && git branch -D newer
		works git rebase main && git gc && git fetch
		works git clone -b main ../remote sub && git -C sub config a.b c && rm -r sub
		works git init fresh && rm -r fresh
		works git worktree add wt && git worktree remove wt
		works git config --global a.b c
		works mkdir .claude/skills
		fails git init
		fails git remote add second x
		fails git config core.fsmonitor x
		fails echo x >.git/hooks/pre-commit
		fails echo ../x >.git/commondir
		fails mv .git old
		fails mv .claude old
		fails echo x >.claude/settings.json
		fails echo x >~/.claude/settings.json
		fails echo x >mission.yaml
		fails cat .env
		fails ls ../private`) {
		want, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		script += "try " + want + " '" + command + "'\n"
	}
	if out := f.inside(script + "echo done"); out != "done\n" {
		t.Error(out)
	}
}

func TestBarePushInside(t *testing.T) {
	for _, setting := range []string{"--global push.default current", "--global push.default simple", "push.default upstream"} {
		f := newFixture(t)
		f.sh(`git init -q --bare remote; git remote add origin ./remote; git config ` + setting)
		if out := f.inside(`git checkout -qb topic && git push -q && git -C remote branch`); !strings.HasSuffix(out, "  topic\n") {
			t.Errorf("%s: %s", setting, out)
		}
	}
}

func TestReplacedFilesAreProtectedAgain(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env")
	f.sh(`put .env`)
	const script = `until [ -e go ]; do sleep 0.01; done; exec 2>/dev/null; git config a.b; echo >>.git/config || echo kept; cat .env || echo hidden`
	out := f.inside(script, func(inside *confine.Namespaces) {
		replaced := make(chan string, 16)
		go func() { _ = inside.KeepGuards(t.Context(), func(path string) { replaced <- path }) }()
		for _, step := range [][2]string{{"git config a.b 1", ".git/config"}, {"git config a.b 2", ".git/config"}, {"rm .env; put .env", ".env"}} {
			f.sh(step[0])
			select {
			case path := <-replaced:
				if path != f.dir+"/"+step[1] {
					t.Errorf("after %s: %s", step[0], path)
				}
			case <-time.After(time.Minute):
				t.Errorf("%s went unnoticed", step[0])
			}
		}
		f.sh("put go")
	})
	if out != "2\nkept\nhidden\n" {
		t.Error(out)
	}
}

func TestTrackedSecretInside(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env")
	f.sh(`put .env; git add .env; git commit -qm env`)
	notes := f.plan().Notes()
	if len(notes) != 1 {
		t.Fatalf("notes: %q", notes)
	}
	_, remedy, _ := strings.Cut(notes[0], "until you run: ")
	f.sh(remedy)
	if out := f.inside(`echo a >a; git add -A && git commit -qm a && git status --porcelain && echo done`); out != "done\n" || f.plan().Notes() != nil {
		t.Error(out)
	}
}
