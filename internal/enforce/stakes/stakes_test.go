package stakes

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/cain42/cain/forecast"
)

const fileCases = `
rm -rf src => 5/3
rm src/b => 1/0
rm src/a src/a => 1/1
rm -f absent => 0/0
rm src => 0/0
rm src/* => 4/3
rm -r src/?* => 5/3
rm src/*.log => 1/1
cd src && rm -r deep => 1/0
rm -rf node_modules => 0/0
rm node_modules/dep/index.js => 0/0
rm -rf /tmp/cain-absent ~/.cache/c => 0/0
rm -rf ~/data => 1/1
rm docs/link => 1/1
rm -r docs/link/ => 1/1
ln -s ~/data new && rm -r new/ => unmeasured
mv docs/link new && rm -r new/ => unmeasured
cp -a docs new && rm -r new/link/* => unmeasured
mv docs/link new && rm new => 1/1
rm -rf "$target" => unmeasured
eval "$line" => unmeasured
rm -rf .git => unmeasured
rm -rf ../other => unmeasured
rm -rf .claude => settings
rm -rf .claude "$target" => settings
rm -rf ~ => settings
echo x > src/a => 1/1
echo x >> src/a => 0/0
sh -c 'git status > src/a' => 1/1
git diff --output=src/a => 1/1
echo x >> .codex/hooks.json => settings
touch src/a; mkdir -p src; chmod -R u+w src => 0/0
sed -i s/1/2/ src/b => 1/0
python3 script.py; make clean => 0/0
mv src/a src/z => 0/0
mv src docs => 0/0
mv src/b src/a => 1/1
mv src/a ~/.cache => 1/1
mv src old && rm -r old => 5/3
mv src/a x; mv src/b x => 1/1
mv .claude old => settings
cp docs/d src => 0/0
cp docs/d src/new => 1/1
cp -r src/. . => settings
tar xf a.tar -C src => unmeasured
tar xf a.tar -C src && rm a.tar => 5/3
tar xf a.tar => settings
ruff format . => unmeasured
find . -delete => settings
find src -delete => 5/3
find . -name '*.log' -delete => 1/1
find . -name deep -type d -exec rm -rf {} + => 1/0
find . -name new -print0 | xargs -0 rm => 1/1
find . -type d -empty -delete => 0/0
find src -maxdepth 1 -type f ! -name a -delete => 3/2
find src \( -name a -o -name c \) -mtime +1 -delete => 2/1
find src -name deep -prune -o -type f -exec rm {} + => 4/3
find src -name deep -prune -o -type f -delete => 5/3
find src -name a -unheard-of -delete => 5/3
find -L docs -delete => unmeasured
find src -name a | xargs -I {} rm {} => 1/1
find src -name debug | xargs -i rm {}.log => 1/1
sl purge => unmeasured
rm src/b; sl strip . => unmeasured
echo 'rm -rf src'; rm src/b => 1/0
`

const gitCases = `
git reset --hard => 2/2
git -C src reset --hard => 2/2
git reset --hard HEAD~1 => 3/2 1 commits
git fetch && git reset --hard @{u} => 3/2 1 commits
git reset --soft HEAD~1 => 0/0 1 commits
git reset src/a => 0/0
git reset --har => unmeasured
git reset --hard "$commit" => unmeasured
git reset --hard absent => unmeasured
git add src && git reset --hard => settings
git -C ../other reset --hard => unmeasured
GIT_DIR=../origin.git git reset --hard => unmeasured
git clean -fd src => 1/1
git clean -fdx src => 2/2
git clean -fdX => 1/1
git clean -fd -e .claude => 2/2
cd src && git clean -f => 1/1
git clean -fdx => settings
git clean -nfdx => 0/0
rm .gitignore && git clean -fd src => 3/2
git reset && git clean -f docs => 2/2
git checkout -- . => 1/1
git checkout src => 1/1
git checkout src/b => 0/0
git checkout HEAD -- . => 2/2
git checkout topic -- docs => 2/1
git restore 'src/*' => 1/1
git restore --staged . => 0/0
git restore -SW docs => 1/1
git switch topic => 0/0
git checkout -b new => 0/0
git switch -f topic => 3/2
git switch hooked => settings
git checkout -B topic => 0/0 2 commits
git merge topic => 0/0
git pull --rebase => 0/0
git merge hooked => settings
git cherry-pick topic => 0/0
git cherry-pick main..hooked => settings
git stash => 0/0
git stash pop => 0/0
git stash -u => settings
git -c some.key=1 stash -u => settings
git stash -u -- src => 0/0
git stash drop => 0/0 1 commits
git stash drop; git stash drop => 0/0 2 commits
git stash clear => 0/0 2 commits
git stash && git stash drop => 2/2 1 commits
git stash pop && git checkout src/b => 0/0 1 commits
git branch -D topic => 0/0 2 commits
git branch -D topic hooked => 0/0 3 commits
git branch -d topic => 0/0
git branch -f topic topic~1 => 0/0 1 commits
git commit -am x && git switch topic && git branch -D main => 2/2 1 commits
git update-ref -d refs/heads/hooked => 0/0 1 commits
git switch topic && git reset --hard HEAD~1 => 3/2 1 commits
git worktree remove --force ../other => 7/1
git rm -rf src => 3/1
git mv src/a src/z => 0/0
git add -A && git commit -m x => 0/0
git read-tree -u --reset HEAD => unmeasured
./make-patch && git apply x.patch => settings
git fetch -pf origin main:topic => unmeasured
git fetch --refmap=+refs/heads/*:refs/heads/* origin topic => unmeasured
git pull origin +main:topic => unmeasured
git clone ../origin.git copy && git -C copy reset --hard => unmeasured
`

