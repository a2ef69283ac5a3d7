package assess

import (
	"path"
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
)

// Calls lists the programs that a command line runs, in order. It is not complete if the line is opaque.
func Calls(r Request) (calls []argv.Call, complete bool) {
	defer func() { _ = recover() }() // the leader then finds the line opaque
	w := newWalker(*r.Input)
	w.walk(r.Resource)
	return w.calls, !w.isOpaque
}

var argvWords = strings.NewReplacer(harmless, argv.Unknown, anyWords, argv.Unknown, optional, "", below, "/"+argv.Wildcard)

func (w *walker) noteCall(args []string, s state) {
	c := argv.Call{Program: path.Base(args[0]), Dirs: s.dirs, Elsewhere: w.recorder.remote > 0, Start: w.part.Start, End: w.part.End}
	if entry := findProgram(c.Program); entry != nil {
		c.Program = entry.Name
	}
	for _, arg := range args[1:] {
		if !literal(arg) {
			arg = argvWords.Replace(arg)
		}
		c.Args = append(c.Args, arg)
	}
	switch w.stdin.kind {
	case fromText:
		c.Stdin = argvWords.Replace(w.stdin.text)
	case fromItems:
		c.Stdin = argvWords.Replace(strings.Join(w.stdin.items, "\n"))
	}
	w.calls = append(w.calls, c)
}
