package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/assess/mask"
	"github.com/cain42/cain/internal/assess/table"
)

const maxPathBytes = 4096

// A recorder turns the paths and addresses that commands name into targets,
// with any credentials in them replaced by wildcards.
type recorder struct {
	*findings
	limits *limits
	line   string
	// remote counts the enclosing commands that run theirs on another file system.
	remote      int
	runner      runnerPaths
	descriptors descriptors
	// visible lists the code that runs and the paths that change, which masking must not hide.
	visible []string
	// onUse is called for each file that is named, on any machine.
	onUse  func(dirs []string, name string, access forecast.Access, recursive bool)
	tracer *tracer
	// onPath, if set, is called for each file that is named.
	onPath  func(Path)
	secrets map[string]bool // the credentials on the line, collected on first use
}

var devices = []string{
	"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
}

func isDevice(name string) bool {
	if !strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/proc/self/fd/") {
		return false
	}
	dir, base := path.Split(name)
	return slices.Contains(devices, name) || (dir == "/dev/fd/" || dir == "/proc/self/fd/") && literal(base) && numeric(base)
}

// join resolves name in dir to a clean absolute path, or to computed.
func join(dir, name string) string {
	if strings.ContainsAny(name, unresolvable) || len(name) > maxPathBytes {
		return computed
	}
	if !strings.HasPrefix(name, "/") {
		if dir == computed {
			return computed
		}
		name = dir + "/" + name
	}
	if !literal(name) {
		// ".." after a part of unknown depth, or a glob that can match "..", leads anywhere.
		_, after, _ := strings.Cut(strings.Replace(name, wildcard+wildcard, below, 1), below)
		if strings.Contains(after, "..") || strings.Contains(name, "/."+wildcard+"/") || strings.Contains(name, "/.."+wildcard) {
			return computed
		}
		name = strings.ReplaceAll(name, below, "/"+below)
	}
	if len(name) > maxPathBytes {
		return computed
	}
	return path.Clean(name)
}

// mention records the arguments of a program that the table does not describe.
func (r *recorder) mention(dirs, args []string) {
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			var name string
			if name, arg, _ = strings.Cut(arg, "="); mask.SecretName(name) && !strings.HasPrefix(arg, ".") || excludes(name) {
				continue
			}
		} else if i > 0 && excludes(args[i-1]) {
			continue
		} else if i > 0 && strings.HasPrefix(args[i-1], "-") && mask.SecretName(args[i-1]) && !strings.HasPrefix(arg, ".") {
			continue
		}
		if strings.Contains(arg, "://") && isRemote(arg) {
			r.contact(dirs, arg)
		} else {
			r.touch(dirs, arg, forecast.AccessRead, false)
		}
	}
}

// open records a redirection, for which bash gives some names a meaning of its own.
func (r *recorder) open(dirs []string, name string, access forecast.Access) {
	if strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/") {
		r.contact(dirs, strings.Replace(name[len("/dev/tcp/"):], "/", ":", 1))
		r.irreversible = r.irreversible || access == forecast.AccessWrite
		return
	}
	r.touch(dirs, name, access, false)
}

// touch records an access to name, in each directory that the shell may be in.
func (r *recorder) touch(dirs []string, name string, access forecast.Access, recursive bool) {
	r.touchOnly(dirs, name, access, recursive, "")
}

// touchOnly is touch for a program that, in a tree, changes only the files whose name ends in only.
func (r *recorder) touchOnly(dirs []string, name string, access forecast.Access, recursive bool, only string) {
	if access == forecast.AccessWrite && isDevice(name) {
		r.descriptors.write(name)
	}
	if name == "" || name == "-" && access == forecast.AccessRead || isDevice(name) && access != forecast.AccessDelete {
		return
	}
	r.limits.step(1 + len(dirs))
	switch access {
	case forecast.AccessWrite:
		r.effect(table.Write)
	case forecast.AccessDelete:
		r.effect(table.Delete)
	default:
		if len(name) > maxPathBytes || strings.Contains(name, "\n") || strings.Contains(name, "://") {
			return
		}
	}
	r.onUse(dirs, name, access, recursive)
	if r.remote > 0 {
		return
	}
	if root, suffix, ok := strings.Cut(name, below); ok && suffix != "" && suffix[0] != '/' {
		// find's "{}.bak" is beside the starting point when "{}" is that point itself.
		r.touch(dirs, root+suffix, access, recursive)
	}
	if len(dirs) == 0 || strings.HasPrefix(name, "/") {
		dirs = unknownDirs
	}
	spelled := name
	if access == forecast.AccessRead {
		name = r.withoutFlagSecret(name)
	}
	name = withoutSecrets(name, access == forecast.AccessRead)
	if access != forecast.AccessRead {
		r.keepVisible(name)
	}
	name = r.withoutLineSecrets(name)
	for _, dir := range dirs {
		full := join(dir, name)
		t := forecast.Target{Access: access}
		if access == forecast.AccessRead {
			full, t.Floating = readPath(full, name)
		} else {
			t.Ending = changedEnding(full, recursive, only)
		}
		r.reportPath(dir, spelled, t, recursive)
		r.tracer.note(dir, spelled, t, recursive)
		if full != computed {
			t.Pattern = "file:" + segments(full, recursive)
		}
		if !r.recordWithTails(t, r.runner.tails(dir, name, recursive)) && access != forecast.AccessRead {
			r.unresolved("file:/**", access)
		}
	}
}

