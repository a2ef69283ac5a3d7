package hook

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"
	"mvdan.cc/sh/v3/syntax"
)

// Hosts run a call unless its hook exits with 2 and a reason. So beforeScript exits
// that way if cainctl is missing, killed or an empty file, which sh would run as a
// script that succeeds. After a call, exit code 2 would hide its result or restart the
// turn. The scripts name no environment variable, as Gemini CLI expands those.
const (
	beforeScript = `[ -s "$1" ] && "$@" || { [ $? = 2 ] || echo "CAIN denied this call: cainctl is missing or crashed. Ask the user to run cainctl hook install again." >&2; exit 2; }`
	afterScript  = `"$@" || true`
	// marker is the scripts' $0, and distinguishes CAIN's entries from others.
	marker = "cain-hook"
)

const (
	afterTimeout = 15 * time.Second
	// sessionEndTimeout is the most that Codex allows.
	sessionEndTimeout = 3 * time.Second
)

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

type group struct {
	Matcher string    `json:"matcher,omitzero"`
	Hooks   []handler `json:"hooks"`
}

// Install makes the settings file at path run argv on each event, and allow it
// timeout before a call. argv[0] is an absolute path. It replaces any earlier
// entries of CAIN's.
func (h *Host) Install(path string, argv []string, timeout time.Duration) (changed bool, err error) {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		if quoted[i], err = syntax.Quote(arg, syntax.LangPOSIX); err != nil {
			return false, fmt.Errorf("%q cannot be put in a command: %w", arg, err)
		}
		if h == Gemini && strings.Contains(arg, "$") {
			return false, fmt.Errorf("%s would expand the $ in %q; use a path without one", h.Title, arg)
		}
	}
	d, err := openDocument(path)
	if err != nil {
		return false, err
	}
	hooks, err := d.ensure(&d.root, "hooks", &hujson.Object{}, 1)
	if err != nil {
		return false, err
	}
	for _, event := range h.events {
		if err := d.setGroup(hooks, event.name, h.group(event.phase, strings.Join(quoted, " "), timeout)); err != nil {
			return false, err
		}
	}
	return d.save()
}

func (h *Host) group(p phase, command string, beforeTimeout time.Duration) group {
	matcher, script, timeout := "*", afterScript, afterTimeout
	switch p {
	case before:
		script, timeout = beforeScript, beforeTimeout
	case betweenTurns:
		matcher = ""
	case sessionEnd:
		matcher, timeout = "", sessionEndTimeout
	}
	command = fmt.Sprintf("/bin/sh -c '%s' %s %s", script, marker, command)
	return group{matcher, []handler{{"command", command, int64(timeout / h.timeoutUnit)}}}
}

// setGroup does not move a group that is already correct, because Codex records its
// trust by position.
func (d *document) setGroup(hooks *hujson.Value, event string, g group) error {
	list, err := d.ensure(hooks, event, &hujson.Array{}, 2)
	if err != nil {
		return err
	}
	wanted, err := d.value(g, 3)
	if err != nil {
		return err
	}
	groups, present := elements(list.Value.(*hujson.Array)), false
	groups.removeIf(func(v *hujson.Value) bool {
		if !present && bytes.Equal(standard(*v), standard(wanted)) {
			present = true
			return false
		}
		return removeHandlers(v)
	})
	if !present {
		groups.add(d, 3, wanted)
	}
	return nil
}

// removeHandlers removes CAIN's handlers from a group, and reports whether that emptied it.
func removeHandlers(g *hujson.Value) bool {
	list := member(g, "hooks")
	if list == nil || list.Value.Kind() != '[' {
		return false
	}
	return elements(list.Value.(*hujson.Array)).removeIf(func(v *hujson.Value) bool {
		command := literal(member(v, "command"))
		return strings.HasPrefix(command, "/bin/sh -c '") && strings.Contains(command, "' "+marker+" ")
	})
}

func literal(v *hujson.Value) string {
	if v == nil {
		return ""
	}
	text, _ := v.Value.(hujson.Literal)
	return text.String()
}

// Uninstall removes what Install added to the settings file at path.
func Uninstall(path string) (changed bool, err error) {
	d, err := openDocument(path)
	if err != nil {
		return false, err
	}
	members(d.root.Value.(*hujson.Object)).removeIf(func(m *hujson.ObjectMember) bool {
		hooks, isObject := m.Value.Value.(*hujson.Object)
		return isObject && literal(&m.Name) == "hooks" && members(hooks).removeIf(func(event *hujson.ObjectMember) bool {
			groups, isArray := event.Value.Value.(*hujson.Array)
			return isArray && elements(groups).removeIf(removeHandlers)
		})
	})
	return d.save()
}

// Warnings lists what in the settings at path, or beside it, may keep the hook from running.
func (h *Host) Warnings(path string) (obstacles []string) {
	for _, file := range slices.Compact([]string{path, filepath.Join(filepath.Dir(path), h.userFile)}) {
		d, err := openDocument(file)
		if err != nil {
			continue
		}
		if literal(member(&d.root, "disableAllHooks")) == "true" || literal(member(member(&d.root, "hooksConfig"), "enabled")) == "false" {
			obstacles = append(obstacles, file+" switches hooks off, so nothing is governed until you change that")
		}
		if file == path && h != Gemini && !d.root.IsStandard() {
			obstacles = append(obstacles, fmt.Sprintf("%s has comments or trailing commas; check in /hooks that %s reads it", file, h.Title))
		}
	}
	return obstacles
}
