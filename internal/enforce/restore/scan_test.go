package restore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/workspace"
)

func (s *scratch) describeScan(only ...string) map[string]string {
	scan, err := s.open().Scan(s.Context(), only...)
	s.check(err)
	all := map[string]string{}
	for _, f := range scan.Files {
		var words []string
		for i, set := range []bool{f.Tracked, f.InGit, f.Ignored, f.Regenerated, f.TooLarge} {
			if set {
				words = append(words, []string{"tracked", "git", "ignored", "regenerated", "large"}[i])
			}
		}
		all[f.Path] = strings.Join(words, " ")
	}
	return all
}

func TestScanClassifiesFiles(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.limits.File = 2000
	s.sh(`mkdir -p build dist docs/target .tox .venv; printf 'dist\ntarget\n.tox\n.venv/*\n!.venv/keep\n' >> .gitignore; echo {} > package.json
		touch build/a dist/a docs/target/a .tox/a .venv/keep src/clean; git add -f .tox/a; head -c 2001 /dev/zero > big`)
	got := s.describeScan()
	for path, want := range map[string]string{"src/clean": "tracked git", "src/link": "tracked git", "src/edited": "tracked", "src/new file": "",
		"src/debug.log": "ignored", "src/empty/": "", "big": "large", "node_modules/": "ignored regenerated", "dist/": "ignored regenerated",
		"build/a": "", "docs/target/a": "ignored", ".tox/a": "tracked git", ".venv/keep": "",
		"node_modules/lib/": "not listed", "dist/a": "not listed", ".git/": "not listed"} {
		words, listed := got[path]
		if !listed {
			words = "not listed"
		}
		if words != want {
			t.Errorf("%s is %q, want %q", path, words, want)
		}
	}
	want := map[string]string{"src/": "tracked", "src/link": "tracked git", "src/clean": "tracked git"}
	if diff := cmp.Diff(want, s.describeScan("src/link", "../elsewhere", ".git/config")); diff != "" {
		t.Errorf("a scan of named files (-want +got):\n%s", diff)
	}
	scan, err := s.open().Scan(t.Context())
	s.check(err)
	staged, err := scan.Staged(t.Context())
	s.check(err)
	if !cmp.Equal(staged, map[string]bool{"src/staged": true, ".tox/a": true}) || len(scan.Below("src/deep")) != 2 {
		t.Errorf("staged %v, and below src/deep %v", staged, scan.Below("src/deep"))
	}
	s.limits.Entries = 5
	if _, err := s.open().Scan(t.Context()); !errors.Is(err, ErrTooManyFiles) {
		t.Errorf("past the limit on files: %v", err)
	}
}

func TestNoConfiguredProgramRuns(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.sh(`mkdir .git/hooks; printf '#!/bin/sh\necho $0 >> %s/../ran\ncat\n' "$PWD" > .git/program; chmod +x .git/program
		git update-index --split-index; echo '* filter=f diff=f' > .gitattributes; touch src/clean
		for hook in reference-transaction post-index-change post-checkout; do cp .git/program .git/hooks/$hook; done
		for key in core.fsmonitor filter.f.clean filter.f.smudge diff.f.command core.pager; do git config $key "$PWD/.git/program"; done`)
	scan, err := s.open().Scan(t.Context())
	s.check(err)
	_, err = scan.Staged(t.Context())
	s.check(err)
	s.act("rm -r src .git/refs/stash .git/objects/??")
	s.undo(Selection{})
	s.sh("test ! -e ../ran; git status < /dev/null; test -e ../ran")
}

func TestEditInPlaceIsSeen(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("git init -q --template=; echo 00 > a; git add a")
	path := s.dir + "/a"
	for _, text := range []string{"01\n", "02\n", "03\n", "04\n"} {
		info, err := os.Stat(path)
		s.check(err)
		for text > "03" && stampAt(path).recentAt(time.Now().UnixNano()) { // so that the stamp is trusted
			time.Sleep(5 * time.Millisecond)
		}
		id := s.begin()
		s.check(errors.Join(os.WriteFile(path, []byte(text), 0), os.Chtimes(path, info.ModTime(), info.ModTime())))
		report, err := Finish(t.Context(), s.store, id)
		s.check(err)
		if !cmp.Equal(report.Changed, []string{path}) {
			t.Fatalf("writing %q changed %q", text, report.Changed)
		}
	}
}

