package restore

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

const prune = "; git reflog expire --expire=now --all; git gc -q --prune=now"

func TestUndoRestoresEverything(t *testing.T) {
	for name, c := range map[string]struct{ needs, script string }{
		"rm":           {"rm", "rm -rf src"},
		"reset":        {"git", "git reset -q --hard"},
		"clean":        {"git", "git clean -qfdx src"},
		"stash clear":  {"git", "git stash clear"},
		"branch":       {"git", "git branch -qD topic"},
		"python":       {"python3", `python3 -c 'import shutil; shutil.rmtree("src")'`},
		"make":         {"make", `printf 'clean:\n\trm -rf $(OUT)src docs *.log\n' | make -s -f - clean`},
		"stash drop":   {"git", "git stash drop -q 'stash@{1}'"},
		"commit":       {"git", "git checkout -qb a/b; git commit -qam two; git tag -d v1; git pack-refs --all"},
		"pruned":       {"git", "git checkout -q --orphan new; git rm -qrf .; git commit -q --allow-empty -m new; git stash clear; git branch -qD main topic; git tag -d v1" + prune},
		"kinds swap":   {"rm", "rm -r src/deep src/clean src/link; echo x > src/deep; mkdir -p src/clean/a src/link; rm -r docs; ln -s src docs"},
		"modes":        {"chmod", "chmod 700 src src/clean; chmod 4755 src/run"},
		"ignore rules": {"rm", "rm .gitignore"},
		"odd names":    {"mv", `mv src/clean "$(printf 'a\nb')"; mv src/edited ':(top)*'`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.needs); err != nil {
				t.Skip(err)
			}
			s := newRepository(t)
			before := s.state()
			s.act(c.script)
			s.sh("git status") // which rewrites the index
			after := s.state()
			s.undo(Selection{})
			s.expect(before)
			s.sh("git fsck --no-dangling; test -f node_modules/lib/index.js")
			s.undo(Selection{})
			s.expect(after)
		})
	}
}

func TestUndoInOtherLayouts(t *testing.T) {
	const script = "git reset -q --hard; git stash clear; git branch -qD topic; rm -r src"
	for name, prepare := range map[string]func(t *testing.T) *scratch{
		"sha256":      func(t *testing.T) *scratch { return newRepository(t, "--object-format=sha256") },
		"index 4":     with("git update-index --index-version 4; git add -N 'src/new file'"),
		"split index": with("git update-index --split-index"),
		"nested":      with("git clone -q --template= . src/nested; echo own > src/nested/own"),
		"linked": func(t *testing.T) *scratch {
			s := with("git worktree add -q ../linked; cd ../linked; echo x >> src/clean; git add src; echo y > src/untracked")(t)
			s.dir += "/../linked"
			s.dir = s.open().Root
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(t)
			before := s.state()
			s.act(script)
			s.undo(Selection{})
			s.expect(before)
		})
	}
}

func with(script string) func(*testing.T) *scratch {
	return func(t *testing.T) *scratch {
		s := newRepository(t)
		s.sh(script)
		return s
	}
}

func TestUndoAfterTheRepositoryIsDeleted(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := s.state()
	s.act("cd ..; rm -rf work")
	s.undo(Selection{})
	s.expect(before)
	s.sh("git fsck --no-dangling")
}

func TestUndoSkipsWhatChangedSince(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.act("rm src/clean src/edited; mkdir made; echo 1 > made/a; echo 2 > made/b; git branch -qD topic")
	s.sh("echo mine > src/clean; echo mine >> made/a; git branch topic")
	s.undo(Selection{}, ".git/refs/heads/topic", "made/", "made/a", "src/clean")
	s.expectOutput("cat src/clean src/edited made/*", "mine src/edited more 1 mine")
}

func TestUndoDeletesNothingThatWasNotCovered(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.limits.File = 2000
	s.sh("head -c 3000 /dev/zero > big; cp big big2")
	s.act("rm .gitignore big; echo >> big2; cp big2 big3; mkdir -p app/__pycache__; echo __pycache__ > app/.gitignore; echo > app/__pycache__/a; echo > node_modules/new")
	s.undo(Selection{}, "app/", "big", "big2", "big3")
	s.sh("ls big2 big3 app/__pycache__/a node_modules/new node_modules/lib/index.js .gitignore")
}

func TestUndoFollowsNoLink(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.act("rm docs/guide src/deep/private; echo same > docs/made")
	s.sh("mkdir ../outside; echo same > ../outside/made; rm -r docs src/deep; ln -s ../outside docs; ln -s empty src/deep")
	s.undo(Selection{}, "docs/guide", "src/deep/private")
	s.expectOutput("ls -A ../outside; ls -A src/empty", "made")

	s.sh("cd ..; mv work moved; ln -s outside work")
	if _, err := Prepare(t.Context(), s.store, s.dir, Selection{Session: "session"}); err == nil {
		t.Fatal("planned an undo through a link in the root's place")
	}
}

