package run

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// FuzzPort checks that no number is cut or wrapped on its way to a port.
func FuzzPort(f *testing.F) {
	for _, text := range []string{"8080", " 080:3000 ", "65536", "4294967297", "1:", "1:2:3", "+1"} {
		f.Add(text)
	}
	zeros := regexp.MustCompile(`\b0+`)
	f.Fuzz(func(t *testing.T, text string) {
		port, err := ParsePort(text)
		want := zeros.ReplaceAllString(strings.TrimSpace(text), "")
		if !strings.Contains(want, ":") {
			want += ":" + want
		}
		if err == nil && fmt.Sprintf("%d:%d", port.Host, port.Inside) != want {
			t.Errorf("%q gave %+v", text, port)
		}
	})
}
