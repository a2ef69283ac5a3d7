package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tailscale/hujson"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
)

// FuzzEvent checks that a call which is accepted has valid actions, and that encoding/json finds the same tool in it.
func FuzzEvent(f *testing.F) {
	dir := f.TempDir()
	for i, h := range Hosts {
		for _, tool := range append(slices.Sorted(maps.Keys(h.tools)), "mcp__s__t", "other") {
			f.Add(uint8(i), fmt.Sprintf(`{"hook_event_name":%q,"cwd":"DIR","tool_name":%q,"tool_input":{"command":"ls","file_path":"a","content":"x",`+
				`"old_string":"x","new_string":"y","pattern":"*.go","url":"https://example.com/"}}`, h.events[0].name, tool))
		}
		f.Add(uint8(i), fmt.Sprintf(`{"hook_event_name":%q,"tool_name":%q,"tool_response":{"llmContent":"Exit Code: 1"},"duration_ms":1.5}`, h.events[1].name, h.shellTool))
	}
	f.Add(uint8(0), `{"sessionId":"s","timestamp":1,"cwd":"DIR","toolName":"bash","toolArgs":"{\"command\":\"ls &\"}"}`)
	f.Add(uint8(0), `{"hook_event_name":"preToolUse","cursor_version":"2","workspace_roots":["DIR"],"tool_name":"MCP:t","tool_input":"{}"}`)
	f.Fuzz(func(t *testing.T, host uint8, text string) {
		text = strings.ReplaceAll(text, "DIR", dir)
		e, err := Hosts[int(host)%len(Hosts)].Read(strings.NewReader(text))
		if err != nil {
			return
		}
		if !e.Before() {
			if ms := e.runtimeMS(); ms < 0 || ms > api.MaxLeaseMS || e.status() == "" {
				t.Fatalf("it ran for %d ms, and ended as %q", ms, e.status())
			}
			e.inBackground()
			return
		}
		requests, err := e.requests()
		if err != nil {
			return
		}
		if len(requests) == 0 || len(requests) > maxActions {
			t.Fatalf("%d actions", len(requests))
		}
		for _, r := range requests {
			if err := r.Validate(); err != nil || r.leaseMS <= 0 || r.leaseMS > api.MaxLeaseMS || r.input != nil && r.InputDigest != contract.Digest([]byte(*r.input)) {
				t.Fatalf("%+v: %v", r, err)
			}
		}
		var lax struct {
			Tool string `json:"tool_name"`
		}
		if err := json.Unmarshal(e.text, &lax); err != nil || e.host != Copilot && lax.Tool != e.tool {
			t.Fatalf("judged the tool %q, where another reader finds %q: %v", e.tool, lax.Tool, err)
		}
	})
}

// FuzzPatch checks that each file which a header names is among the hunks, unless the patch is refused.
func FuzzPatch(f *testing.F) {
	f.Add("*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b c\r\n*** Move to: d\n@@\n-y\n+z\n*** End of File\n  *** Delete File: e \n*** End Patch")
	header := regexp.MustCompile(`(?m)^[ \t]*\*\*\* (?:Add File|Update File|Delete File|Move to): (.*)$`)
	f.Fuzz(func(t *testing.T, text string) {
		c := &call{object: &object{}}
		hunks := c.hunks(text)
		for _, match := range header.FindAllStringSubmatch(text, -1) {
			path := strings.TrimRightFunc(match[1], unicode.IsSpace)
			if c.err == nil && path != "" && !slices.ContainsFunc(hunks, func(h *hunk) bool { return h.path == path || h.moveTo == path }) {
				t.Fatalf("%q is not judged", path)
			}
		}
	})
}

// FuzzSettings installs the hook in any file. It must then be found, once, and removing it must leave the other settings.
func FuzzSettings(f *testing.F) {
	for i, text := range []string{"", `{"model":"x"}`, "\uFEFF{\r\n\t// why\r\n\t\"a\": [1,], /* [ */\r\n}\r\n", `{"version":1,"hooks":{"stop":[{"command":"x"}]}}`,
		`{"hooks":{"PreToolUse":[{"matcher":"*","hooks":[{"command":"/bin/sh -c 'x' cain-hook old"}, {"command":"y"} // z` + "\n]}]}}"} {
		f.Add(uint8(i), text)
	}
	argv := []string{"/bin/cainctl", "hook", "a b"}
	f.Fuzz(func(t *testing.T, host uint8, text string) {
		h, path := Hosts[int(host)%len(Hosts)], settings(t, text)
		others := func() string {
			d, err := openDocument(path)
			check(t, err)
			members(d.root.Value.(*hujson.Object)).removeIf(func(m *hujson.ObjectMember) bool { return literal(&m.Name) == "hooks" || literal(&m.Name) == "version" })
			return string(standard(d.root))
		}
		if _, err := openDocument(path); err != nil {
			return
		}
		want := others()
		if _, err := h.Install(path, argv, time.Minute); err != nil {
			if contents(t, path) != text {
				t.Fatalf("the file changed despite %v", err)
			}
			return
		}
		command, _, err := h.Installed(path)
		check(t, err)
		found, _ := Arguments(command)
		if changed, err := h.Install(path, argv, time.Minute); err != nil || changed || !slices.Equal(found, argv) {
			t.Fatalf("found %q, and installing again gave %t, %v, in\n%s", found, changed, err, contents(t, path))
		}
		_, err = Uninstall(path)
		check(t, err)
		if command, _, err := h.Installed(path); err != nil || command != "" || others() != want {
			t.Fatalf("removing it left %q, %v", command, err)
		}
	})
}

// FuzzNesting compares the depth that is counted beforehand with that of the library's tree.
func FuzzNesting(f *testing.F) {
	f.Add([]byte("{\"a\\\"[\": [[], {}], // ]]\n /*/ ] */ \"b\": [[[1]]]}"))
	var depthOf func(v hujson.Value) int
	depthOf = func(v hujson.Value) (depth int) {
		switch v := v.Value.(type) {
		case *hujson.Object:
			for _, m := range v.Members {
				depth = max(depth, depthOf(m.Value))
			}
		case *hujson.Array:
			for _, element := range v.Elements {
				depth = max(depth, depthOf(element))
			}
		default:
			return 0
		}
		return depth + 1
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if v, err := ParseSettings(text); err == nil && nesting(text) != depthOf(v) {
			t.Fatalf("counted %d levels of %d", nesting(text), depthOf(v))
		}
	})
}

func TestDeeplyNestedSettingsAreRefused(t *testing.T) {
	for _, opening := range []string{"[", `{"]":`, "[/*]*/", "[//]\n"} {
		if _, _, err := Claude.Installed(settings(t, strings.Repeat(opening, maxSettingsBytes/len(opening)))); !errors.Is(err, ErrSettingsTooDeep) {
			t.Errorf("%q gave %.100v", opening, err)
		}
	}
}

func FuzzOpenCall(f *testing.F) {
	f.Add("/home/a b", true)
	f.Add("/a\n#overlapped\n\"\xff", false)
	f.Fuzz(func(t *testing.T, root string, whole bool) {
		calls, want := openCalls{filepath.Join(t.TempDir(), "hooks")}, openCall{ids: []string{"a1", "a2"}}
		want.changing.Root, want.changing.Whole = "/"+root, whole
		check(t, calls.add("-key", want.ids, want.changing, time.Now()))
		if got := calls.take("-key"); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v came back as %+v", want, got)
		}
	})
}
