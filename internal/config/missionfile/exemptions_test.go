package missionfile

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestExemptionsAsPeopleWriteThem(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for text, want := range map[string]string{
		"git push origin main":          "command:git push origin main",
		`Command:git  "push" 'origin'`:  "command:git push origin",
		`"line: git push"`:              "line:git push",
		`git commit -m "it's done"`:     `command:git commit -m 'it'\''s done'`,
		`git push origin HEAD:main`:     "command:git push origin HEAD:main",
		`git reset --hard HEAD~1`:       "command:git reset --hard 'HEAD~1'",
		`touch a\ b`:                    "command:touch 'a b'",
		"./deploy.sh prod":              "command:./deploy.sh prod",
		"make":                          "command:make",
		"./docs/**":                     "resource:file:" + dir + "/docs/**",
		"./my docs/**":                  "resource:file:" + dir + "/my docs/**",
		"resource:read:./a":             "resource:read:file:" + dir + "/a",
		"file:./a":                      "resource:file:" + dir + "/a",
		"net:Example.com/**":            "resource:net:example.com/**",
		"mcp:github/merge_pull_request": "resource:mcp:github/merge_pull_request",
	} {
		if got := mustLoad(t, dir, head+"exemptions:\r\n- "+text+" # why\r\n").Mission(now, nil).Exemptions; !slices.Equal(got, []string{want}) {
			t.Errorf("%s is read as %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"git add . && git push": "one simple command", "rm -rf *": "wildcard", "git push origin $B": "variable", "A=b make": "assignment", "make > log": "redirection",
		"echo 'a": "not a shell command", "program:git.push": "is a selector", "comand:git push": `did you mean "command:git push"`, `"command:"`: "is empty",
		"https://example.com/a": "is a URL",
	} {
		if _, err := loadIn(t, dir, head+"exemptions:\n- "+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestExemptionsThatChangeNothing(t *testing.T) {
	const base = head + "participating_agents: a\nallowed_action_classes: exec\nresource_scope: ./**\n"
	for text, want := range map[string]string{
		"exemptions: git push": "which is empty",
		"required_approvals: risk:high\nexemptions: [git push, ./docs/**]":                      "",
		"required_approvals: risk:high\nexemptions: net:example.com/**":                         "does not widen",
		"required_approvals: risk:high\nexemptions: ./deploy.sh":                                "to exempt running it",
		"required_approvals: risk:high\nexemptions: [git push, line:git push]":                  "adds nothing",
		"required_approvals: risk:high\nexemptions: sudo ls\nprohibited_outcomes: program:sudo": "never waives",
	} {
		got := mustLoad(t, t.TempDir(), base+text).Warnings.Error()
		if !strings.Contains(got, want) || want == "" && strings.Contains(got, "exemptions") {
			t.Errorf("%q: warned %q, want %q", text, got, want)
		}
	}
}