// changedEnding returns the suffix of the names that a change to full affects, or "" if
// they may have any suffix.
func changedEnding(full string, recursive bool, only string) string {
	ending := endingOf(full)
	switch {
	case !recursive:
		return ending
	case ending == only || !strings.Contains(full, below) && !strings.Contains(full, wildcard+wildcard):
		return only
	}
	return "" // a formatter takes any file that it is given by name
}

// readPath returns full or, where its start is unknown, as much of its end as name shows.
func readPath(full, name string) (known string, floating bool) {
	if parts := strings.SplitN(full, "/", 5); len(parts) == 5 && parts[1] == "proc" && (parts[3] == "root" || parts[3] == "cwd") {
		return "/" + parts[4], true
	}
	if full != computed {
		return full, false
	}
	if i := strings.LastIndexAny(name, unresolvable+below); i >= 0 {
		_, name, _ = strings.Cut(name[i:], "/")
	}
	if name = path.Clean("/" + name); name == "/" || strings.HasPrefix(name, "/"+wildcard+wildcard) {
		return computed, false
	}
	return name, true
}

func (r *recorder) lineSecrets() map[string]bool {
	if r.secrets == nil {
		r.secrets = map[string]bool{}
		for _, secret := range mask.Find(r.line) {
			r.secrets[r.line[secret.Start:secret.End]] = true
		}
	}
	return r.secrets
}

// withoutLineSecrets widens each segment of a path that a credential from
// elsewhere in the line has been expanded into. A hidden name stays, since the
// wildcard would not cover it.
func (r *recorder) withoutLineSecrets(name string) string {
	const shortest, mostCompared = 6, 64 // shorter values occur in paths by chance
	secrets := r.lineSecrets()
	if len(secrets) == 0 || len(name) > maxPathBytes {
		return name
	}
	pieces := strings.Split(name, "/")
	for i, piece := range pieces {
		if len(piece) < shortest || piece[0] == '.' || !literal(piece) {
			continue
		}
		if len(secrets) > mostCompared {
			pieces[i] = wildcard
			continue
		}
		for secret := range secrets {
			if len(secret) >= shortest && strings.Contains(piece, secret) {
				pieces[i] = wildcard
			}
		}
	}
	return strings.Join(pieces, "/")
}

// withoutFlagSecret widens a word that only the rest of the line shows to be a
// credential, as in "go run . --password WORD". One that starts as a path is kept.
func (r *recorder) withoutFlagSecret(word string) string {
	if !r.lineSecrets()[word] || word[0] == '/' || word[0] == '.' {
		return word
	}
	pieces := strings.Split(word, "/")
	for i, piece := range pieces {
		if piece != "" && piece[0] != '.' {
			pieces[i] = wildcard
		}
	}
	return strings.Join(pieces, "/")
}

// resolved records a target, if pattern is a valid one.
func (r *recorder) resolved(pattern string, access forecast.Access) bool {
	return r.record(forecast.Target{Pattern: pattern, Access: access})
}

func (r *recorder) record(t forecast.Target) bool {
	r.limits.spend(len(t.Pattern))
	if _, err := contract.ParsePattern(t.Pattern); err != nil || !printable(t.Pattern) {
		return false
	}
	r.target(t)
	return true
}

// recordWithTails records t once for each of its tails, or once if it has none.
func (r *recorder) recordWithTails(t forecast.Target, tails []string) bool {
	if len(tails) == 0 || t.Floating || t.Pattern == "" {
		return r.record(t)
	}
	for _, t.Tail = range tails {
		if _, err := contract.ParsePattern(t.Tail); err != nil || !printable(t.Tail) {
			t.Tail = "file:/**"
		}
		if !r.record(t) {
			return false
		}
	}
	return true
}

func (r *recorder) unresolved(pattern string, access forecast.Access) {
	r.unknown(reasonUnresolved)
	r.target(forecast.Target{Pattern: pattern, Access: access, Unresolved: true})
}

// withoutSecrets widens each credential in a path to a wildcard. One that spans
// segments would change where the path leads, which is acceptable only for a path that
// is merely read or named.
func withoutSecrets(name string, mention bool) string {
	if len(name) > maxPathBytes {
		return computed
	}
	for _, secret := range slices.Backward(mask.Find(name)) {
		pieces := strings.Split(name[secret.Start:secret.End], "/")
		for i, piece := range pieces {
			if piece != "" && piece != "." && piece != ".." && literal(piece) && (i == 0 || mention && piece[0] != '.') {
				pieces[i] = wildcard
			}
		}
		name = name[:secret.Start] + strings.Join(pieces, "/") + name[secret.End:]
	}
	return name
}

// segments writes a clean absolute path in the syntax of patterns, widening whatever
// that syntax cannot express.
func segments(full string, recursive bool) string {
	if !recursive && !strings.Contains(full, "*") && printable(full) {
		return full
	}
	var out strings.Builder
	for segment := range strings.SplitSeq(full[1:], "/") {
		if strings.Contains(segment, below) || segment == wildcard+wildcard {
			recursive = true
			break
		}
		if segment == "" {
			continue
		}
		segment = strings.Map(func(r rune) rune {
			if r < ' ' || r >= 0x7f && r < 0xa0 || r == '\uFFFD' {
				return '*'
			}
			return r
		}, segment)
		if first, last := strings.IndexByte(segment, '*'), strings.LastIndexByte(segment, '*'); first != last {
			segment = segment[:first] + segment[last:]
		}
		out.WriteString("/" + segment)
	}
	if recursive {
		out.WriteString("/**")
	}
	return out.String()
}

// keepVisible marks text that masking must not hide.
func (r *recorder) keepVisible(text string) {
	if len(r.visible) < 2*maxTargets {
		r.visible = append(r.visible, text)
	}
}
