package stakes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cain42/cain/internal/util/gitdir"
)

// comparingSettings are those that git needs to read a repository and to compare its files. None names a program.
const comparingSettings = "core.repositoryformatversion core.filemode core.symlinks core.ignorecase core.precomposeunicode " +
	"core.autocrlf core.eol core.sparsecheckout extensions.objectformat extensions.refstorage"

// freezeConfig makes git take its settings from a copy of c, until thaw. An isolated agent could otherwise add
// a filter to a repository of its own after c was read, and git would run that outside the sandbox.
func (r *repository) freezeConfig(c config) (thaw func(), err error) {
	if r.view == nil {
		return func() {}, nil
	}
	layout := gitdir.At(r.root)
	if layout == nil || r.view.Writable(r.view.Private) || os.MkdirAll(r.view.Private, 0o700) != nil {
		return nil, errUnmeasured
	}
	dir, err := os.MkdirTemp(r.view.Private, "git")
	if err != nil {
		return nil, err
	}
	thaw = func() {
		r.env = nil
		_ = os.RemoveAll(dir) // the private folder is removed in the end
	}
	var text []byte
	for key := range strings.FieldsSeq(comparingSettings) {
		if value := c.get(key); value != "" && strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789") == "" {
			section, name, _ := strings.Cut(key, ".")
			text = fmt.Appendf(text, "[%s]\n%s = %s\n", section, name, value)
		}
	}
	err = os.WriteFile(filepath.Join(dir, "config"), text, 0o600)
	for _, name := range []string{"objects", "refs", "packed-refs", "reftable", "info", "shallow"} {
		err = errors.Join(err, os.Symlink(filepath.Join(layout.CommonDir, name), filepath.Join(dir, name)))
	}
	if err != nil {
		thaw()
		return nil, err
	}
	r.env = []string{"GIT_DIR=" + layout.GitDir, "GIT_WORK_TREE=" + r.root, "GIT_COMMON_DIR=" + dir, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	return thaw, nil
}
