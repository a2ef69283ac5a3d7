package contract

import (
	"slices"
	"strings"
	"testing"
)

func TestAnExemptionHasOneSpelling(t *testing.T) {
	for text, want := range map[string]Fault{
		"command:git push origin main": "", "line:./deploy.sh --env=prod": "", `command:echo 'a b' '' 'it'\''s'`: "", "resource:mcp:github/*": "", "resource:read:file:/a/**": "",
		"git push": faultExemption, "program:git": faultExemption, "command:": faultWords, "command:git  push": faultWords, "command:git push ": faultWords,
		"command:git 'push'": faultWords, `command:echo "a b"`: faultWords, "command:echo 'a": faultWords, "command:rm *": faultWords, "command:a; b": faultWords,
		"command:A=b ls": faultWords, "command:'' x": faultWords, "command:echo 'a\nb'": faultCharacter, "command:" + strings.Repeat("a", 1025): faultTooLong,
		"resource:file:/**/a": faultWildcard,
	} {
		if got := checkExemption(text); got != want {
			t.Errorf("%.60q has the fault %q, want %q", text, string(got), string(want))
		}
	}
}

func FuzzJoinWords(f *testing.F) {
	f.Add("a b", `\'`)
	f.Add("'", "")
	f.Add("=a", "é")
	f.Fuzz(func(t *testing.T, a, b string) {
		if words := []string{a, b}; !slices.Equal(splitWords(JoinWords(words)), words) {
			t.Errorf("%q is spelled %s", words, JoinWords(words))
		}
	})
}
