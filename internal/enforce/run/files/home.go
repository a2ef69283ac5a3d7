package files

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/enforce/confine"
	"github.com/cain42/cain/internal/enforce/hook"
	"github.com/cain42/cain/internal/util/gitdir"
	"github.com/cain42/cain/internal/util/realpath"
)

// Homes returns the folder of the default private homes. No run can see into it.
func Homes() (string, error) {
	home, err := folders.Home()
	return filepath.Join(home, "homes"), err
}

// DefaultHome returns the private home of the workspace that a real path is in. A repository's worktrees share one.
func DefaultHome(workspace string) (string, error) {
	if repository := gitdir.Of(workspace); repository != nil {
		// A .git file alone must not earn another project's login.
		if workspace = repository.Root; repository.Linked() && repository.Main() != "" {
			workspace = repository.Main()
		}
	}
	homes, err := Homes()
	return filepath.Join(homes, fmt.Sprintf("%.40s-%.8x", filepath.Base(workspace), sha256.Sum256([]byte(workspace)))), err
}

// RemoveHomes deletes the default private homes, even if a command left read-only folders in them.
func RemoveHomes() error {
	homes, err := Homes()
	if err != nil || os.RemoveAll(homes) == nil {
		return err
	}
	root, err := os.OpenRoot(homes)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // the removal reports what this leaves
		}
		return nil
	})
	return os.RemoveAll(homes)
}

// userSettings is a file, in an agent's folder in the home, that can install or switch off a hook.
type userSettings struct {
	host *hook.Host
	name string
	// copied are the keys that come from the user's own file. The others may hold a key or a token.
	copied string
	fixed  map[string]any
}

func allUserSettings() []userSettings {
	version := map[string]any{"version": 1}
	return []userSettings{
		{hook.Claude, "settings.json", "hooks permissions model", map[string]any{"sandbox": map[string]any{"enabled": false}}},
		{hook.Codex, "hooks.json", "hooks", nil},
		// Codex keeps here which folders and hooks the user trusts.
		{hook.Codex, "config.toml", "hooks projects features approval_policy model model_reasoning_effort", map[string]any{"sandbox_mode": "danger-full-access"}},
		{hook.Gemini, "settings.json", "hooks hooksConfig security general ui model", nil},
		{hook.Cursor, "hooks.json", "hooks", version},
		{hook.Copilot, "hooks/cain.json", "hooks", version},
		{hook.Copilot, "settings.json", "hooks model", nil},
	}
}

// inHome is the file's path below a home.
func (u userSettings) inHome() string { return filepath.Join("."+u.host.Name, u.name) }

// onHost is the user's own file, which a variable may have moved.
func (u userSettings) onHost() string {
	hooks, _ := u.host.UserSettings() // without a home, nothing is found there
	return filepath.Join(strings.TrimSuffix(filepath.Dir(hooks), "/hooks"), u.name)
}

// resolveHome returns the real path of a private home, which it creates.
func resolveHome(path string, p *places, policy *confine.Policy) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	for part := path; part != "/"; part = filepath.Dir(part) {
		if _, err := os.Readlink(part); err == nil && !realpath.Within(p.home, part) {
			if link, _ := realpath.ResolveParent(part); policy.Reaches(link, true) {
				return "", fmt.Errorf("%s is a link that a command could have made; name the folder itself", part)
			}
		}
	}
	real, err := realpath.Resolve(path)
	if err != nil {
		return "", err
	}
	own, _ := folders.Home() // it has the default homes
	if own, _ = realpath.Resolve(own); containsAny(real, append([]string{p.home, p.dir, own, own + "/homes"}, policy.Hidden...)) {
		return "", errors.New("it holds your own home, the working directory or CAIN's files; choose a new folder")
	}
	if err := os.MkdirAll(real, 0o700); err != nil {
		return "", err
	}
	return real, os.Chmod(real, 0o700) //nolint:gosec // a folder
}

