package missioncmd

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/assess/table"
	"github.com/cain42/cain/internal/config/missionfile"
)

// checkPrograms is the missionfile.ProgramCheck that asks the assessor's table.
func checkPrograms(s contract.Selector) string {
	if s.Kind == contract.SelectCommand {
		return commandWarning(strings.Fields(s.Name))
	}
	return programWarning(s.Name)
}

var scriptExtensions = []string{".sh", ".bash", ".py", ".rb", ".pl", ".js", ".exe"}

// programWarning follows a name such as "git.push" through the table of programs.
func programWarning(name string) string {
	words := strings.Split(name, ".")
	command := table.Find(words[0])
	if command == nil || table.Find(name) != nil || slices.Contains(scriptExtensions, path.Ext(name)) || strings.Trim(words[len(words)-1], "0123456789") == "" {
		return ""
	}
	for i := 1; i < len(words) && command != nil; i++ {
		if !command.HasSubs() {
			flags := slices.Clone(words[i:])
			for j, flag := range flags {
				if flags[j] = "--" + flag; len(flag) <= 2 {
					flags[j] = "-" + flag
				}
			}
			return fmt.Sprintf("can never match: %q has no known subcommands; did you mean %.100q?",
				strings.Join(words[:i], " "), "command:"+strings.Join(slices.Concat(words[:i], flags), " "))
		}
		if near := nearSubcommand(command, words[i]); near != "" {
			words[i] = near
			return fmt.Sprintf("names no known subcommand; did you mean %.100q?", "program:"+strings.Join(words, "."))
		}
		command = command.Sub(words[i])
	}
	return ""
}

// nearSubcommand returns the subcommand that word is a misspelling of, or "".
func nearSubcommand(command *table.Command, word string) string {
	if command.Sub(word) != nil {
		return ""
	}
	return missionfile.Misspelt(word, command.SubNames())
}

// shellKeywords are the builtins that the assessor follows itself, and so never sees as calls.
var shellKeywords = []string{"builtin", "cd", "command", "declare", "eval", "exit", "export", "local", "popd", "pushd", "readonly", "return", "typeset"}

func commandWarning(words []string) string {
	if slices.Contains(shellKeywords, words[0]) {
		return fmt.Sprintf("can never match: %s is part of the shell; did you mean %q?", words[0], "program:"+words[0])
	}
	for _, word := range words[1:] {
		if slices.Contains([]string{"|", "||", "&&", ";", "&", ">", ">>", "<"}, word) || strings.ContainsAny(word, "\"'`$") {
			return fmt.Sprintf("can never match as meant: a rule is one program and plain words, so %.100q is not read as the shell would", word)
		}
	}
	if command := table.Find(words[0]); command != nil && len(words) > 1 && words[1][0] != '-' {
		if near := nearSubcommand(command, words[1]); near != "" {
			return fmt.Sprintf("names no known subcommand; did you mean %.100q?", "command:"+strings.Join(slices.Concat(words[:1], []string{near}, words[2:]), " "))
		}
	}
	if program, _, dotted := strings.Cut(words[0], "."); dotted && table.Find(program) != nil && table.Find(program).HasSubs() && !slices.Contains(scriptExtensions, path.Ext(words[0])) {
		return fmt.Sprintf("can never match; did you mean %.100q?", "command:"+strings.Replace(strings.Join(words, " "), ".", " ", 1))
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "*") }) {
		return `matches only a line that has that very "*": a rule has no wildcards, and already allows further words`
	}
	return ""
}
