package assess

import (
	"os"
	"strings"
	"testing"
)

// examples reads testdata/commands.txt, and maps each line to its expected description.
func examples(t testing.TB) map[string]string {
	text, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	controls := strings.NewReplacer("␊", "\n", "␍", "\r", "␀", "\x00")
	all := map[string]string{}
	for row := range strings.Lines(string(text)) {
		if row = strings.TrimSpace(row); row == "" || row[0] == '#' {
			continue
		}
		line, want, ok := strings.Cut(row, " => ")
		if !ok {
			t.Fatalf("no => in %q", row)
		}
		all[controls.Replace(line)] = want
	}
	return all
}
