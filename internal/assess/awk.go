package assess

import (
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

const maxAwkTokens = 4096

// awk assesses an awk program, which can redirect its output and run commands.
func (c *command) awk(program string) {
	if arbitrary(program) {
		c.unknown(reasonComputedArg)
	}
	if strings.Contains(program, "/inet") {
		c.effect(table.Network) // gawk's names for sockets
		c.unknown(reasonUnknownUse)
	}
	tokens, ok := awkTokens(program)
	if !ok {
		c.unknown(reasonUnknownUse)
	}
	c.limits.step(len(tokens) / 8)
	c.awkInputs(tokens)
	printing, depth := false, 0
	for i, token := range tokens {
		switch token {
		case "print", "printf":
			printing, depth = true, 0
		case "(":
			depth++
		case ")":
			depth--
		case ";", "}":
			printing = false
		case "system", "|", "@":
			c.effect(table.Interpreter)
			c.opaque(reasonComputedCommand)
		case ">":
			if printing && depth == 0 {
				c.recorder.touch(c.state.dirs, awkFile(tokens[i+1:]), forecast.AccessWrite, false)
				printing = false
			}
		}
	}
}

// awkInputs records the files that a program may open by itself, with getline or by
// changing ARGV. Any of its strings, or of the values given with -v, may name one.
func (c *command) awkInputs(tokens []string) {
	if !slices.Contains(tokens, "ARGV") && (!slices.Contains(tokens, "getline") || !slices.Contains(tokens, "<")) {
		return
	}
	for _, token := range tokens {
		if token[0] == '"' {
			c.recorder.touch(c.state.dirs, strings.Trim(token, `"`), forecast.AccessRead, false)
		}
	}
	for _, v := range c.values {
		if _, value, ok := strings.Cut(v.text, "="); ok && v.role == table.Text {
			c.recorder.touch(c.state.dirs, value, forecast.AccessRead, false)
		}
	}
}

// awkFile returns the file that the tokens after a ">" name.
func awkFile(tokens []string) string {
	if len(tokens) > 0 && tokens[0] == ">" {
		tokens = tokens[1:]
	}
	if len(tokens) == 0 || tokens[0][0] != '"' || strings.Contains(tokens[0], `\`) ||
		len(tokens) > 1 && tokens[1] != ";" && tokens[1] != "}" {
		return computed
	}
	return strings.Trim(tokens[0], `"`)
}

// awkTokens splits a program into names, strings, regular expressions and
// single marks. A line end that ends a statement becomes ";".
func awkTokens(program string) (tokens []string, ok bool) {
	last := ";"
	mayAct := strings.ContainsAny(program, "|>@") || strings.Contains(program, "system")
	for program != "" {
		rest, closed := program[1:], true
		switch c := program[0]; {
		case c == ' ' || c == '\t' || c == '\n' && (last == "," || last == "&" || last == "||" || last == "?" || last == ":"):
			program = rest
			continue
		case c == '\\' && strings.HasPrefix(rest, "\n"):
			program = rest[1:]
			continue
		case c == '#':
			if end := strings.IndexByte(rest, '\n'); end >= 0 {
				program = rest[end:]
				continue
			}
			return tokens, true
		case c == '"':
			rest, closed = skipDelimited(rest, '"', false)
		case c == '/' && (len(last) == 1 && strings.Contains(";{}(,!~&=<>?:*%^+-", last) || last == "||" || last == "print" || last == "printf"):
			rest, closed = skipDelimited(rest, '/', true)
		case c == '/' && (last == ")" || last == "else" || last == "do" || last == "return" || last == "case"):
			// It may divide or start a regular expression, which decides what is quoted after it.
			if line, _, _ := strings.Cut(rest, "/"); len(line) < len(rest) && strings.ContainsAny(line, `"#`) && mayAct {
				return tokens, false
			}
		case (c == '|' || c == '+' || c == '-') && rest != "" && rest[0] == c:
			rest = rest[1:]
		case c >= '0' && c <= '9':
			rest = strings.TrimLeft(rest, "0123456789.")
		case c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z':
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r == '_' || r|0x20 >= 'a' && r|0x20 <= 'z' })
		}
		if !closed || len(tokens) > maxAwkTokens {
			return tokens, false
		}
		if last = program[:len(program)-len(rest)]; last == "\n" {
			last = ";"
		}
		tokens, program = append(tokens, last), rest
	}
	return tokens, true
}
