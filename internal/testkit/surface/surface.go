// Package surface compares what the code offers with the lists in
// testdata/surface, which hold what has been promised. It is for tests.
package surface

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cain42/cain/internal/testkit/repo"
)

var update = flag.Bool("update", false, "rewrite the lists in testdata/surface")

// Check fails the test unless the list called name holds just these facts.
func Check(t *testing.T, name string, facts []string) {
	t.Helper()
	path := repo.Path("testdata", "surface", name+".txt")
	text, err := os.ReadFile(path)
	if err != nil && (!*update || !errors.Is(err, fs.ErrNotExist)) {
		t.Fatal(err)
	}
	facts = slices.Compact(slices.Sorted(slices.Values(facts)))
	problems := compare(string(text), facts)
	if *update {
		t.Log(problems)
		if err := os.WriteFile(path, []byte(strings.Join(facts, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if problems != "" {
		t.Errorf("testdata/surface/%s.txt differs from the code; see docs/reference/compatibility.md\n%s", name, problems)
	}
}

func compare(list string, facts []string) string {
	promised := strings.FieldsFunc(list, func(r rune) bool { return r == '\n' || r == '\r' })
	var report strings.Builder
	section := func(title string, lines, except []string) {
		lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(except, line) })
		if len(lines) > 0 {
			fmt.Fprintf(&report, "%s\n\t%s\n", title, strings.Join(lines, "\n\t"))
		}
	}
	section("BREAK: promised, but gone or changed; put it back:", promised, facts)
	section("ADDITION: to promise it for good, run this test with -update:", facts, promised)
	return report.String()
}

// Commands returns a fact for cmd, each command below it, and each alias and flag of theirs.
func Commands(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	facts := []string{path}
	for _, alias := range cmd.Aliases {
		facts = append(facts, path+" alias "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		facts = append(facts, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			facts = append(facts, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
		}
		if cmd.PersistentFlags().Lookup(f.Name) != nil {
			facts = append(facts, fmt.Sprintf("%s --%s is inherited", path, f.Name))
		}
	})
	for _, sub := range cmd.Commands() {
		facts = append(facts, Commands(sub)...)
	}
	return facts
}