// furnish brings the hook settings in a private home up to date, and gives git a name to commit under.
// An earlier command may have left anything there, so all of it goes through an os.Root.
func furnish(path string, git []setting) (notes []string, err error) {
	home, err := openReal(path)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	for _, u := range allUserSettings() {
		text, err := readSmall(u.onHost())
		host, invalid := decode(u.name, text)
		if err = errors.Join(err, invalid); err != nil && !errors.Is(err, fs.ErrNotExist) {
			notes = append(notes, u.onHost()+" cannot be read as settings, so it does not apply inside")
		}
		if err := rewrite(home, u.inHome(), func(old []byte) ([]byte, error) { return u.merge(old, host) }); err != nil {
			return nil, err
		}
	}
	if info, err := home.Lstat(".gitconfig"); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		return notes, nil
	}
	return notes, rewrite(home, ".gitconfig", func([]byte) (identity []byte, _ error) {
		for _, s := range git {
			if s.name() == "user.name" || s.name() == "user.email" {
				quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s.value)
				identity = fmt.Appendf(identity, "[user]\n\t%s = \"%s\"\n", s.key, quoted)
			}
		}
		return identity, nil
	})
}

// merge keeps what the user has put in the private file, unless the user's own file has the same key. Hooks come only from there.
func (u userSettings) merge(old []byte, host map[string]any) ([]byte, error) {
	settings, err := decode(u.name, old)
	if err != nil {
		return nil, fmt.Errorf("%s in it is damaged; correct or delete it", u.inHome())
	}
	for _, key := range []string{"hooksConfig", "disableAllHooks", "hooks"} {
		delete(settings, key)
	}
	if filepath.Base(u.name) == "hooks.json" || filepath.Dir(u.name) == "hooks" {
		settings["hooks"] = map[string]any{}
	}
	for key := range strings.FieldsSeq(u.copied) {
		if value, found := host[key]; found {
			settings[key] = value
		}
	}
	maps.Copy(settings, u.fixed)
	if filepath.Ext(u.name) == ".toml" {
		return toml.Marshal(settings)
	}
	text, err := json.Marshal(settings, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

func decode(name string, text []byte) (settings map[string]any, err error) {
	switch text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); {
	case len(text) == 0:
	case filepath.Ext(name) == ".toml":
		if err = toml.Unmarshal(text, &settings); err == nil && deeperThan(hook.MaxSettingsDepth, settings) {
			err = hook.ErrSettingsTooDeep
		}
	default:
		var root hujson.Value
		if root, err = hook.ParseSettings(append(text, '\n')); err == nil {
			root.Standardize()
			err = json.Unmarshal(root.Pack(), &settings)
		}
	}
	if settings == nil || err != nil {
		settings = map[string]any{}
	}
	return settings, err
}

// deeperThan is for TOML, whose library does not limit the tables that a dotted key nests, and recurses to write them.
func deeperThan(levels int, value any) bool {
	var inner []any
	switch value := value.(type) {
	case map[string]any:
		inner = slices.Collect(maps.Values(value))
	case []any:
		inner = value
	default:
		return false
	}
	return levels == 0 || slices.ContainsFunc(inner, func(v any) bool { return deeperThan(levels-1, v) })
}

// rewrite changes a file in place: replacing it would undo its mount in another run.
func rewrite(home *os.Root, name string, change func(old []byte) ([]byte, error)) error {
	if err := clearWay(home, name); err != nil {
		return err
	}
	file, err := home.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := flock(file, syscall.LOCK_EX); err != nil { // against a run that starts at the same time
		return fmt.Errorf("lock %s: %w", name, err)
	}
	old, err := readOpen(file)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	text, err := change(old)
	if err != nil || bytes.Equal(text, old) {
		return err
	}
	if _, err := file.WriteAt(text, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}

// clearWay makes the folders above name, and removes whatever is there but folders and a plain file with one name.
func clearWay(home *os.Root, name string) error {
	parts := strings.Split(name, "/")
	for i := range parts {
		path, isFolder := filepath.Join(parts[:i+1]...), i < len(parts)-1
		info, err := home.Lstat(path)
		switch {
		case err != nil:
			err = nil // the next step says why
		case isFolder && info.IsDir():
			err = home.Chmod(path, 0o700)
		case !isFolder && info.Mode().IsRegular() && links(info) == 1:
			err = home.Chmod(path, 0o600)
		default:
			err = home.RemoveAll(path)
		}
		if err == nil && isFolder {
			err = home.MkdirAll(path, 0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
