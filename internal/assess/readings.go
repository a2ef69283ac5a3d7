package assess

import (
	"slices"
	"strings"

	"github.com/cain42/cain/internal/assess/table"
)

const maxReadings = 16

// listed assesses a program of the table. A flag that the table lacks may or may not take the next
// word, so every reading that gives the operands other roles is assessed. It returns the first reading.
func (w *walker) listed(entry *table.Command, args []string, s state) *command {
	var first *command
	readings := [][]int{nil}
	for i := 0; i < len(readings); i++ {
		c := &command{walker: w, state: s, name: entry.Name, switched: readings[i]}
		c.read(entry, args)
		for _, at := range c.doubts {
			switch {
			case i > 0 && at >= c.switched[len(c.switched)-1]: // another reading has it
			case len(readings) < maxReadings:
				readings = append(readings, append(slices.Clip(c.switched), at))
			case c.does.Args.Wraps() || entry.HasSubs():
				w.opaque(reasonUnknownUse)
			default:
				w.unknown(reasonUnknownUse)
			}
		}
		if i == 0 {
			first = c
		} else if w.limits.step(1 + len(args)/4); !c.usable() {
			continue
		}
		c.recordEffects()
	}
	return first
}

// usable reports whether the command has the operands that it needs to do anything.
func (c *command) usable() bool {
	if c.otherSub {
		return true
	}
	if c.does.Args != nil && c.does.Args.Last == table.Dest {
		return len(c.operands) > 1
	}
	return len(c.operands)+len(c.inner) > 0 || c.is(table.Stdin) && (c.stdin.kind != inherited || len(c.values) > 0)
}

// otherWay reports whether this reading departs from the first one on whether rest[0] is the value
// of the flag before it. If that matters to the subcommand or the operands' roles, it notes the doubt.
func (c *command) otherWay(rest []string, added *table.Action) bool {
	if len(rest) == 0 || strings.HasPrefix(rest[0], "-") {
		return false
	}
	switched := slices.Contains(c.switched, len(rest))
	if c.parent != nil && c.parent.HasSubs() {
		if c.limits.step(len(rest) / 16); holdsSubcommand(c.parent, rest[1:]) {
			c.doubts, c.otherSub = append(c.doubts, len(rest)), c.otherSub || switched
			return switched
		}
	}
	roles := c.does.Args
	if added.Args != nil {
		roles = added.Args
	}
	if roles == nil {
		return false
	}
	// A value that is mistaken for leading text only moves the true text to a role that does more.
	leading := slices.ContainsFunc(roles.First[min(len(c.operands), len(roles.First)):], func(r table.Role) bool { return r != table.Text })
	trailing := roles.Last == table.Dest || roles.Last != "" && (len(rest) == 1 || len(rest) <= 3 && strings.HasPrefix(rest[1], "-"))
	if !leading && !trailing {
		return false
	}
	c.doubts = append(c.doubts, len(rest))
	return switched
}

var (
	actingVerbs = []string{"write", "fix", "autofix", "save", "delete", "remove", "set", "clear", "reset", "update", "install", "kill", "exec", "execute", "run", "inplace", "upload"}
	actingNouns = []string{"program", "command", "cmd", "exec", "plugin", "pager", "editor", "helper", "hook", "script", "outfile", "logfile", "outdir"}
	outputNames = []string{"in-place", "log-file", "out-file", "output-file", "out-dir", "output-dir", "report-file", "cache-file", "pid-file"}
)

// soundsActive reports whether the name of a long flag suggests that it writes or runs something.
func soundsActive(flag, value string) bool {
	name := strings.TrimLeft(flag, "-")
	words := strings.Split(name, "-")
	switch {
	case words[0] == "no" || words[0] == "show" || words[0] == "list":
		return false
	case name == "out" || name == "output" || name == "log":
		return strings.ContainsAny(value, "./"+unresolvable) // other values name a format
	}
	return slices.Contains(actingVerbs, words[0]) || slices.Contains(actingNouns, words[len(words)-1]) || slices.Contains(outputNames, name)
}

// excludes reports whether a flag's value names what a program leaves alone.
func excludes(flag string) bool {
	return slices.Contains([]string{"--exclude", "--exclude-dir", "--exclude-glob", "--exclude-pattern", "--ignore-glob", "--ignore-pattern", "--ignore-dir"}, flag)
}
