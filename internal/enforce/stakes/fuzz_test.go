package stakes

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
)

// FuzzFind builds expressions that only print. A search must choose every file that find does.
func FuzzFind(f *testing.F) {
	if _, err := exec.LookPath("find"); err != nil {
		f.Skip("needs find")
	}
	terms := []string{"-name a*", "-iname ?.GO", "-path ./d/*", "-name d", "-type f", "-type d", "-o", "-a", "!", "(", ")", "-prune", "-print", "-empty", "-true", "-mtime -1", "-size +1", "-name [ab]"}
	dir := f.TempDir()
	files := []string{"a", "b.go", "d/a.go", "d/e/c"}
	for _, name := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700), os.WriteFile(dir+"/"+name, []byte(filepath.Ext(name)), 0o600)); err != nil {
			f.Fatal(err)
		}
	}
	f.Add([]byte{3, 11, 6, 4, 12})
	f.Add([]byte{8, 9, 0, 6, 1, 10, 15})
	f.Fuzz(func(t *testing.T, choices []byte) {
		var words []string
		for _, choice := range choices[:min(len(choices), 16)] {
			words = append(words, strings.Fields(terms[int(choice)%len(terms)])...)
		}
		s := &search{start: ".", words: words, prunes: true}
		if s.expression = s.parseOr(); s.words == nil || len(s.words) > 0 {
			return
		}
		find := exec.Command("find", append([]string{"."}, words...)...)
		find.Dir = dir
		printed, err := find.Output()
		if err != nil {
			return
		}
		var chosen []string
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			c := &candidate{DirEntry: entry, path: "." + path[len(dir):]}
			if passes, _ := s.expression(c, true); c.chosen || passes && !s.acts {
				chosen = append(chosen, c.path)
			}
			if c.pruned && entry.IsDir() {
				return fs.SkipDir
			}
			return err
		}))
		for path := range strings.FieldsSeq(string(printed)) {
			if !slices.Contains(chosen, path) {
				t.Fatalf("find %q prints %s, which is not among %q", words, path, chosen)
			}
		}
	})
}

// FuzzArguments checks that arguments mean the same when each flag is written out by itself.
func FuzzArguments(f *testing.F) {
	f.Add("-fde x --exclude=y a -ez -- -f")
	f.Fuzz(func(t *testing.T, line string) {
		const known = "-f,--force -d -e,--exclude="
		a, err := parseArguments(strings.Split(line, " "), known)
		if err != nil {
			return
		}
		var plain []string
		for _, name := range []string{"-f", "-d", "-e"} {
			for _, value := range a.flags[name] {
				if plain = append(plain, name); name == "-e" {
					plain = append(plain, value)
				}
			}
		}
		again, err := parseArguments(slices.Concat(plain, []string{"--"}, a.operands), known)
		if err != nil || len(again.flags) != len(a.flags) || !slices.Equal(again.flags["-e"], a.flags["-e"]) || !slices.Equal(again.operands, a.operands) {
			t.Fatalf("%+v reads back as %+v: %v", a, again, err)
		}
	})
}

func TestADeeplyNestedLineIsNotMeasured(t *testing.T) {
	for _, part := range []string{"(", "a|"} {
		if stakes := At(t.TempDir()).Line(t.Context(), strings.Repeat(part, api.MaxInputBytes/len(part)-1)+"a"); stakes.Loss != nil {
			t.Errorf("%q gave %+v", part, stakes.Loss)
		}
	}
}
