package forecastcmd

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzLine(f *testing.F) {
	for _, text := range []string{"ls -la", `"ls"`, "null", " \r\n", "\ufeff\"a\\u0000\""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if input, err := decodeLine([]byte(text)); input != nil && (err != nil || !utf8.ValidString(*input)) {
			t.Errorf("%q gave %q, %v", text, *input, err)
		}
		line, _ := json.Marshal(text)
		if input, err := decodeLine([]byte("\ufeff" + string(line) + "\r\n")); utf8.ValidString(text) && (err != nil || input == nil || *input != text) {
			t.Errorf("%s was not read as its string: %v", line, err)
		}
	})
}