func TestLoss(t *testing.T) {
	p := newRepository(t, setUp)
	const state = "find . ../other -type f -exec cksum {} + | sort"
	before := shell(t, p.Dir, state)
	eachCase(t, fileCases+strings.TrimSpace(gitCases), func(line string) string { return brief(p.Line(t.Context(), line).Loss) })
	if shell(t, p.Dir, state) != before {
		t.Error("measuring changed the repository")
	}
	for file, want := range map[string]string{"src/a": "1/1", "src/b": "1/0", "absent": "0/0", ".gemini/settings.json": "settings",
		".Cursor/hooks.json": "settings", ".github/hooks/a.json": "settings", ".github/copilot/settings.local.json": "settings", ".github/a.json": "0/0"} {
		if got := brief(p.Edit(t.Context(), p.Dir+"/"+file).Loss); got != want {
			t.Errorf("edit of %s: got %s, want %s", file, got, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if s := p.Line(ended, "rm -rf src; git push"); s.Loss != nil || s.Push != "" || s.Paths.Root != p.Dir {
		t.Errorf("out of time, it gave %+v", s)
	}
}

type savedBut string

func (s savedBut) Holds(path string) bool { return !strings.HasSuffix(path, string(s)) }
func (s savedBut) HoldsRefs() bool        { return s != "refs" }

func TestUnsavedIsWhatTheRestorePointLacks(t *testing.T) {
	p := newRepository(t, setUp)
	for saved, want := range map[Saved][2]int64{nil: {3, 2}, savedBut("new"): {1, 0}, savedBut("src/b"): {0, 0}, savedBut("refs"): {0, 2}} {
		p.Saved = saved
		loss := forecast.Loss{Files: 5, Bytes: 10, UniqueFiles: 3, UnsavedFiles: want[0], Commits: 2, UnsavedCommits: want[1]}
		if got := p.Line(t.Context(), "rm -r src; git stash clear").Loss; got == nil || *got != loss {
			t.Errorf("%v: got %+v, want %+v", saved, got, loss)
		}
	}
}

func TestPush(t *testing.T) {
	p := newRepository(t, setUp)
	push := func(line string) string { return cmp.Or(string(p.Line(t.Context(), line).Push), "unmeasured") }
	eachCase(t, `
git push => default_branch
git push origin topic => branch
git push origin topic main => default_branch
git push origin topic:refs/heads/main => default_branch
git push origin HEAD:topic => branch
git push origin heads/main => default_branch
git push origin : => default_branch
git push --all => default_branch
git push https://example.com/r.git topic => unknown_remote
git push fork topic => unknown_remote
git remote set-url origin https://example.com/r.git && git push origin topic => unknown_remote
git switch hooked && git push => branch
git checkout -b new && git commit -am "$(date)" && git push -u origin HEAD 2>&1 | tail => branch
git switch hooked; git push origin HEAD => default_branch
git switch hooked || git push => default_branch
true || git switch hooked && git push => default_branch
git switch hooked && git push origin HEAD:main => default_branch
git switch hooked && git push && git switch main && git push => default_branch
git switch "$branch" && git push => unmeasured
git push origin "$branch" => unmeasured
git config remote.origin.push topic:main && git push origin topic => unmeasured
git -c push.default=matching push => unmeasured
git tag v1 && git push origin v1 => unmeasured
git -C ../other push => unmeasured
git -C src push origin topic => branch
git switch hooked && git clone ../origin.git copy && cd copy && git push => unmeasured
git switch hooked && git worktree add copy main && git -C copy push => unmeasured
git switch hooked && rm -r docs && gh repo clone a/b docs && cd docs && git push => unmeasured
git switch hooked && ./fetch-sources && cd sources && git push => unmeasured
git clone ../origin.git copy && git switch hooked && git push => branch
ssh host git push origin topic => unmeasured
`, push)
	shell(t, p.Dir, "git checkout -qfb work --track origin/main")
	for _, step := range [][2]string{
		{"true", "git push => branch\nwhile read x; do git push; git switch main; done => default_branch"},
		{"git config push.default upstream", "git push => default_branch\ngit push origin work => default_branch\ngit push origin work:work => branch"},
		{"git config push.default matching", "git push => default_branch"},
		{"git config remote.origin.push HEAD:main", "git push => default_branch\ngit push origin work => unmeasured"},
		{"git config remote.pushDefault ../elsewhere", "git push => unknown_remote"},
		{"git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev; git update-ref refs/remotes/origin/dev HEAD", "git push origin HEAD:dev => default_branch"},
		{"git remote set-head origin -d", "git push origin HEAD:dev => branch\ngit push origin HEAD:master => default_branch"},
	} {
		shell(t, p.Dir, step[0])
		eachCase(t, step[1], push)
	}
}

func TestNoConfiguredProgramRuns(t *testing.T) {
	p := newRepository(t, setUp+`
printf '#!/bin/sh\ntouch "$HOME/ran"; cat\n' >"$HOME/program"; chmod +x "$HOME/program"
echo '* filter=mark diff=mark' >.git/info/attributes
for key in filter.mark.clean filter.mark.smudge diff.mark.textconv diff.external core.fsmonitor core.pager pager.status gpg.program; do
	git config $key "$HOME/program"
done
git config filter.mark.required true; git config alias.undo "!$HOME/program"; git config log.showSignature true
cp "$HOME/program" .git/hooks/post-index-change; cp "$HOME/program" .git/hooks/reference-transaction
touch -t 202001010000 src/b`)
	eachCase(t, `
git undo => unmeasured
rm -r src => 5/3
git reset --hard HEAD~1 => 3/2 1 commits
git clean -fdx src => 2/2
git cherry-pick topic; git merge topic; git stash clear => 0/0 2 commits
git worktree remove --force ../other => 7/1
`, func(line string) string { return brief(p.Line(t.Context(), line).Loss) })
	if _, err := os.Stat(p.Paths.Home + "/ran"); err == nil {
		t.Fatal("a program of the repository ran")
	}
	shell(t, p.Dir, `git status; test -e "$HOME/ran"`)
}

func TestChangesThatGitIsToldToOverlook(t *testing.T) {
	p := newRepository(t, `git init -q; for f in a b c; do echo 1 >$f; done; git add .; git commit -qm first
git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 2 >a; echo 2 >b
echo staged >gone; git add gone; rm gone
mkdir dotfiles; echo {} >dotfiles/claude; mkdir .claude; ln -s ../dotfiles/claude .claude/settings.json`)
	eachCase(t, "rm a b c => 3/2\ngit reset --hard => 3/3\nrm -r dotfiles => settings", func(line string) string { return brief(p.Line(t.Context(), line).Loss) })
}

func TestOutsideARepository(t *testing.T) {
	p := newRepository(t, "echo 1 >a")
	if p.Paths.Root != "" {
		t.Skip("the temporary folder is in a repository")
	}
	eachCase(t, "rm a => 1/1\ngit clean -f => unmeasured", func(line string) string { return brief(p.Line(t.Context(), line).Loss) })
}

func TestNoWordOfTheLineBecomesAFlagOfTheMeasurement(t *testing.T) {
	p := newRepository(t, setUp+`
printf '#!/bin/sh\ntouch "$HOME/ran"\n' >"$HOME/program"; chmod +x "$HOME/program"
cd ../other; git switch -qc side topic~1; echo s >t; git commit -qam side; git merge -qs ours -m both topic; cd ../app
echo 't merge=mark' >.git/info/attributes; git config merge.mark.driver "$HOME/program"; git config log.diffMerges remerge`)
	const state = `find "$HOME" -type f -exec cksum {} + | sort`
	for _, line := range []string{
		"git cherry-pick -m 1 side", "git cherry-pick -- --output=src/a topic", "git revert -- --output=new",
		"git clean -fd -e '' -- --no-dry-run src", "git clean -fd --exclude= -- --no-dry-run docs", "git clean -dx --force=e -- --no-dry-run src",
		"git clean -dx -f --force=e -- --no-dry-run src",
	} {
		before := shell(t, p.Dir, state)
		if p.Line(t.Context(), line); shell(t, p.Dir, state) != before {
			t.Errorf("measuring %q changed a file", line)
		}
	}
}
