package hazard

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Lists and rules are parsed on first use, so a mistake in one could otherwise wait for a rare command.
func TestEveryRuleParsesAndEveryNamedListExists(t *testing.T) {
	for _, e := range programEntries() {
		e.rule()
	}
	verbRules()
	seen := set{}
	for name := range entries(wordsText) {
		if seen[name] {
			t.Errorf("two lists are named %s", name)
		}
		seen[name] = true
		in(name, "") // parses it and what it includes
	}
	check := func(pattern, text string, exists func(string) bool) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			if !exists(m[1]) {
				t.Errorf("no list %s", m[1])
			}
		}
	}
	isWords := func(name string) bool { return seen[name] }
	for _, text := range []string{programsText, verbsText} {
		for left := range entries(text) {
			check(`\$([a-z-]+)`, left, isWords)
		}
	}
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		check(`\b(?:in|anyIn|hasAny)\("([a-z-]+)"`, string(source), isWords)
		check(`\bpathIn\("([a-z-]+)"`, string(source), func(name string) bool { return pathLists()[name] != nil })
	}
}
