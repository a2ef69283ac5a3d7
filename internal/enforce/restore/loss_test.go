package restore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestFileReplacedByOneTooLargeComesBackOnceThatIsMoved(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.limits.File = 2000
	s.sh("echo a > a; echo b > b")
	id := s.act("head -c 3000 /dev/zero > a; rm b; mkfifo b")
	s.undo(Selection{Action: id}, "a", "b")
	s.sh("mv a large; rm b")
	s.undo(Selection{Action: id})
	s.expectOutput("cat a b; wc -c < large", "a b 3000")
}

func TestUndoLeavesTheBranchOfAnotherWorktree(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ here, there, branch string }{{"work", "linked", "topic"}, {"linked", "work", "main"}} {
		s := with("git worktree add -q ../linked topic")(t)
		s.dir += "/../" + c.here
		s.dir = s.open().Root
		s.act("rm src/clean; git -C ../" + c.there + " commit -q --allow-empty -m meanwhile")
		s.undo(Selection{}, ".git/refs/heads/"+c.branch)
		s.expectOutput("cat src/clean; git log -1 --format=%s "+c.branch+"; git log -g -1 --format=%s "+c.branch, "src/clean meanwhile meanwhile")
	}
}

func TestUndoKeepsLaterCommitsOfANestedRepository(t *testing.T) {
	t.Parallel()
	const (
		create = "git init -q --template= $R; echo 1 > $R/a; git -C $R add a; git -C $R commit -qm one"
		commit = "echo 2 > $R/b; git -C $R add b; git -C $R commit -qm two"
		mine   = "git -C $R checkout -qb mine; git -C $R commit -q --allow-empty -m mine"
	)
	for name, c := range map[string]struct{ dir, before, action string }{
		"made by the action": {"lib", "", create},
		"made at the root":   {".", "", create},
		"committed to":       {"lib", create, commit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, at := newScratch(t), "R="+c.dir+"\n"
			s.sh(at + c.before)
			s.act(at + c.action)
			s.sh(at + mine)
			undos, err := Prepare(t.Context(), s.store, s.dir, Selection{})
			s.check(err)
			s.check(undos[0].Apply(t.Context()))
			s.expectOutput(at+"git -C $R fsck --no-dangling >/dev/null 2>&1; git -C $R show mine:a", "1")
		})
	}
	s := newScratch(t)
	s.act("R=lib\n" + create)
	s.undo(Selection{})
	s.expectOutput("ls -A", "")
}

func TestRepackingALargeRepositoryExpiresNoAction(t *testing.T) {
	t.Parallel()
	s := with("head -c 300000 /dev/urandom > large; git add large; git commit -qm large large; git gc -q")(t)
	s.limits.Store = 200000
	before := s.state()
	s.act("rm -r src")
	s.act("git stash clear; git branch -qD topic" + prune)
	s.check(store(s.store).expire(s.limits, time.Now().Add(time.Hour)))
	s.undo(Selection{Session: "session"})
	s.expect(before)

	s.act("git stash clear; git branch -qD topic; git commit -q --allow-empty -m two" + prune)
	s.act("git commit -q --allow-empty -m three" + prune)
	id := s.act("rm 'src/new file'")
	s.check(store(s.store).expire(s.limits, time.Now().Add(2*lateFinish)))
	s.expectOutput("find ../store -type f -links 1 -size +200k", "")
	s.undo(Selection{Action: id})
	s.expectOutput("cat 'src/new file'", "new")
}

func TestObjectThatCameBackIsKeptAgain(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.act("git stash clear" + prune)
	s.check(store(s.store).expire(s.limits, time.Now()))
	s.undo(Selection{})
	before := s.state()
	id := s.act("git stash clear" + prune)
	actions, err := History(t.Context(), s.store, s.dir, Selection{Action: id})
	s.check(err)
	s.check(store(s.store).expire(s.limits, actions[0].Began.Add(s.limits.Age))) // the earlier actions are now too old
	s.undo(Selection{Action: id})
	s.expect(before)
	s.sh("git fsck --no-dangling")
}

// powerCut returns a function that empties every file in a folder which has not been flushed since this call.
func (s *scratch) powerCut() func(folder string) {
	var flushed sync.Map
	real := flush
	s.Cleanup(func() { flush = real })
	flush = func(file *os.File) error {
		link := filepath.Join(s.TempDir(), "kept") // so that no other file gets its inode
		_ = os.Link(file.Name(), link)
		flushed.Store(stampAt(link).Inode, true)
		return nil
	}
	return func(folder string) {
		s.check(filepath.WalkDir(folder, func(path string, d fs.DirEntry, err error) error {
			if _, ok := flushed.Load(stampAt(path).Inode); err != nil || ok || !d.Type().IsRegular() || strings.Contains(path, "/git/objects/") {
				return err
			}
			return os.Truncate(path, 0)
		}))
	}
}

func TestPowerCutLosesNothing(t *testing.T) { // not parallel, since it replaces flush
	for _, finished := range []bool{false, true} {
		s := newRepository(t)
		before, cut := s.state(), s.powerCut()
		id := s.begin()
		s.sh("rm -r src; git stash clear; echo new > docs/guide")
		if finished {
			_, err := Finish(t.Context(), s.store, id)
			s.check(err)
		}
		after := s.state()
		cut(s.store)
		s.undo(Selection{})
		cut(s.store)
		cut(s.dir + "/src")
		s.expect(before)
		s.undo(Selection{})
		s.expect(after)
	}
}

func TestFullDiskGivesNoPoint(t *testing.T) { // not parallel, since it replaces flush
	s, real := newScratch(t), flush
	defer func() { flush = real }()
	s.sh("echo a > a")
	flush = func(*os.File) error { return syscall.ENOSPC }
	if err := begin(t.Context(), s.open(), "refused"); err == nil {
		t.Fatal("an action began")
	}
	flush = real
	s.act("echo b > a")
	flush = func(*os.File) error { return syscall.ENOSPC }
	undos, err := Prepare(t.Context(), s.store, s.dir, Selection{})
	s.check(err)
	if err := undos[0].Apply(t.Context()); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	s.expectOutput("cat a", "b")
	flush = real
	s.undo(Selection{})
	s.expectOutput("cat a", "a")
}
