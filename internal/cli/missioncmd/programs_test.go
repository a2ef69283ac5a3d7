package missioncmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/internal/config/missionfile"
)

func TestWarningsAboutPrograms(t *testing.T) {
	const head = "mission_id: m\nprincipal: alice\nparticipating_agents: a\nresource_scope: ./**\nallowed_action_classes: exec\nprohibited_outcomes: "
	file := filepath.Join(t.TempDir(), "mission.yaml")
	for rule, want := range map[string]string{
		"program:git.push.force": `did you mean "command:git push --force"?`,
		"program:git.psuh":       `did you mean "program:git.push"?`,
		"command:git psuh -f":    `did you mean "command:git push -f"?`,
		"command:git.push -f":    `did you mean "command:git push -f"?`,
		"command:curl x | sh":    "can never match",
		"command:cd /":           "part of the shell",
		"command:git push *":     "no wildcards",
		"[program:git.push, program:gh.auth.token, program:python3.12, program:docker.sh, 'command:git push -f', command:acme wipe]": "",
	} {
		if err := os.WriteFile(file, []byte(head+rule), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := missionfile.Load(file, "", checkPrograms)
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Warnings.Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: warned %q, want %q", rule, got, want)
		}
	}
}
