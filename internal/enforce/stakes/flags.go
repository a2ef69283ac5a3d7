package stakes

import (
	"strings"

	"github.com/cain42/cain/internal/assess/argv"
)

// arguments are a program's flags, each by the first of its names, and its operands.
type arguments struct {
	flags    map[string][]string
	operands []string
	// dashes is the number of operands before "--", or -1.
	dashes int
}

func (a arguments) has(names ...string) bool {
	for _, name := range names {
		if a.flags[name] != nil {
			return true
		}
	}
	return false
}

// value returns the last value of the first of the flags that was given.
func (a arguments) value(names ...string) string {
	for _, name := range names {
		if values := a.flags[name]; values != nil {
			return values[len(values)-1]
		}
	}
	return ""
}

// parseArguments reads args by a list such as "-f,--force -e,--exclude=", where "=" marks a flag that
// needs a value. Any other flag could change what the program does, and is an error.
func parseArguments(args []string, known string) (arguments, error) {
	a := arguments{flags: map[string][]string{}, dashes: -1}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case strings.Contains(arg, argv.Unknown):
			return a, errUnmeasured
		case a.dashes >= 0 || len(arg) < 2 || arg[0] != '-':
			a.operands = append(a.operands, arg)
			continue
		case arg == "--":
			a.dashes = len(a.operands)
			continue
		}
		for arg != "" {
			flag, value, attached := strings.Cut(arg, "=")
			short := arg[1] != '-'
			if short {
				flag, value, attached = arg[:2], arg[2:], len(arg) > 2
			}
			name, needsValue := findFlag(known, flag)
			switch arg = ""; {
			case name == "", needsValue && !attached && len(args) == 0:
				return a, errUnmeasured
			case needsValue && !attached:
				value, args = args[0], args[1:]
			case !needsValue && short && attached && value[0] != '-':
				arg, value = "-"+value, ""
			}
			a.flags[name] = append(a.flags[name], value)
		}
	}
	return a, nil
}

func findFlag(known, flag string) (name string, needsValue bool) {
	for entry := range strings.FieldsSeq(known) {
		entry, needsValue := strings.CutSuffix(entry, "=")
		if oneOf(flag, strings.ReplaceAll(entry, ",", " ")) {
			name, _, _ = strings.Cut(entry, ",")
			return name, needsValue
		}
	}
	return "", false
}
