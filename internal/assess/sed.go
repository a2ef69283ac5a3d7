package assess

import (
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

// sed assesses a sed script, which can write with w, read with r and run commands with e.
func (c *command) sed(script string) {
	if arbitrary(script) {
		c.unknown(reasonComputedArg)
	}
	for {
		script = strings.TrimLeft(script, " \t\n;{}!,~+$0123456789IM"+unresolvable)
		if script == "" {
			return
		}
		op, ok := script[0], true
		script = script[1:]
		switch op {
		case '/':
			script, ok = skipDelimited(script, '/', true)
		case '\\':
			if ok = script != ""; ok {
				script, ok = skipDelimited(script[1:], script[0], true)
			}
		case 's', 'y':
			if ok = script != ""; !ok {
				break
			}
			delimiter := script[0]
			if script, ok = skipDelimited(script[1:], delimiter, op == 's'); ok {
				script, ok = skipDelimited(script, delimiter, false)
			}
			// The flags w and e are left to be read as the commands that they mirror.
			script = strings.TrimLeft(script, "gpiImM0123456789")
		case 'w', 'W', 'r', 'R':
			var name string
			name, script, _ = strings.Cut(script, "\n")
			access := forecast.AccessRead
			if op == 'w' || op == 'W' {
				access = forecast.AccessWrite
			}
			c.recorder.touch(c.state.dirs, strings.TrimLeft(name, " \t"), access, false)
		case 'e':
			c.effect(table.Interpreter)
			c.opaque(reasonComputedCommand)
			return
		case 'a', 'i', 'c':
			script, _ = skipDelimited(script, '\n', false)
		case '#':
			_, script, _ = strings.Cut(script, "\n")
		case ':', 'b', 't', 'T', 'v':
			script = strings.TrimLeft(script, " \t")
			script = script[strings.IndexAny(script+";", "; \t\n}"):]
			c.limits.spend(len(script))
		default:
			ok = strings.IndexByte("=dDFgGhHlnNpPqQxz", op) >= 0
		}
		if !ok {
			c.unknown(reasonUnknownUse)
			return
		}
	}
}

// skipDelimited returns what follows the next unescaped delimiter. In a regular
// expression, a delimiter between brackets does not count.
func skipDelimited(text string, delimiter byte, regexp bool) (rest string, ok bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == delimiter:
			return text[i+1:], true
		case c == '\\':
			i++
		case c == '[' && regexp:
			i = bracketEnd(text, i)
		}
	}
	return "", false
}

// bracketEnd returns the offset of the "]" that closes the bracket expression at open.
func bracketEnd(text string, open int) int {
	i := open + 1
	if i < len(text) && text[i] == '^' {
		i++
	}
	for first := i; i < len(text) && (text[i] != ']' || i == first); i++ {
		if text[i] == '[' && i+1 < len(text) && strings.IndexByte(":.=", text[i+1]) >= 0 {
			end := strings.Index(text[i+2:], text[i+1:i+2]+"]")
			if end < 0 {
				return len(text)
			}
			i += end + 3
		}
	}
	return i
}
