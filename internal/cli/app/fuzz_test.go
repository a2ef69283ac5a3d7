package app

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cain42/cain/contract"
)

func FuzzOutput(f *testing.F) {
	for _, text := range []string{"plain", "a b!", "it's \\ $HOME", "\x1b[2J\u202e\u200b\xff\n", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if shown := Sanitize(text); !utf8.ValidString(shown) || strings.ContainsFunc(shown, needsEscape) || Sanitize(shown) != shown {
			t.Fatalf("shown as %q", shown)
		}
		if strings.Contains(text, "\x00") { // no argument has one
			return
		}
		word := ShellWord(text)
		file, err := syntax.NewParser().Parse(strings.NewReader("echo "+word), "")
		if err != nil || len(file.Stmts) != 1 || strings.ContainsFunc(word, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%q is not a printable word: %v", word, err)
		}
		if words, err := expand.Fields(nil, file.Stmts[0].Cmd.(*syntax.CallExpr).Args...); err != nil || !slices.Equal(words, []string{"echo", text}) {
			t.Fatalf("%s reads as %q: %v", word, words, err)
		}
	})
}

func FuzzAmountFlags(f *testing.F) {
	for _, pair := range []string{"cost=$5", "max_tokens = 2M", "runtime_ms=1500", "runtime=1h", "bytes_written=1GiB"} {
		f.Add(pair)
	}
	f.Fuzz(func(t *testing.T, pair string) {
		if cost, err := Cost([]string{pair}); err == nil {
			for name, amount := range cost {
				if again, err := Budget([]string{pair}); amount < 0 || amount > contract.Unlimited || err != nil || again["max_"+name] != amount {
					t.Fatalf("the cost %v is the budget %v: %v", cost, again, err)
				}
			}
		}
	})
}
