package llm

import (
	"maps"
	"slices"
	"strings"

	"github.com/cain42/cain/internal/enforce/llm/provider"
)

// StandInKey is what a client gets in place of a key that the gateway holds. It is the
// same in each run, since Claude Code asks the user about each key that it has not seen.
const StandInKey = "cain-stand-in-for-the-real-key"

// ChatGPTURL is the upstream of Codex's ChatGPT login.
const ChatGPTURL = "https://chatgpt.com/backend-api/codex"

// A Provider is served without being named. Its clients read the gateway's address from BaseVariable.
type Provider struct{ URL, BaseVariable, BasePath string }

// Providers returns them by name.
func Providers() map[string]Provider {
	return map[string]Provider{
		provider.OpenAI:    {"https://api.openai.com", "OPENAI_BASE_URL", "/v1"},
		provider.Anthropic: {"https://api.anthropic.com", "ANTHROPIC_BASE_URL", ""},
		provider.Gemini:    {"https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", ""},
	}
}

// KeyVariable names the variable that holds an upstream's key.
func KeyVariable(name string) string { return variablePrefix(name) + "_API_KEY" }

func variablePrefix(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// Environment points clients at a gateway, and gives them a stand-in for each key that it holds.
func Environment(base string, upstreams map[string]Upstream) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(upstreams)) {
		known, isKnown := Providers()[name]
		if !isKnown {
			known = Provider{BaseVariable: variablePrefix(name) + "_BASE_URL", BasePath: "/v1"}
		}
		env = append(env, known.BaseVariable+"="+base+"/"+name+known.BasePath)
		if upstreams[name].Key == "" {
			continue
		}
		env = append(env, KeyVariable(name)+"="+StandInKey)
		if name == provider.OpenAI { // 'codex exec' reads only this one
			env = append(env, "CODEX_API_KEY="+StandInKey)
		}
	}
	return env
}

// Hosts returns the URLs at which a client could reach a model without the gateway: the
// upstreams, the providers even if they are replaced, and the APIs of their subscriptions.
func Hosts(upstreams map[string]Upstream) []string {
	hosts := []string{"https://chatgpt.com", "https://cloudcode-pa.googleapis.com"}
	for _, known := range Providers() {
		hosts = append(hosts, known.URL)
	}
	for _, upstream := range upstreams {
		hosts = append(hosts, upstream.URL.Scheme+"://"+upstream.URL.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
