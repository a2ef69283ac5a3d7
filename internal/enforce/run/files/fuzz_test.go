package files

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/hook"
)

// FuzzGitConfig compares the settings of any file that git accepts with those that git finds.
func FuzzGitConfig(f *testing.F) {
	if _, err := exec.LookPath("git"); err != nil {
		f.Skip("needs git")
	}
	f.Add("\uFEFF[Core]\r\n\thooksPath = \"a b\" c\\\n d ; why\n\tbare\n[includeIf \"gitdir:\\\"]\"] path=x\\t#y\n[a.b]c=\n")
	f.Add("[include]\npath = a\x00b\n[core\r\"x\"]\nk = v\n")
	f.Add("[remote \"origin.uploadpack\x00\"]\nurl = program\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		git := exec.Command("git", "config", "--file", "-", "--no-includes", "--list", "-z")
		git.Dir, git.Stdin = dir, strings.NewReader(text)
		out, err := git.Output()
		if err != nil {
			return
		}
		var want []setting
		for record := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
			name, value, given := strings.Cut(record, "\n")
			if !given {
				value = "true"
			}
			dot := strings.LastIndexByte(name, '.')
			section, _, _ := strings.Cut(name[:max(dot, 0)], ".")
			want = append(want, setting{section, strings.ToLower(name[dot+1:]), value})
		}
		// Before version 2.45, git turns the white space within a value into blanks.
		blanks := strings.NewReplacer("\t", " ", "\r", " ")
		if got := parseGitConfig(text); !slices.EqualFunc(got, want, func(a, b setting) bool {
			return a.name() == b.name() && blanks.Replace(a.value) == blanks.Replace(b.value)
		}) {
			t.Fatalf("found %q, and git %q", got, want)
		}
	})
}

// FuzzMerge checks that no hook survives in the settings that an agent left in its private home.
func FuzzMerge(f *testing.F) {
	f.Add(false, []byte(`{"model": "x", /* why */ "hooks": {"Stop": []}, "disableAllHooks": true,}`))
	f.Add(true, []byte("model = 'x'\n[hooks]\na.b = [1, {c = 2}]\n[[servers]]\nat = 2030-01-31\n"))
	f.Fuzz(func(t *testing.T, isTOML bool, old []byte) {
		u := userSettings{host: hook.Claude, name: "settings.json"}
		if isTOML {
			u.name = "config.toml"
		}
		merged, err := u.merge(old, nil)
		if err != nil {
			return
		}
		if got, err := decode(u.name, merged); err != nil || got["hooks"] != nil || got["disableAllHooks"] != nil || got["hooksConfig"] != nil {
			t.Fatalf("merged into %q: %v", merged, err)
		}
	})
}

func TestDeeplyNestedSettingsAreRefused(t *testing.T) {
	for name, text := range map[string]string{"settings.json": strings.Repeat("[", maxSettingsBytes), "config.toml": strings.Repeat("a.", 1000) + "a = 1"} {
		if _, err := (userSettings{host: hook.Claude, name: name}).merge([]byte(text), nil); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
