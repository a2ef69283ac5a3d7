package files

import (
	"slices"
	"strings"
)

// A setting is one entry of a git configuration file. The section and the key are in lower case.
type setting struct{ section, key, value string }

// parseGitConfig reads the syntax of git-config(1), without subsections' names and without following
// includes. Asking git would take a process for each file, and miss includes whose condition is false for now.
func parseGitConfig(text string) (settings []setting) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	section, subsection := "", ""
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return settings
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, subsection, text = gitSection(text[1:])
		default:
			end := strings.IndexAny(text, " \t=\n")
			if end < 0 {
				end = len(text)
			}
			s := setting{section, strings.ToLower(text[:end]), "true"}
			var given bool
			if text, given = strings.CutPrefix(strings.TrimLeft(text[end:], " \t"), "="); given {
				s.value, text = gitValue(text)
			}
			// Git's strings end at a NUL. After one in a subsection's name, the end of that name is the key.
			s.value, _, _ = strings.Cut(s.value, "\x00")
			if name, _, cut := strings.Cut(subsection, "\x00"); cut {
				s.key = strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
			}
			settings = append(settings, s)
		}
	}
}

func gitSection(text string) (name, subsection, rest string) {
	var inQuotes []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			inQuotes = append(inQuotes, text[i])
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			return strings.ToLower(text[:strings.IndexAny(text, " \t\r.]")]), string(inQuotes), text[i+1:]
		case quoted:
			inQuotes = append(inQuotes, c)
		}
	}
	return "", "", ""
}

func gitValue(text string) (value, rest string) {
	var out []byte
	quoted, kept := false, 0 // kept leaves out the spaces at the end
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			return string(out[:kept]), text[i:]
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case i+1 < len(text):
			i++
			if escape := strings.IndexByte(`ntb\"`, text[i]); escape >= 0 {
				out = append(out, "\n\t\b\\\""[escape])
			}
		}
		kept = len(out)
	}
	return string(out[:kept]), ""
}

func (s setting) name() string { return s.section + "." + s.key }

// routine reports whether git's own init, clone and push write such a setting, and it runs nothing.
func (s setting) routine() bool {
	return s.section == "branch" || s.section == "user" || s.section == "extensions" || slices.Contains([]string{
		"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase", "core.symlinks",
		"core.worktree", "core.sparsecheckout", "core.sparsecheckoutcone", "remote.url", "remote.fetch", "remote.mirror", "remote.tagopt",
		"remote.promisor", "remote.partialclonefilter", "submodule.url", "submodule.active",
	}, s.name())
}
