package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/table"
)

func (c *command) is(t table.Trait) bool { return c.does.Traits&t != 0 }

// recordEffects records what a command does, once its arguments are classified.
func (c *command) recordEffects() {
	if c.is(table.Opaque) {
		c.opaque(reasonComputedCommand)
	}
	if c.does.Effects&table.Unknown != 0 {
		c.unknown(reasonUnknownUse)
	}
	if c.is(table.AnyHost) {
		c.recorder.unresolved("net:**", forecast.AccessConnect)
	}
	c.effect(c.does.Effects)
	c.irreversible = c.irreversible || c.is(table.Irreversible)

	outer := c.state
	if c.is(table.Elsewhere|table.NewEnv) || c.does.Effects&(table.Privilege|table.Interpreter) != 0 || c.is(table.Assigns) && slices.Contains(c.operands, "-") {
		c.state.otherEnvironment = true
	}
	c.applyDirFlags()
	var sedScripts []string
	for _, v := range c.values {
		switch v.role {
		case table.Sed:
			sedScripts = append(sedScripts, v.text)
		case table.Module:
			c.module(v.text)
		default:
			c.argument(v.role, v.text)
		}
	}
	if sedScripts != nil {
		c.sed(strings.Join(sedScripts, "\n"))
	}
	if c.does.Shows != "" {
		c.recorder.touch(nil, c.home(c.state)+"/"+c.does.Shows, forecast.AccessRead, false)
	}
	c.recordOperands()
	c.wrapped(table.Run, c.inner)
	c.recordImplicitChanges()
	switch {
	case c.hasProgram || c.is(table.Runner):
	case c.is(table.Stdin):
		c.programFromStdin()
	case c.is(table.RemoteShell) && len(c.operands) > 0 && c.stdin.kind != inherited:
		c.wrapped(table.Run, []string{"sh"})
	}
	c.state.dirs, c.state.otherEnvironment = outer.dirs, outer.otherEnvironment
}

// applyDirFlags applies flags such as -C, which decide where all other paths lead.
func (c *command) applyDirFlags() {
	for _, role := range []table.Role{table.Dir, table.AlsoDir} {
		for _, v := range c.values {
			if v.role != role {
				continue
			}
			c.recorder.touch(c.state.dirs, v.text, forecast.AccessRead, false)
			if dirs := c.chdir(c.state.dirs, v.text); role == table.Dir {
				c.state.dirs = dirs
			} else {
				c.state.dirs = union(c.state.dirs, dirs)
			}
		}
	}
}

func (c *command) recordOperands() {
	// BSD sed takes its backup suffix, usually empty, as the next argument.
	if len(c.operands) > 1 && c.operands[0] == "" && c.does.Args.Role(0, 0) == table.Sed {
		c.operands = c.operands[1:]
	}
	for i, operand := range c.operands {
		switch role := c.does.Args.Role(i, len(c.operands)); role {
		case table.Run, table.Line, table.Git:
			c.wrapped(role, c.operands[i:])
			return
		case table.Script:
			// In "sh -c TEXT NAME ARG...", the operands after the name are $1 and on.
			c.shell(operand, c.operands[min(i+2, len(c.operands)):])
		case table.Dest:
			c.copyTo(operand, c.operands[:i])
			if strings.Contains(operand, below) && i > 1 {
				c.copyTo(c.operands[i-1], c.operands[:i-1]) // nothing may be found
			}
		case table.GitKey:
			if i+1 < len(c.operands) && !literal(operand) {
				c.opaque(reasonComputedCommand) // the key may name a command
			} else if i+1 < len(c.operands) {
				c.setting("$git", strings.ToLower(operand), c.operands[i+1], c.state)
			}
		case table.Text:
			if scheme, _, ok := strings.Cut(operand, "://"); ok && c.does.Effects&table.Network != 0 && slices.Contains(webSchemes, strings.ToLower(scheme)) {
				c.recorder.contact(c.state.dirs, operand)
			}
		case table.Into:
			c.values = append(c.values, flagValue{role: role, text: operand})
		default:
			c.argument(role, operand)
		}
	}
}

