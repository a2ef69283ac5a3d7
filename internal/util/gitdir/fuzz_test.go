package gitdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// FuzzPointers writes the three files that tie a worktree to its repository. Whatever
// they say, a linked worktree is one that the repository lists, and no other repository is found.
func FuzzPointers(f *testing.F) {
	base, err := filepath.EvalSymlinks(f.TempDir())
	own, common, root := base+"/main/.git/worktrees/w", base+"/main/.git", base+"/w"
	if err := errors.Join(err, os.MkdirAll(own, 0o700), os.Mkdir(common+"/objects", 0o700), os.Mkdir(root, 0o700),
		os.WriteFile(own+"/HEAD", nil, 0o600), os.WriteFile(common+"/HEAD", nil, 0o600)); err != nil {
		f.Fatal(err)
	}
	f.Add("gitdir: ../main/.git/worktrees/w\n", "../..\n", "../../../../w/.git\n")
	f.Add("gitdir: ../main/.git\r\n", ".", "")
	f.Fuzz(func(t *testing.T, dotGit, commondir, gitdir string) {
		if err := errors.Join(os.WriteFile(root+"/.git", []byte(dotGit), 0o600), os.WriteFile(own+"/commondir", []byte(commondir), 0o600),
			os.WriteFile(own+"/gitdir", []byte(gitdir), 0o600)); err != nil {
			t.Fatal(err)
		}
		if l := At(root); l != nil && (l.CommonDir != common || l.GitDir != common && l.GitDir != own || l.Linked() != slices.Contains(At(base+"/main").Worktrees(), root)) {
			t.Fatalf("found %+v, linked %t", l, l.Linked())
		}
	})
}
