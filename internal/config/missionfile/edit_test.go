package missionfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAddChangesNothingElse(t *testing.T) {
	const head, item = "mission_id: m # é\nprincipal: p\n", `"net:b/**"`
	// Each file is given with what is added in «», and what is removed in ‹›.
	for _, marked := range []string{
		head + "resource_scope: # places\n  - net:a/** # one\n  # two\n  - >-\n    net:c/**«\n  - %»\n\n# last\nexpires: 1h\n",
		head + "resource_scope:\n- net:a/**«\n- %»\nexpires: 1h\n",
		head + "resource_scope: &s\n    - net:a/**«\n    - %»",
		head + "resource_scope: [«%, »net:a/**] # one\n",
		head + "'resource_scope':\n  # places\n  [«%, »\n    net:a/**,\n  ]\n",
		head + "resource_scope: [«%»]\n",
		head + "resource_scope: # none«\n  - %»\nexpires: 1h\n",
		head + "resource_scope:«\n  - %»\n",
		head + "resource_scope: «[%]»‹~› # none\n",
		head + "resource_scope: «[\"»net:a/**«\", %]» # one\n",
		head + "# resource_scope: [net:a/**]«\n\nresource_scope:\n  - %»\n\n",
		"---\n" + head + "objective: |\n  Text«\n\nresource_scope:\n  - %»\n...\n",
		`{«"resource_scope": [%], »"mission_id": "m", "principal": "p"}`,
		`{"mission_id": "m", "principal": "p", "resource_scope":[«%, »"net:a/**"]}`,
	} {
		without := func(text, open, end string) string {
			for strings.Contains(text, open) {
				text = text[:strings.Index(text, open)] + text[strings.Index(text, end)+len(end):]
			}
			return strings.NewReplacer("«", "", "»", "", "‹", "", "›", "", "%", item).Replace(text)
		}
		for name, save := range map[string]func(string) string{
			"LF":        func(s string) string { return s },
			"BOM, CRLF": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
			"UTF-16": func(s string) string {
				s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
				return s
			},
		} {
			dir := t.TempDir()
			target, link := filepath.Join(dir, "target"), filepath.Join(dir, "mission.yaml")
			if os.WriteFile(target, []byte(save(without(marked, "«", "»"))), 0o600) != nil || os.Symlink(target, link) != nil {
				t.Fatal("cannot write the file")
			}
			for range 2 {
				err := Add(link, "", Line{FieldScope, "net:b/**"})
				got, _ := os.ReadFile(target)
				if info, _ := os.Stat(target); err != nil || string(got) != save(without(marked, "‹", "›")) || info.Mode() != 0o600 {
					t.Errorf("%s, %q: %v, %v\n%q", name, marked, err, info.Mode(), got)
				}
			}
		}
	}
}

func TestAddLeavesAFileThatItWouldChangeOtherwise(t *testing.T) {
	for _, lists := range []string{"resource_scope: &s [net:a/**]\napproval_scope: *s\n", "approval_scope: &s [net:a/**]\nresource_scope: *s\n", "resource_scope: [\n"} {
		path, text := filepath.Join(t.TempDir(), "mission.yaml"), "mission_id: m\nprincipal: p\n"+lists
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Add(path, "", Line{FieldScope, "net:b/**"})
		if got, _ := os.ReadFile(path); err == nil || string(got) != text {
			t.Errorf("%q: %v\n%s", lists, err, got)
		}
	}
}