// recordImplicitChanges records the changes of a tool that names no path.
func (c *command) recordImplicitChanges() {
	if c.is(table.Anywhere) || c.is(table.Outside) && c.is(table.Here) {
		c.recorder.touch(nil, computed, forecast.AccessWrite, false)
	}
	if !c.is(table.Here | table.Tree | table.Wipe) {
		return
	}
	var places []string
	for _, v := range c.values {
		if v.role == table.Into {
			places = append(places, v.text)
		}
	}
	if places == nil {
		places = []string{cmp.Or(c.does.Place, ".")}
	}
	dirs := c.state.dirs
	if c.name == "git" && c.is(table.Tree) {
		dirs = c.repositories()
	}
	for _, place := range places {
		if c.is(table.Tree) {
			c.recorder.touchOnly(dirs, place, forecast.AccessWrite, true, c.does.Only)
		} else if c.is(table.Here) {
			c.recorder.touch(dirs, place, forecast.AccessWrite, false)
		}
		if c.is(table.Wipe) {
			c.recorder.touch(dirs, place, forecast.AccessDelete, true)
		}
	}
}

// argument records what the command does with one operand or flag value.
func (c *command) argument(role table.Role, text string) {
	dirs := c.state.dirs
	if c.is(table.Fetches) && isRemote(text) && (role == table.File && c.name == "tar" || role == table.Path && strings.Contains(text, "://")) {
		c.recorder.contact(dirs, text)
	}
	switch role {
	case table.Clock:
		if text != "" && numeric(text[:1]) {
			c.effect(table.Privilege)
		}
	case table.GoModule:
		if strings.Contains(text, "@") || text == "all" {
			c.effect(table.Network)
		}
		c.recorder.touch(dirs, text, forecast.AccessRead, false)
	case table.GoMode:
		if text != "readonly" && text != "vendor" {
			c.effect(table.Network)
			c.does.Traits |= table.Here
		}
	case table.Path, table.Into:
		c.recorder.touch(dirs, text, forecast.AccessRead, false)
		if _, name, ok := strings.Cut(text, ":"); ok && c.name == "git" {
			c.recorder.touch(dirs, name, forecast.AccessRead, false) // REVISION:PATH
		}
	case table.Name, table.Listed:
		c.noteName(text, role == table.Listed)
	case table.Package:
		if strings.HasSuffix(text, "/...") {
			text = strings.TrimSuffix(text, "...")
		}
		c.recorder.touchOnly(dirs, text, forecast.AccessWrite, true, c.does.Only)
	case table.Report:
		if strings.Contains(text, "%output{") || strings.HasPrefix(text, "@") || arbitrary(text) {
			c.recorder.touch(nil, computed, forecast.AccessWrite, false)
		}
	case table.Packed:
		c.recordCompressed(text)
	case table.Proxies:
		for address := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '|' }) {
			if address != "direct" && address != "off" {
				c.recorder.contact(dirs, address)
			}
		}
	case table.Out, table.OutTree:
		if text != "-" {
			c.recorder.touch(dirs, text, forecast.AccessWrite, role == table.OutTree || c.is(table.Recursive))
		}
	case table.Del:
		c.recorder.touch(dirs, text, forecast.AccessDelete, c.is(table.Recursive))
	case table.Dest:
		c.copyTo(text+"/", c.operands)
	case table.File:
		c.argument(c.fileRole(), text)
	case table.Suffix:
		c.backups(text)
	case table.Pathspec:
		c.recorder.touch(dirs, pathspecRoot(text), forecast.AccessDelete, true)
	case table.Paged:
		if strings.HasPrefix(text, "+") && strings.Trim(text, "+FG0123456789") != "" {
			c.opaque(reasonComputedCommand)
		}
		c.recorder.touch(dirs, text, forecast.AccessRead, false)
	case table.Mount:
		c.mount(text)
	case table.Keyed:
		if name, ok := strings.CutPrefix(text, "of="); ok || mayHideFlag(text) {
			c.recorder.touch(dirs, name, forecast.AccessWrite, false)
		} else if name, ok := strings.CutPrefix(text, "if="); ok {
			c.recorder.touch(dirs, name, forecast.AccessRead, false)
		}
	case table.URL:
		c.recorder.contact(dirs, text)
		if name, ok := localFile(text); ok && c.is(table.Irreversible) {
			c.recorder.touch(dirs, name, forecast.AccessWrite, true) // an upload
		}
	case table.Link:
		if c.does.Effects&table.Network != 0 && isRemote(text) {
			c.recorder.contact(dirs, text)
		} else {
			c.recorder.touch(dirs, text, forecast.AccessRead, false)
		}
	case table.Method:
		c.irreversible = c.irreversible || !slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, strings.ToUpper(text))
	case table.Data:
		before, name, ok := strings.Cut(strings.Replace(text, "=<", "=@", 1), "@")
		if ok && (before == "" || strings.HasSuffix(before, "=") || isName(before) && !strings.Contains(before, ":")) {
			name, _, _ = strings.Cut(name, ";")
			c.recorder.touch(dirs, strings.Trim(name, `"`), forecast.AccessRead, false)
		}
	case table.Variable:
		c.setUnknown(text, &c.state)
	case table.GitConfig:
		key, value, _ := strings.Cut(text, "=")
		c.setting("$git", strings.ToLower(key), value, c.state)
	case table.SSHOption:
		end := strings.IndexAny(text+"=", "= \t")
		c.setting("$ssh", strings.ToLower(text[:end]), strings.TrimLeft(text[end:], "= \t"), c.state)
	default:
		c.code(role, text)
	}
}