func TestUndoWithoutAReportedEnd(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := s.state()
	first := s.begin()
	s.sh("rm -r src")
	s.act("echo edit > docs/guide", "docs/guide")
	s.begin() // which never runs
	s.act("echo 1 > later")
	s.undo(Selection{Action: first})
	s.expectOutput("cat docs/guide later src/clean", "edit 1 src/clean")
	s.begin()
	s.sh("rm later docs/guide")
	s.undo(Selection{})
	s.expectOutput("cat docs/guide later", "edit 1")
	s.undo(Selection{Session: "session"})
	s.expect(before)
}

func TestUndoOfASessionOutsideARepository(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo 0 > a; ln -s a link")
	before := s.state()
	s.act("echo 1 > link", "link")
	s.act("mkdir -p x/y; echo 2 > x/y/z", s.dir+"/x/y/z")
	s.act("echo 3 > a; rm x/y/z")
	s.act("cat a")
	after := s.state()
	if u := s.undo(Selection{Session: "session"}); len(u.Actions) != 3 {
		t.Fatalf("undid %v", u.Actions)
	}
	s.expect(before)
	s.undo(Selection{})
	s.expect(after)
	if _, err := Prepare(t.Context(), s.store, s.dir, Selection{Action: "action-"}); err == nil {
		t.Fatal("an ambiguous id was accepted")
	}
	if _, err := Prepare(t.Context(), s.store, t.TempDir(), Selection{}); !errors.Is(err, ErrNothingToUndo) {
		t.Fatalf("in another folder: %v", err)
	}
}

func TestUndoGoesOnAfterAFailure(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := s.state()
	s.act("git reset -q --hard")
	s.sh("touch .git/index.lock")
	s.undo(Selection{}, ".git/index")
	s.sh("rm .git/index.lock")
	s.undo(Selection{})
	s.expect(before)
}

func TestDamagedCopyIsNotRestored(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo old > a")
	s.act("echo new > a")
	s.sh(`echo bad > $(grep -rlx old ../store/contents)`)
	if u := s.undo(Selection{}, "a"); !u.Skipped[0].Failed {
		t.Fatal("not reported as a failure")
	}
	s.expectOutput("ls -A; cat a", "a new")
}

func TestUndoInAReadOnlyFolder(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("mkdir d; echo a > d/a; chmod 555 d")
	defer s.sh("chmod 755 d")
	before := s.state()
	s.act("chmod 755 d; rm -r d")
	s.undo(Selection{})
	s.expect(before)
}

func TestConcurrentActions(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := s.state()
	errs := make([]error, 8)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			id, only := fmt.Sprint("action", i), []string{fmt.Sprint("file", i)}
			errs[i] = errors.Join(begin(t.Context(), s.open(), id, only[:i%2]...), os.WriteFile(s.dir+"/"+only[0], []byte(id), 0o644))
			_, err := Finish(t.Context(), s.store, id)
			errs[i] = errors.Join(errs[i], err)
		})
	}
	wg.Wait()
	s.check(errors.Join(errs...))
	s.undo(Selection{Session: "session"})
	s.expect(before)
}

func TestOverlappingActionsAreUndoneTogether(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo 0 > a")
	outer := s.begin()
	s.sh("echo 1 > a")
	s.act("echo 2 > a")
	_, err := Finish(t.Context(), s.store, outer)
	s.check(err)
	s.undo(Selection{Session: "session"})
	s.expectOutput("cat a", "0")
}

func TestChangesGoToTheLatestUnfinishedAction(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo 0 > a")
	for range maxRunning + 3 {
		s.begin()
	}
	last := s.begin()
	s.sh("rm a")
	for range 2 { // before and after a later point ends them
		actions, err := History(t.Context(), s.store, s.dir, Selection{})
		s.check(err)
		if len(actions) != 1 || actions[0].ID != last || actions[0].Finished {
			t.Fatalf("got %+v, want only %s", actions, last)
		}
		s.begin()
	}
	if running, _ := s.open().running(); len(running) > maxRunning+1 {
		t.Fatalf("%d actions keep their points", len(running))
	}
}

func TestDamagedPointStopsOnlyItsOwnUndo(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo 0 > a")
	first := s.act("echo 1 > a")
	s.begin()
	s.sh("for point in ../store/workspaces/*/points/*; do echo >> $point; done")
	if _, err := Prepare(t.Context(), s.store, s.dir, Selection{}); !errors.Is(err, errDamagedPoint) {
		t.Fatalf("got %v", err)
	}
	s.undo(Selection{Action: first})
	s.act("rm a")
	s.undo(Selection{})
	s.expectOutput("cat a", "0")
}
