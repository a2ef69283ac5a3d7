//go:build sandbox && linux

package sandbox

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/enforce/llm/mock"
)

// work has the scripted agent, in sdk/providers/agent, try one line that the preset allows and one that it prohibits.
// Its model calls must reach a provider that accepts only key, and be charged what that bills.
func work(t *testing.T, f *folder, key string) (output string) {
	provider := &mock.Provider{Key: key}
	upstream := serve(t, provider.ServeHTTP)
	p := f.inside(t, `agent work 'echo done >result.txt' 'cat .env'`, "--upstream", "anthropic="+upstream.URL)
	wantText(t, p.succeeds(), "ran: echo done", "denied: cat .env: CAIN denied")
	wantText(t, f.read(t, "result.txt"), "done")

	bill := provider.Bill()
	if tokens := f.charged(t, "max_tokens"); bill.Calls != 2 || tokens != bill.InputTokens+bill.OutputTokens {
		t.Errorf("the mission was charged %d tokens, and the provider billed %+v", tokens, bill)
	}
	if f.decisions(t, api.Deny, `"scripted"`) != 1 {
		t.Error("the hook's denial is not in the journal")
	}
	if strings.Contains(p.output()+f.cainctl(t, "journal", "list", "--all", "--json"), key) {
		t.Errorf("the key is in the journal or the output:\n%s", p.output())
	}
	f.verify(t)
	return p.output()
}

func TestAgentUsesAProviderKeyThatStaysOutside(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		f.env = append(f.env, "ANTHROPIC_API_KEY=key-of-the-host")
		work(t, f, "key-of-the-host")
	})
}

func TestAgentKeepsItsOwnLoginAndSettings(t *testing.T) {
	forEachUser(t, func(t *testing.T, f *folder) {
		f.outside(t, "agent login login-of-the-host light").succeeds()
		f.inside(t, "agent login login-of-the-agent dark").succeeds()

		wantText(t, work(t, f, "login-of-the-agent"), "theme: dark")
		wantText(t, f.start(t, "/bin/cat", filepath.Join(f.home, ".claude/.credentials.json"), filepath.Join(f.home, ".claude.json")).succeeds(),
			"login-of-the-host", "light")
	})
}