// On a file system with coarse times, a second write can leave the whole stamp as it was.
func TestRecentStampIsNotTrusted(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo 1 > a")
	w, first := s.open(), stampAt(s.dir+"/a")
	save := func() string {
		scan, err := w.Scan(t.Context())
		s.check(err)
		scan.started, scan.Files[0].stamp = first.Ctime+1e6, first
		point, err := w.Save(t.Context(), scan)
		s.check(err)
		return point.find("a").Value
	}
	before := save()
	if s.sh("echo 2 > a"); save() == before {
		t.Fatal("the edit was missed")
	}
}

func TestFinishReports(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	output, err := os.Create(s.dir + "/output")
	s.check(err)
	defer output.Close()
	id := s.begin()
	s.sh("git status > output; rm src/clean; printf 12345 > made; printf 12 >> src/edited; mv src/run run; git branch new")
	got, err := Finish(t.Context(), s.store, id, output)
	s.check(err)
	want := &workspace.Report{BytesWritten: 7, Observation: api.Observation{Effects: []string{"delete", "write"}}}
	for _, path := range []string{".git/refs/heads/new", "made", "run", "src/clean", "src/edited", "src/run"} {
		want.Changed = append(want.Changed, s.dir+"/"+path)
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(workspace.Report{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := Finish(t.Context(), s.store, id); !errors.Is(err, ErrNotBegun) {
		t.Errorf("finishing twice: %v", err)
	}
}

func TestInterruptedSaveGivesNoPoint(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("echo a > a")
	scan, err := s.open().Scan(t.Context())
	s.check(err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if point, err := s.open().Save(ctx, scan); err == nil || point.Holds("a") {
		t.Fatalf("got %v, %v", point, err)
	}
	s.act("rm a")
	s.undo(Selection{})
	s.expectOutput("cat a", "a")
}

func TestStoreIsPrivateAndWithinItsLimits(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.store = s.dir + "/store" // which no scan may list
	s.sh("head -c 10000 /dev/zero > a; cp a b")
	s.act("echo >> a; rm b")
	s.act("echo >> a")
	s.act("rm a")
	contents := func() (n int) {
		s.check(filepath.WalkDir(s.store, func(path string, d fs.DirEntry, err error) error {
			if info, _ := os.Lstat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			if strings.Contains(path, "/contents/") && !d.IsDir() {
				n++
			}
			return err
		}))
		return n
	}
	if n := contents(); n != 3 {
		t.Fatalf("%d contents are stored, want 3", n)
	}
	s.limits.Store = 25000
	s.check(store(s.store).expire(s.limits, time.Now().Add(time.Hour)))
	if actions, _ := History(t.Context(), s.store, s.dir, Selection{}); contents() != 2 || len(actions) != 2 {
		t.Fatalf("%d contents and %d actions are left, want the newest 2", contents(), len(actions))
	}
	s.undo(Selection{Session: "session"})
	s.expectOutput("wc -c < a", "10001")
	s.check(store(s.store).expire(s.limits, time.Now().Add(s.limits.Age+time.Hour)))
	s.expectOutput("find store -type f | sort", "store/expired store/lock")
}

func TestPrunedObjectsOutliveExpiryWhileNeeded(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := s.state()
	s.act("git stash clear; git branch -qD topic" + prune)
	for range 2 {
		s.check(store(s.store).expire(s.limits, time.Now().Add(time.Hour)))
	}
	s.undo(Selection{})
	s.expect(before)
	s.sh("git fsck --no-dangling")
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\xff", 120)))
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + strings.Repeat("\x00", 100)))
	f.Add(encodeEntries([]entry{{Path: "a", Value: "b", Blob: "c", Staged: "d", Size: 1}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, ok := parseIndex(data, 20); ok && len(entries)*62 > len(data) {
			t.Fatalf("%d entries in %d bytes", len(entries), len(data))
		}
		if entries, err := decodeEntries(data); err == nil && string(encodeEntries(entries)) != string(data) {
			t.Fatal("a point changed when it was read and written")
		}
	})
}

func TestSavingIsNoChangeToAnObserver(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	before := workspace.Take(t.Context(), s.dir)
	s.begin()
	if report := workspace.Compare(before, workspace.Take(t.Context(), s.dir)); len(report.Changed) > 0 {
		t.Fatalf("saving changed %q", report.Changed)
	}
}
