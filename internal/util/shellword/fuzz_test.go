package shellword

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// FuzzSplit checks that words which are quoted come back, and that those of an accepted line depend on no variable.
func FuzzSplit(f *testing.F) {
	for _, text := range []string{`git commit -m "a b" 'c'\ d`, `echo $HOME ~ {a,b} *`, "a\\\nb # c", `a=b c; d`, `x "\$y" --z=~`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"; utf8.ValidString(text) && !strings.ContainsAny(text, "\x00\r") {
			if words, err := Split("echo " + quoted); err != nil || !slices.Equal(words, []string{"echo", text}) {
				t.Fatalf("%s gave %q: %v", quoted, words, err)
			}
		}
		words, err := Split(text)
		if err != nil {
			return
		}
		file, _ := Parse(text)
		everySet := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "set" })}
		if other, err := expand.Fields(everySet, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...); err != nil || !slices.Equal(words, other) {
			t.Fatalf("%q, but with variables %q: %v", words, other, err)
		}
	})
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, opening := range []string{"(", "$(", "{ ", "a ${a:-", "$(("} {
		if _, err := Split(strings.Repeat(opening, 1<<20)); err == nil || !strings.Contains(err.Error(), ErrTooDeep.Error()) {
			t.Errorf("%q gave %.100v", opening, err)
		}
	}
}