func (c *command) fileRole() table.Role {
	if c.does.File == "" {
		return table.Path
	}
	return c.does.File
}

// code assesses an argument that is, or names, a program.
func (c *command) code(role table.Role, text string) {
	if role == table.Code || role == table.Program || role == table.Sed || role == table.Awk {
		c.recorder.keepVisible(text)
	}
	switch role {
	case table.Script:
		if c.is(table.Elsewhere) {
			c.wrapped(table.Line, []string{text})
		} else {
			c.shell(text, nil)
		}
	case table.Later:
		if text != "-" {
			c.traps = append(c.traps, trap{text, c.state, c.part, c.recorder.remote})
		}
	case table.Sed:
		c.sed(text)
	case table.Awk:
		c.awk(text)
	case table.Code:
		c.hasProgram = true
		c.effect(table.Interpreter)
		if text != "" && strings.Trim(text, unresolvable+" \n") == "" {
			c.opaque(reasonComputedCommand)
		}
	case table.Program:
		if text == "-" || text == "/dev/stdin" {
			c.does.Traits |= table.Stdin
			return
		}
		c.hasProgram = true
		c.effect(table.Interpreter)
		c.recorder.touch(c.state.dirs, text, forecast.AccessRead, false)
		if isDevice(join(c.state.dirs[0], text)) || arbitrary(path.Base(text)) && c.stdin.kind == piped {
			c.opaque(reasonPipedProgram)
		}
	}
}

// shell assesses text that runs in a new shell, which sees only exported variables.
func (c *command) shell(text string, parameters []string) {
	c.hasProgram = true
	c.script(text, c.tracker.withParameters(state{dirs: c.state.dirs, otherEnvironment: c.state.otherEnvironment}, parameters))
}

func (c *command) programFromStdin() {
	in := c.stdin
	switch {
	case in.kind == fromText && c.is(table.Shell):
		c.stdin = stream{kind: piped}
		c.shell(in.text, nil)
		c.stdin = in
	case in.kind == fromText:
		c.code(table.Code, in.text)
	case in.kind == fromFile, in.kind == inherited && (!c.is(table.Shell) || c.recorder.runner.Isolated): // the sandbox bounds what is typed
		c.effect(table.Interpreter)
	default:
		c.effect(table.Interpreter)
		c.opaque(reasonPipedProgram)
	}
}

// module assesses "python -m NAME ARG...": as the program NAME, if the table has it.
func (c *command) module(name string) {
	c.hasProgram = true
	args := append([]string{name}, c.operands...)
	c.operands = nil
	if entry := table.Find(name); !literal(name) || entry != nil && name[0] != '$' {
		c.run(args, c.state)
		return
	}
	if isName(strings.ReplaceAll(name, ".", "")) {
		c.noteCall(args, c.state)
	}
	c.recorder.mention(c.state.dirs, args[1:])
}
