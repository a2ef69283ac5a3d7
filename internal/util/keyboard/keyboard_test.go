package keyboard

import (
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestOnlyASingleKeyCounts(t *testing.T) {
	for typed, want := range map[string]byte{"a": 'a', "A": 'a', "a\r": 'a', "\r": 0, "\x1b[A": 0, "a pasted line": 0, "é": 0} {
		t.Run(typed, func(t *testing.T) {
			t.Parallel()
			terminal, tty, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			defer tty.Close()
			keys, err := Open(tty)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range []struct {
				typed string
				want  byte
			}{{typed, want}, {"n", 'n'}} { // nothing of the first is left over
				if _, err := terminal.WriteString(c.typed); err != nil {
					t.Fatal(err)
				}
				if key, err := keys.Key(t.Context(), time.Minute); key != c.want || err != nil {
					t.Errorf("%q gave %q, %v", c.typed, key, err)
				}
			}
		})
	}
}
