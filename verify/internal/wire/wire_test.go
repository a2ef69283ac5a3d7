package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// isCJ1 is a reference implementation of IsCanonical, built on the JSON library.
func isCJ1(text []byte) bool {
	canonical := Raw(bytes.Clone(text))
	if canonical.Canonicalize() != nil || !bytes.Equal(canonical, text) {
		return false
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return true
		}
		if decoder.StackDepth() > maxDepth {
			return false
		}
		if token.Kind() == '0' {
			digits := strings.TrimPrefix(token.String(), "-")
			if strings.ContainsAny(digits, ".e") || len(digits) > 16 || len(digits) == 16 && digits > "9007199254740991" {
				return false
			}
		}
	}
}

func FuzzIsCanonical(f *testing.F) {
	for _, text := range []string{`{"":0,"a":[1,-2,true,null],"b":{}}`, `{"b":1,"a":1}`, `{"a":1,"a":1}`, `{"😀":1,"ﬁ":2}`, `{"ﬁ":1,"😀":2}`,
		`{"\n":1,"\"":2,"A":3}`, `"\u001f\u000b\\"`, `"\u000a"`, `"\u001F"`, `"\/"`, "\"\xff\"", `-0`, `01`, `1.5`, `1e2`, `[1,]`, `1 `, ``,
		`9007199254740991`, `-9007199254740992`, strings.Repeat("[", 32) + strings.Repeat("]", 32), strings.Repeat("[", 33) + strings.Repeat("]", 33)} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, want := IsCanonical(text), isCJ1(text); got != want {
			t.Fatalf("IsCanonical(%q) = %v", text, got)
		}
	})
}
