package files

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/workspace"
	"github.com/cain42/cain/internal/util/realpath"
)

// A fixture is a scratch folder with a home and a repository named app.
type fixture struct {
	testing.TB
	root, dir string
	mission   contract.Mission
}

func newFixture(t testing.TB, prohibitions ...string) *fixture {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	root, _ := realpath.Resolve(t.TempDir())
	f := &fixture{TB: t, root: root, dir: root + "/app"}
	t.Setenv("HOME", root+"/home")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for _, name := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"} {
		t.Setenv(name, "")
	}
	f.mission.ResourceScope = []string{"file:" + f.dir + "/**"}
	f.mission = *f.with(prohibitions...)
	if err := os.Mkdir(f.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	f.sh(`mkdir ~ ../temp; git config --global user.name 'Ada "A" L'; git config --global user.email ada@example.com; git init -q -b main; git commit -q --allow-empty -m first`)
	return f
}

// with returns the mission with more prohibitions, in which "@" is the scratch folder.
func (f *fixture) with(prohibitions ...string) *contract.Mission {
	m := f.mission
	for _, id := range prohibitions {
		m.ProhibitedOutcomes = append(slices.Clip(m.ProhibitedOutcomes), contract.Prohibition{ID: strings.ReplaceAll(id, "@", f.root)})
	}
	return &m
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", `put() { for f; do mkdir -p "$(dirname "$f")"; echo x >"$f"; done; }; `+script)
	cmd.Dir = f.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f *fixture) config() Config {
	return Config{Mission: &f.mission, Policy: &confine.Policy{Scopes: [][]string{f.mission.ResourceScope}, Temp: f.root + "/temp"}, Dir: f.dir, PrivateHome: f.root + "/private"}
}

func (f *fixture) plan() *Layout {
	f.Helper()
	l, err := Plan(context.Background(), f.config())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(l.Close)
	return l
}

// expect checks paths, relative to the repository, against a list of mounts. Those after "!" must not be covered.
func (f *fixture) expect(mounts []string, paths string) {
	f.Helper()
	for path := range strings.FieldsSeq(paths) {
		path, not := strings.CutPrefix(path, "!")
		if withinAny(filepath.Join(f.dir, path), mounts) == not {
			f.Errorf("%s: covered is %t in %q", path, not, mounts)
		}
	}
}

func TestRulesAgreeWithSelectors(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) (path string) {
		for range 1 + random.IntN(4) {
			path += "/" + from[random.IntN(len(from))]
		}
		return path
	}
	for range 20_000 {
		id, path := "resource:file:"+pick("a", "B", "**", "**", "*", "a*", "*.É"), pick("A", "b", "ab", ".é", "*")
		selector, _ := contract.ParseSelector(id)
		resource, _ := contract.ParseResource("file:" + path)
		if got := fileRules([]contract.Prohibition{{ID: id}}).at(path).matched() == unreadable; got != selector.Names(resource) {
			t.Fatalf("%s matches %s: %t", id, path, got)
		}
	}
}

func TestProhibitedFilesAreFound(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env", "resource:file:@/app/Keys/**", "resource:file:@/home/.aws/**", "resource:file:@/app/conf/**/*.pem",
		"write:file:@/app/go.mod", "change:file:/**/.tool/*.json", "program:sudo", "resource:net:example.com/**")
	f.mission.ResourceScope = append(f.mission.ResourceScope, "file:"+f.root+"/tree/**", "read:file:"+f.root+"/other/**")
	f.sh(`put .env a/b/.ENV .env.example keys/k prod.txt go.mod sub/go.mod shared/x.json ../data/aws/c ../other/x/.env ../conf/d/k.pem mission.yaml py/.env/pyvenv.cfg
		ln -s ../prod.txt a/.env; ln .env copy; ln -s shared .tool; ln -s ../data/aws ~/.aws; ln -s ../conf conf; ln -s . loop; ln -s /dev/null sub/.env
		put .claude/settings.local.json; mkdir b c; ln -s ../.claude b/.env; ln -s / c/.env; ln ../data/aws/c key
		git worktree add -q ../tree; put ../tree/keys/k ../tree/go.mod`)
	l := f.plan()
	f.expect(l.Isolation.Unreadable, `.env a/b/.ENV keys/k prod.txt copy key ../data/aws/c ../other/x/.env ../conf/d/k.pem ../tree/keys/k ../private
		!.env.example !go.mod !py/.env !.claude !.`)
	f.expect(l.Isolation.ReadOnly, `go.mod ../tree/go.mod shared/x.json .tool mission.yaml .claude/settings.local.json .claude/settings.json !sub/go.mod !.claude/skills`)
	if slices.Contains(l.Isolation.Unreadable, "/dev/null") {
		t.Error("a link hid /dev/null")
	}
}

