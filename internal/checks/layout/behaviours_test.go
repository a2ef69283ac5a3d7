package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

var (
	// A citation is a script's path, or a package's followed by some of its tests.
	citation  = regexp.MustCompile("^`([a-z0-9_/]+\\.txtar)`$|^`([a-z0-9_/]+)`((?: `Test\\w+`)+)$")
	tableRule = regexp.MustCompile(`^\|(-+\|)+$`)
)

func TestEveryListedBehaviourHasItsTest(t *testing.T) {
	root := repo.Path()
	page, err := os.ReadFile(filepath.Join(root, "internal/checks/behaviours.md"))
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	for line := range strings.Lines(string(page)) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "|") || line == "| Behaviour | Test |" || tableRule.MatchString(line) {
			continue
		}
		rows++
		line = strings.TrimSuffix(line, " |")
		for cited := range strings.SplitSeq(line[strings.LastIndex(line, "|")+1:], ",") {
			checkCitation(t, root, strings.TrimSpace(cited))
		}
	}
	if rows == 0 {
		t.Error("the page lists nothing")
	}
}

func checkCitation(t *testing.T, root, cited string) {
	t.Helper()
	match := citation.FindStringSubmatch(cited)
	if match == nil {
		t.Errorf("%q names neither a script nor a package's tests", cited)
		return
	}
	if script := match[1]; script != "" {
		if _, err := os.Stat(filepath.Join(root, script)); err != nil {
			t.Error(err)
		}
		return
	}
	source := testSource(t, filepath.Join(root, match[2]))
	for name := range strings.FieldsSeq(strings.ReplaceAll(match[3], "`", "")) {
		if !strings.Contains(source, "\nfunc "+name+"(") {
			t.Errorf("%s has no %s", match[2], name)
		}
	}
}

func testSource(t *testing.T, dir string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*_test.go")) // the pattern is well-formed
	var source []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		source = append(source, text...)
	}
	return string(source)
}
