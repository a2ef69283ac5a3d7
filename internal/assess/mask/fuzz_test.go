package mask

import (
	"strings"
	"testing"
)

// FuzzFind checks the spans of any text, and that a token after it is found, whatever state the text has left.
func FuzzFind(f *testing.F) {
	for _, text := range []string{`curl -su me:secret -H "Authorization: Bearer abc" https://u:p@example.com/?key=1`, `mysql -psecret; export API_TOKEN='a b'`,
		`{\"password\": \"x\"}`, "-----BEGIN PRIVATE KEY-----\nProc-Type: 4\nAAAAAAAAAAAAAAAAAAAA\nAA==\n-----END", "/bot12:abc hooks.slack.com/services/T0/x"} {
		f.Add(text)
	}
	token := "ghp_" + strings.Repeat("A1", 18)
	f.Fuzz(func(t *testing.T, text string) {
		for _, text := range []string{text, text + " \n" + token} {
			spans, end := Find(text), 0
			for _, span := range spans {
				if span.Start < end || span.End <= span.Start || span.End > len(text) {
					t.Fatalf("the spans of %q are %v", text, spans)
				}
				end = span.End
			}
			if strings.HasSuffix(text, " \n"+token) && (end != len(text) || spans[len(spans)-1].Start > len(text)-len(token)) {
				t.Fatalf("the spans of %q are %v, which leave the token out", text, spans)
			}
		}
	})
}
