package layout

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/testkit/repo"
)

const raftModule = "github.com/hashicorp/raft"

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(repo.Path("docs/reference", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestRaftsVersionIsTheOneThatTheWorkaroundsWereCheckedAgainst(t *testing.T) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{with .Replace}}replaced{{else}}{{.Version}}{{end}}", raftModule).Output()
	if err != nil {
		t.Fatal(err)
	}
	if version := strings.TrimSpace(string(out)); !strings.Contains(readPage(t, "raft.md"), "hashicorp/raft "+version+". ") {
		t.Errorf("hashicorp/raft is now %s; check each workaround in docs/reference/raft.md against it, and then name it there", version)
	}
}

func TestTheWorkaroundsPageMatchesTheCode(t *testing.T) {
	page := readPage(t, "raft.md")
	for _, file := range regexp.MustCompile("`([a-z/]+\\.go)`").FindAllStringSubmatch(page, -1) {
		if _, err := os.Stat(repo.Path("internal/consensus", file[1])); err != nil {
			t.Error(err)
		}
	}
	report := regexp.MustCompile(`hashicorp/raft#(\d+)`)
	for _, file := range sourceFiles(t) {
		for _, comment := range file.Comments {
			for _, number := range report.FindAllStringSubmatch(comment.Text(), -1) {
				if !strings.Contains(page, "/raft/issues/"+number[1]+")") {
					t.Errorf("%s cites %s, which docs/reference/raft.md does not list", file.path, number[0])
				}
			}
		}
	}
}