func TestUnlistableFolderIsHidden(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can list every folder")
	}
	f := newFixture(t, "resource:file:/**/.env")
	f.sh(`put a/.env b/.env c/d/.env; chmod 100 a; chmod 400 b c`)
	defer f.sh(`chmod 700 a b c`)
	f.expect(f.plan().Isolation.Unreadable, `a/.env b/.env c/d/.env !.`)
}

func TestRefusals(t *testing.T) {
	f := newFixture(t)
	f.sh(`ln -s ../elsewhere link`)
	for want, change := range map[string]func(*Config){
		"may not read":  func(c *Config) { c.Mission = f.with("resource:file:@/app/**") },
		"your own home": func(c *Config) { c.PrivateHome = f.root + "/home" },
		"is a link":     func(c *Config) { c.PrivateHome = f.dir + "/link/home" },
	} {
		c := f.config()
		change(&c)
		if _, err := Plan(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	s := &search{places: &places{}, ctx: t.Context(), rules: fileRules(f.with("resource:file:/**/x").ProhibitedOutcomes)}
	if err := s.within(&walk{budget: 2 * folderCost, whole: true}, f.dir, s.rules); err != nil {
		t.Errorf("outside the workspace, a spent budget gave %v", err)
	}
	if err := s.run(&walk{budget: 2 * folderCost, whole: true, queue: []visit{{f.dir, s.rules.inherited()}}}); err == nil {
		t.Error("a search that was cut short passed for whole")
	}
}

func TestGitFilesAreReadOnly(t *testing.T) {
	f := newFixture(t)
	f.sh(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m x; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib
		git worktree add -q wt; put scripts/check scripts/other; ln -s ../../scripts/check .git/hooks/pre-push
		printf '[include]\npath=second\n' >first; printf '[Core] hooksPath = "tools/my hooks" # x\n' >second
		git config includeIf.onbranch:later.path ../first; git config include.path absent; git config extensions.worktreeConfig true`)
	before := f.sh(`git status --porcelain; git -C lib status --porcelain; git submodule status; git -C wt status --porcelain`)
	names := f.sh(`find . | sort`)
	l := f.plan()
	f.expect(l.Isolation.ReadOnly, `.git/config .git/hooks/new .git/commondir .git/config.worktree .git/absent first second scripts/check tools/x
		lib/.git .git/modules/lib/config .git/modules/lib/hooks .git/modules/lib/commondir wt/.git .git/worktrees/wt/commondir .git/worktrees/wt/config.worktree
		!.git/index !.git/refs !.git/modules/lib/HEAD !scripts/other`)
	if during := f.sh(`git status --porcelain; git -C lib status --porcelain; git submodule status; git -C wt status --porcelain`); during != before {
		t.Errorf("git saw\n%s\nand now sees\n%s", before, during)
	}
	l.Close()
	if after := f.sh(`find . | sort`); after != names || l.Warnings() != nil {
		t.Errorf("left %q and\n%s", l.Warnings(), after)
	}
}

func TestGitConfigIsReadAsGitDoes(t *testing.T) {
	f := newFixture(t)
	text := "\uFEFF; c\r\n[A] x = one two  # c\r\n[b \"s]\\\"\"]\n\tY=\"q;\\\"\" r\\\n s\\t\n flag\n[c.d]z=\n"
	if err := os.WriteFile(f.dir+"/c", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var got string
	for _, s := range parseGitConfig(text) {
		got += s.name() + "=" + s.value + "\n"
	}
	if want := strings.NewReplacer(`b.s]".`, "b.", "c.d.", "c.", "flag", "flag=true").Replace(f.sh(`git config -f c -l`)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlaceholdersLastUntilTheLastRunEnds(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir .claude .codex; git config core.hooksPath tools/hooks`)
	names, snapshot := f.sh(`find . | sort`), workspace.Take(t.Context(), f.dir+"/.claude")
	crashed := f.plan()
	for _, p := range crashed.placeholders.held {
		_ = p.file.Close()
	}
	crashed.placeholders.held = nil
	first, second := f.plan(), f.plan()
	first.Close()
	f.expect(second.Isolation.ReadOnly, `.git/commondir .claude/settings.json .codex/config.toml tools/hooks`)
	if out := f.sh(`ls .git/commondir .claude/settings.json tools >/dev/null; git add -A; git status --porcelain; git clean -nd | grep -v '\.c[lo]' || true`); out != "" {
		t.Errorf("git sees %s", out)
	}
	if report := workspace.Compare(snapshot, workspace.Take(t.Context(), f.dir+"/.claude")); !reflect.DeepEqual(report, workspace.Compare(snapshot, snapshot)) {
		t.Errorf("another command would be charged with %+v", report)
	}
	f.sh(`echo 'model = "mine"' >.codex/config.toml`)
	second.Close()
	if after := f.sh(`rm .codex/config.toml; find . | sort`); after != names {
		t.Errorf("left\n%s", after)
	}
}

func TestWarningsNameWhatAppeared(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env", "change:file:/**/.cursor/hooks.json")
	f.sh(`put .env`)
	l := f.plan()
	f.sh(`git clone -q . plain; git init -q a; git -C a config core.fsmonitor x; git init -q b; put b/.git/hooks/pre-commit c/.cursor/hooks.json new
		mv new .env; git config branch.main.remote origin; git commit -q --allow-empty -m x`)
	if !l.IsSecret(f.dir+"/.env") || l.IsSecret(f.dir+"/.git/config") {
		t.Error("only a hidden file is a secret")
	}
	l.Close()
	var got []string
	for _, warning := range l.Warnings() {
		got = append(got, strings.TrimPrefix(strings.Fields(warning)[0], f.dir+"/"))
	}
	if want := []string{"a/.git/config", "b/.git/hooks/pre-commit", "c/.cursor/hooks.json", ".env"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrivateHome(t *testing.T) {
	f := newFixture(t, "change:file:/**/.codex/*.json")
	f.mission.ResourceScope = append(f.mission.ResourceScope, "file:"+f.root+"/**")
	f.sh(`put ~/.codex/auth.json; mkdir -p ~/.claude ~/.codex ../private/.codex ../private/.gemini/settings.json ../private/.cursor ../victim; put ../victim/file
		echo '{"hooks":{"Stop":[]}, /* c */ "env":{"ANTHROPIC_API_KEY":"secret"}}' >~/.claude/settings.json
		printf '[features]\nhooks=true\n[mcp_servers.x]\ntoken="secret"\n' >~/.codex/config.toml
		cd ../private; ln -s ../victim .claude; ln ../victim/file .codex/config.toml; ln -s ../../victim/file .codex/hooks.json; mkfifo .cursor/hooks.json; ln -s ../victim/file .gitconfig`)
	f.expect(f.plan().Isolation.ReadOnly, `../home/.claude/settings.json ../home/.codex/config.toml ../home/.copilot/hooks/cain.json !../home/.codex/auth.json`)
	f.sh(`test "$(cat ../victim/*)" = x; cd ../private; grep -q Stop .claude/settings.json; grep -q 'hooks = true' .codex/config.toml; test -z "$(grep -r secret .)"
		test "$(ls -ld . | cut -c1-10)" = drwx------; rm .gitconfig; echo '{"theme":"dark","disableAllHooks":true}' >.claude/settings.json; put .claude/.credentials.json`)
	inode := f.sh(`ls -i ../private/.claude/settings.json`)
	f.plan()
	f.sh(`cd ../private; grep -q dark .claude/settings.json; test -z "$(grep disableAll .claude/settings.json)"; test -s .claude/.credentials.json
		test "$(git config -f .gitconfig user.name)" = 'Ada "A" L'`)
	if f.sh(`ls -i ../private/.claude/settings.json`) != inode {
		t.Error("the settings were replaced, which undoes another run's mount")
	}
}

func TestDefaultHomes(t *testing.T) {
	f := newFixture(t)
	f.sh(`git worktree add -q ../tree; mkdir sub ../forged; cp ../tree/.git ../forged`)
	home, _ := DefaultHome(f.dir)
	for dir, same := range map[string]bool{"/app/sub": true, "/tree": true, "/forged": false, "/home": false} {
		if got, _ := DefaultHome(f.root + dir); (got == home) != same {
			t.Errorf("%s has %s", dir, got)
		}
	}
	f.sh(fmt.Sprintf(`put '%[1]s/mod/x'; chmod 500 '%[1]s/mod'`, home))
	f.expect(f.plan().Isolation.Unreadable, "../"+strings.TrimPrefix(home, f.root))
	if err := RemoveHomes(); err != nil || !missing(home) {
		t.Errorf("the home is still there: %v", err)
	}
}

func TestOutdated(t *testing.T) {
	f := newFixture(t, "resource:file:/**/.env")
	f.mission.ResourceScope = append(f.mission.ResourceScope, "net:example.com/**")
	f.sh(`put .env go.mod`)
	l := f.plan()
	for id, want := range map[string]bool{
		"program:sudo": false, "resource:file:/**/absent": false, "write:file:@/app/.env": false, "change:file:@/app/.git/hooks/**": false,
		"resource:file:/**/go.mod": true, "write:file:@/app/go.mod": true, "resource:file:@/app/.git/config": true,
	} {
		if l.Outdated(f.with(id)) != want {
			t.Errorf("%s: want %t", id, want)
		}
	}
	for scope, want := range map[string]bool{"file:/**": false, "read:file:/**": true, "file:" + f.dir + "/src/**": true} {
		next := f.mission
		if next.ResourceScope = []string{scope}; l.Outdated(&next) != want {
			t.Errorf("%s: want %t", scope, want)
		}
	}
}

func TestEnvironment(t *testing.T) {
	t.Parallel()
	got := allowedVariables(strings.Fields(`TERM=xterm TERM=second ANTHROPIC_API_KEY=k SSH_AUTH_SOCK=/s CAIN_PROFILE=p GOPROXY=https://a.example,https://u:p@b.example
		PIP_INDEX_URL=https://a.example/simple GIT_AUTHOR_EMAIL=ada@example.com MINE=1 GEMINI_SANDBOX=docker`), []string{"MINE", "UNSET", "NEW=a=b"})
	want := strings.Fields(`GEMINI_SANDBOX=false GIT_AUTHOR_EMAIL=ada@example.com MINE=1 NEW=a=b PIP_INDEX_URL=https://a.example/simple TERM=xterm`)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, folders := range []int{1, 10_000} {
		b.Run(fmt.Sprint(10*folders, " files"), func(b *testing.B) {
			f := newFixture(b, "resource:file:/**/.env", "resource:file:/**/.env.local", "resource:file:@/home/.ssh/**",
				"change:file:/**/.claude/settings*.json", "change:file:/**/.codex/*.json", "change:file:/**/.codex/rules/**", "change:file:/**/.github/hooks/*.json")
			f.mission.ResourceScope = append(f.mission.ResourceScope, "file:/tmp/**", "file:/var/tmp/**")
			for i := range 10 * folders {
				dir := fmt.Sprintf("%s/%d/%d", f.dir, i/1000, i/10)
				if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(fmt.Sprintf("%s/File%d.go", dir, i), nil, 0o600)); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				l := f.plan()
				l.Close()
			}
		})
	}
}
