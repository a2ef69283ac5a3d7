package restore

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// expectNowhere fails if a file below a folder has, or leads to, a text.
func (s *scratch) expectNowhere(text, folder string) {
	s.Helper()
	s.check(filepath.WalkDir(folder, func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			s.Errorf("%s has %q", path, text)
		}
		return err
	}))
}

func TestSaveCopiesNothingThroughALink(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has isolated commands")
	}
	for name, script := range map[string]string{
		"a folder, since the scan": "rm -r src; ln -s ../outside src",
		"an object":                "mkdir -p .git/objects/ab; ln -s \"$PWD/../outside/edited\" .git/objects/ab/cdef",
		"a folder of objects":      "rm -r .git/objects/pack; ln -s ../../../outside/pack .git/objects/pack",
		"all objects":              "rm -r .git/objects; ln -s ../../outside .git/objects",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRepository(t)
			s.sh("mkdir -p ../outside/pack; echo not-for-the-agent | tee ../outside/edited ../outside/pack/pack-ab.pack; ln -s not-for-the-agent ../outside/dangling")
			w := s.open()
			scan, err := w.Scan(t.Context())
			s.check(err)
			s.sh(script)
			_, err = w.Save(t.Context(), scan)
			s.check(err)
			s.expectNowhere("not-for-the-agent", s.store)
		})
	}
}

func TestBorrowedObjectsAreNotSaved(t *testing.T) {
	t.Parallel()
	s := newRepository(t)
	s.sh(`mkdir -p ../outside/pack .git/objects/info; echo not-for-the-agent > ../outside/pack/pack-ab.pack; echo "$PWD/../outside" > .git/objects/info/alternates`)
	s.act("git branch -qD topic; rm .git/objects/info/alternates")
	s.undo(Selection{})
	s.expectNowhere("not-for-the-agent", s.store)
	s.expectNowhere("not-for-the-agent", s.dir)
}

func TestGitInTheWorkspaceIsNotRun(t *testing.T) {
	s := newRepository(t)
	s.sh(`mkdir -p .venv/bin; printf '#!/bin/sh\n: > "%s/../ran"\n' "$PWD" > .venv/bin/git; chmod +x .venv/bin/git`)
	t.Setenv("PATH", s.dir+"/.venv/bin:"+os.Getenv("PATH"))
	s.act("rm src/clean")
	s.undo(Selection{})
	if exists(s.dir+"/../ran") || !exists(s.dir+"/src/clean") {
		t.Error("the workspace's git ran, or the real one did not")
	}
}
