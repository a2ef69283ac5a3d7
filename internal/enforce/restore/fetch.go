package restore

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/util/lazy"
)

// A contentSource reads saved contents: from the store's copies, or from git's objects.
type contentSource struct {
	*Workspace
	git      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

func (s *contentSource) write(ctx context.Context, to io.Writer, e *entry) error {
	if e.Blob == "" {
		return copyFile(s.store.contentPath(e.Value))(to)
	}
	err := s.writeBlob(ctx, to, e.Blob)
	if err != nil {
		s.close() // a reply may be half read
	}
	return err
}

func copyFile(path string) func(io.Writer) error {
	return func(to io.Writer) error {
		file, err := os.OpenFile(path, readFlags, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = copyBytes(to, file)
		return err
	}
}

func (s *contentSource) writeBlob(ctx context.Context, to io.Writer, blob string) error {
	if s.git == nil {
		if err := s.startGit(ctx); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprintf(s.requests, "%x\n", blob); err != nil {
		return err
	}
	var (
		name string
		size int64
	)
	header, _ := s.replies.ReadString('\n')
	if _, err := fmt.Sscanf(header, "%s blob %d\n", &name, &size); err != nil {
		return fmt.Errorf("git no longer has the object %x", blob)
	}
	if _, err := io.CopyN(to, s.replies, size); err != nil {
		return err
	}
	_, err := s.replies.Discard(1)
	return err
}

// startGit runs git in a bare repository around the held objects, which borrows the workspace's.
// So it reads none of that repository's settings, and works when it is gone.
func (s *contentSource) startGit(ctx context.Context) error {
	if s.Repository == nil {
		return errors.New("the workspace is not a repository")
	}
	config := "[core]\nbare = true\n"
	if s.Repository.SHA256 {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	if err := errors.Join(os.MkdirAll(s.folder("git", "refs"), 0o700), os.MkdirAll(s.folder("git", "objects"), 0o700),
		s.store.write(s.folder("git", "HEAD"), strings.NewReader("ref: refs/heads/none\n")),
		s.store.write(s.folder("git", "config"), strings.NewReader(config))); err != nil {
		return err
	}
	cmd := s.Repository.command(ctx, s.folder("git"), "cat-file", "--batch")
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(s.Repository.CommonDir, "objects"))
	cmd.Dir, cmd.Env = s.folder("git"), append(cmd.Env, `GIT_ALTERNATE_OBJECT_DIRECTORIES="`+quoted+`"`)
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.git, s.requests, s.replies = cmd, requests, bufio.NewReader(replies)
	return nil
}

func (s *contentSource) close() {
	if s.git != nil {
		s.requests.Close()
		_ = s.git.Process.Kill()
		_ = s.git.Wait()
		s.git = nil
	}
}

// returnObjects copies back the object files that the repository has lost, if it
// lacks anything that the changes to its refs, reflogs and index lead to.
func (t *tree) returnObjects(ctx context.Context, changes []change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.After == nil || !strings.HasPrefix(c.path(), gitPrefix) })
	if t.Repository == nil || len(changes) == 0 {
		return nil
	}
	for _, folder := range []string{"objects", "refs"} { // git knows a repository by these
		if _, _, err := t.reach(gitPrefix+folder+"/-", true); err != nil {
			return err
		}
	}
	lost := slices.DeleteFunc(heldObjects(t.folder()), func(name string) bool {
		return exists(filepath.Join(t.Repository.CommonDir, "objects", name))
	})
	if len(lost) == 0 {
		return nil
	}
	if _, err := t.Repository.Git(ctx, t.objectsNamedBy(changes), "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"); err == nil {
		return nil
	}
	for _, name := range slices.Backward(lost) { // a pack before its index
		err := t.inFolderOf(gitPrefix+"objects/"+name, func(dir *os.Root, base string) error {
			if err := writeTemp(dir, 0o444, "", copyFile(t.folder("git", "objects", name))); err != nil {
				return err
			}
			return dir.Rename(tempName, base)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

var objectName = lazy.Regexp(`\b([0-9a-f]{40}|[0-9a-f]{64})\b`)

// objectsNamedBy lists, one a line, the objects that the new refs and files of git's mention.
func (t *tree) objectsNamedBy(changes []change) string {
	var list []string
	for _, c := range changes {
		data := []byte(c.After.Value)
		if c.After.copied() {
			data, _ = os.ReadFile(t.store.contentPath(c.After.Value))
		}
		if !t.isIndex(c.path()) {
			list = append(list, objectName().FindAllString(string(data), -1)...)
			continue
		}
		entries, _ := parseIndex(data, t.Repository.newHash().Size())
		for i := range entries {
			if e := &entries[i]; e.mode() != gitlinkMode {
				list = append(list, hex.EncodeToString([]byte(e.blob)))
			}
		}
	}
	slices.Sort(list)
	return strings.Join(slices.DeleteFunc(slices.Compact(list), func(name string) bool { return strings.Trim(name, "0") == "" }), "\n")
}
