package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../../"

var (
	link        = regexp.MustCompile(`(?:\]\(|<img src=")([^)"#:]*)(?:#([^)]*))?[)"]`)
	fenced      = regexp.MustCompile("(?ms)^```.*?^```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9_ -]`)
	pagePath    = regexp.MustCompile(`\bdocs/[\w/-]+\.(?:md|png)(?:#([\w-]+))?`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// files lists the repository's files with one of the extensions, but for those that are built, installed or a test's input.
func files(t *testing.T, extensions ...string) (paths []string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".venv", "bin", "build", "dist", "out", "testdata"}, entry.Name()) && path != root+"testdata":
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains(extensions, filepath.Ext(path)):
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no %v files: %v", extensions, err)
	}
	return paths
}

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func checkTarget(t *testing.T, from, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(target); err != nil {
		t.Errorf("%s: %v", from, err)
	} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
		t.Errorf("%s: %s has no heading %s", from, target, anchor)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			checkTarget(t, page, target, match[2])
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	_, table, _ := strings.Cut(read(t, root+"README.md"), "\n## Manual\n")
	for _, page := range files(t, ".md") {
		if name := strings.TrimPrefix(page, root); strings.HasPrefix(name, "docs/") && !strings.Contains(table, "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestPagesNamedInCodeExist(t *testing.T) {
	for _, file := range files(t, "", ".go", ".js", ".json", ".md", ".py", ".service", ".sh", ".toml", ".txt", ".yaml", ".yml") {
		for _, match := range pagePath.FindAllStringSubmatch(read(t, file), -1) {
			path, _, _ := strings.Cut(match[0], "#")
			// A test may have a sample file directly in a folder named docs, where the manual has none.
			if sample := strings.HasSuffix(file, "_test.go") && strings.Count(path, "/") == 1; !sample {
				checkTarget(t, file, root+path, match[1])
			}
		}
	}
}
