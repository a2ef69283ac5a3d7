package exec

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"
)

func TestLineParsesBackToArgv(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "=", " ", "'", `"`, `\`, "$", "`", "\n", "\r", ";", "*", "~", "#", "{a,b}",
		"!", "if", "time", "é", "\u202e", "\xff", "\x1b"})
	word := rapid.Map(rapid.SliceOfN(piece, 0, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		argv := rapid.SliceOfN(word, 1, 4).Draw(t, "argv")
		c, err := Argv(argv...)
		if err != nil || !utf8.ValidString(c.Line()) {
			t.Fatalf("line %q, error %v", c.Line(), err)
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(c.Line()), "")
		if err != nil || len(file.Stmts) != 1 {
			t.Fatalf("%q is not one statement: %v", c.Line(), err)
		}
		got, err := expand.Fields(&expand.Config{}, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...)
		if err != nil || !slices.Equal(got, argv) {
			t.Fatalf("%q parses to %q, %v", c.Line(), got, err)
		}
	})
}
