package hook

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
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
	Type       string `json:"type"`
	Command    string `json:"command,omitzero"`
	Bash       string `json:"bash,omitzero"`
	Timeout    int64  `json:"timeout,omitzero"`
	TimeoutSec int64  `json:"timeoutSec,omitzero"`
	// These make the host deny a call if its hook times out or cannot start.
	OnFailure  string `json:"onFailure,omitzero"`
	FailClosed bool   `json:"failClosed,omitzero"`
}

type group struct {
	Matcher string    `json:"matcher,omitzero"`
	Hooks   []handler `json:"hooks"`
}

func groupOf(p phase, h handler) group {
	if p == betweenTurns || p == sessionEnd {
		return group{"", []handler{h}}
	}
	return group{"*", []handler{h}}
}

func claudeEntry(p phase, command string, timeout time.Duration) any {
	h := handler{Type: "command", Command: command, Timeout: int64(timeout.Seconds())}
	if p == before { // on another event it would block a prompt, or restart the turn
		h.OnFailure = "block"
	}
	return groupOf(p, h)
}

func codexEntry(p phase, command string, timeout time.Duration) any {
	return groupOf(p, handler{Type: "command", Command: command, Timeout: int64(timeout.Seconds())})
}

func geminiEntry(p phase, command string, timeout time.Duration) any {
	return groupOf(p, handler{Type: "command", Command: command, Timeout: timeout.Milliseconds()})
}

func cursorEntry(p phase, command string, timeout time.Duration) any {
	return handler{Type: "command", Command: command, Timeout: int64(timeout.Seconds()), FailClosed: p == before}
}

func copilotEntry(_ phase, command string, timeout time.Duration) any {
	return handler{Type: "command", Bash: command, TimeoutSec: int64(timeout.Seconds())}
}

// Install makes the settings file at path run argv on each event, and allow it
// timeout before a call. argv[0] is an absolute path. It replaces any earlier
// entries of CAIN's.
func (h *Host) Install(path string, argv []string, timeout time.Duration) (changed bool, err error) {
	command, err := h.quote(argv)
	if err != nil {
		return false, err
	}
	d, err := openDocument(path)
	if err != nil {
		return false, err
	}
	if h.versioned {
		if _, err := d.ensure(&d.root, "version", hujson.Int(1), 1); err != nil {
			return false, err
		}
	}
	hooks, err := d.ensure(&d.root, "hooks", &hujson.Object{}, 1)
	if err != nil {
		return false, err
	}
	for _, event := range h.events {
		if err := d.setEntry(hooks, event.name, h.wrap(event.phase, command, timeout)); err != nil {
			return false, err
		}
	}
	return d.save()
}

func (h *Host) quote(argv []string) (command string, err error) {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		if quoted[i], err = syntax.Quote(arg, syntax.LangPOSIX); err != nil {
			return "", fmt.Errorf("%q cannot be put in a command: %w", arg, err)
		}
		if h == Gemini && strings.Contains(arg, "$") {
			return "", fmt.Errorf("%s would expand the $ in %q; use a path without one", h.Title, arg)
		}
	}
	return strings.Join(quoted, " "), nil
}

func (h *Host) wrap(p phase, command string, beforeTimeout time.Duration) any {
	script, timeout := afterScript, afterTimeout
	switch p {
	case before:
		script, timeout = beforeScript, beforeTimeout
	case sessionEnd:
		timeout = sessionEndTimeout
	}
	return h.entry(p, fmt.Sprintf("/bin/sh -c '%s' %s %s", script, marker, command), timeout)
}

// setEntry does not move an entry that is already correct, because Codex records its
// trust by position.
func (d *document) setEntry(hooks *hujson.Value, event string, entry any) error {
	list, err := d.ensure(hooks, event, &hujson.Array{}, 2)
	if err != nil {
		return err
	}
	wanted, err := d.value(entry, 3)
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

// removeHandlers removes CAIN's handlers from an entry, which is a handler or a group of them.
// It reports whether nothing is left of the entry.
func removeHandlers(entry *hujson.Value) bool {
	list := member(entry, "hooks")
	if list == nil || list.Value.Kind() != '[' {
		return isOurs(entry)
	}
	return elements(list.Value.(*hujson.Array)).removeIf(isOurs)
}

func isOurs(handler *hujson.Value) bool { return ourCommand(handler) != "" }

// ourCommand returns a handler's command if it is CAIN's.
func ourCommand(handler *hujson.Value) string {
	command := cmp.Or(literal(member(handler, "bash")), literal(member(handler, "command")))
	if strings.HasPrefix(command, "/bin/sh -c '") && strings.Contains(command, "' "+marker+" ") {
		return command
	}
	return ""
}

// Installed returns the shell commands that the settings at path run before and after a call. One that is not there is empty.
func (h *Host) Installed(path string) (beforeCall, afterCall string, err error) {
	d, err := openDocument(path)
	if err != nil {
		return "", "", err
	}
	commands := map[phase]string{}
	for _, event := range h.events {
		if list := member(member(&d.root, "hooks"), event.name); list != nil {
			for v := range list.All() {
				commands[event.phase] = cmp.Or(commands[event.phase], ourCommand(v))
			}
		}
	}
	return commands[before], commands[after], nil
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
	root := d.root.Value.(*hujson.Object)
	had := len(root.Members)
	members(root).removeIf(func(m *hujson.ObjectMember) bool {
		hooks, isObject := m.Value.Value.(*hujson.Object)
		return isObject && literal(&m.Name) == "hooks" && members(hooks).removeIf(func(event *hujson.ObjectMember) bool {
			groups, isArray := event.Value.Value.(*hujson.Array)
			return isArray && elements(groups).removeIf(removeHandlers)
		})
	})
	// A file of hooks that has none left is an error to its host.
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && had == 2 && d.root.IsStandard() && string(standard(d.root)) == `{"version":1}` {
		return true, os.Remove(path)
	}
	return d.save()
}

// Warnings lists what may keep the hook in the settings at path from running in a project.
func (h *Host) Warnings(path, project string) (obstacles []string) {
	if setting := h.SwitchedOff(project); setting != "" {
		obstacles = append(obstacles, setting+" switches hooks off, so nothing is governed until you change that")
	}
	if d, err := openDocument(path); err == nil && h != Gemini && !d.root.IsStandard() {
		obstacles = append(obstacles, fmt.Sprintf("%s has comments or trailing commas; check that %s lists the hook", path, h.Title))
	}
	return obstacles
}
