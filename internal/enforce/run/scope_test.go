package run

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/enforce/confine"
)

func TestAScopeOfTheWholeHomeIsNoted(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	home := realHome()
	for pattern, wide := range map[string]bool{"file:/**": true, "file:" + home + "/**": true, "file:" + home + "/app/**": false, "read:file:/**": false} {
		if notes := wideScopeNotes(&confine.Policy{Scopes: [][]string{{pattern}}}); len(notes) > 0 != wide {
			t.Errorf("%s: %q", pattern, notes)
		}
	}
}

func TestMissingToolchainsAreNamed(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	home := realHome()
	path := []string{"/usr/bin", ".", home + "/absent/bin"}
	for _, dir := range []string{"/.pyenv/shims", "/.pyenv/bin", "/bin", "/.local/bin", "/app/bin"} {
		if err := os.MkdirAll(home+dir, 0o700); err != nil {
			t.Fatal(err)
		}
		path = append(path, home+dir)
	}
	got := missingToolchains(&confine.Policy{Scopes: [][]string{{"file:" + home + "/app/**"}}}, strings.Join(path, ":"))
	if want := []string{"read:" + home + "/.local/bin/**", "read:" + home + "/.pyenv/**", "read:" + home + "/bin/**"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
