package assess

import (
	"path"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
)

// maxCallBytes bounds the words and input of all calls together, and so the work of whoever reads them.
const maxCallBytes = 16 << 20

var argvWords = strings.NewReplacer(harmless, argv.Unknown, anyWords, argv.Unknown, optional, "", below, "/"+argv.Wildcard)

func argvWord(word string) string {
	if literal(word) {
		return word
	}
	return argvWords.Replace(word)
}

func (w *walker) noteCall(args []string, s state) {
	const wordOverhead = 16
	c := argv.Call{
		Program: path.Base(args[0]), Stdin: argvWord(w.stdin.content()),
		Elsewhere: w.recorder.remote > 0, Start: w.part.Start, End: w.part.End,
	}
	if entry := findProgram(c.Program); entry != nil {
		c.Program = entry.Name
	}
	if c.Elsewhere {
		s.dirs = unknownDirs
	}
	w.callBytes += len(c.Stdin)
	for _, dir := range s.dirs {
		c.Dirs = append(c.Dirs, argvWord(dir))
	}
	for _, arg := range args[1:] {
		c.Args = append(c.Args, argvWord(arg))
		w.callBytes += len(arg) + wordOverhead
	}
	if w.callBytes > maxCallBytes {
		panic(giveUp(reasonTooComplex))
	}
	w.passesNames = w.passesNames || w.stdin.kind != inherited && w.stdin.kind != fromText && !showsInput(c)
	w.calls = append(w.calls, c)
	w.recorder.tracer.noteCaller()
}

// content returns as much of a stream's text as the line shows.
func (s stream) content() string {
	if s.kind == fromItems && s.text == "" {
		return strings.Join(s.items, "\n")
	}
	return s.text
}

// printed returns the text that the command prints, as far as the line shows it.
func (c *command) printed(args []string) string {
	switch {
	case c.name == "echo" || c.name == "yes":
		escapes := false
		for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
			escapes, args = escapes || strings.Contains(args[0], "e"), args[1:]
		}
		if escapes {
			return lineEscapes.Replace(strings.Join(args, " ")) + "\n"
		}
		return strings.Join(args, " ") + "\n"
	case c.name == "printf" && len(c.operands) > 0 && len(c.values) == 0:
		return c.formatted(lineEscapes.Replace(c.operands[0]), c.operands[1:])
	case c.name == "tee", c.name == "envsubst", c.name == "cat" && (len(c.operands) == 0 || c.operands[0] == "-"):
		return c.stdin.content()
	}
	return ""
}

var lineEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r")

// formatted is printf without padding or conversion. The format repeats while values remain.
func (c *command) formatted(format string, values []string) string {
	var out strings.Builder
	for {
		before := len(values)
		c.limits.spend(len(format))
		for rest := format; rest != ""; {
			var text string
			text, rest, _ = strings.Cut(rest, "%")
			out.WriteString(text)
			if rest = strings.TrimLeft(rest, "-+ #.0123456789"); rest == "" {
				break
			}
			if rest[0] == '%' {
				out.WriteByte('%')
			} else if len(values) > 0 {
				out.WriteString(values[0])
				values = values[1:]
			}
			rest = rest[1:]
		}
		if len(values) == 0 || len(values) == before {
			return out.String()
		}
	}
}

// joined returns the output of one command followed by that of the next.
func joined(first, next string) string {
	const maxJoinedBytes = 16 << 10 // joining copies, so a long list keeps only its start
	if first == "" {
		return next
	}
	if next == "" || len(first) > maxJoinedBytes {
		return first
	}
	return first + next
}
