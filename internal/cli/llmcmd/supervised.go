package llmcmd

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/run"
)

// Supervised returns the model gateway for a command that r runs in isolation.
func (f *Flags) Supervised(ctx context.Context, _ *app.App, r *exec.Runner) (*run.Models, error) {
	m := &run.Models{Config: llm.Config{Agent: r.Agent, Mission: r.Mission, Executor: r.Executor, ExecutorName: r.ExecutorName, Lease: r.Lease, Context: r.Context}}
	err := f.apply(&m.Config)
	if err != nil {
		return nil, err
	}
	rules := r.Agent.RecentRules()
	if rules < modelRules {
		if rules, err = r.Agent.Rules(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case rules < modelRules:
		m.Config.Off = "model calls are off, because the cluster is at rules version 1; upgrade every node, and then run 'cainctl cluster upgrade'"
	case r.Executor == nil:
		m.Config.Off = "model calls are off, because there is no executor's key to settle them; pass --executor NAME, an identity with that role whose key is in the profile"
	}
	if m.Config.Off != "" {
		m.Config.Executor, m.Notes = nil, []string{m.Config.Off}
		return m, nil
	}
	providers := llm.Providers()
	for _, name := range slices.Sorted(maps.Keys(providers)) {
		known, upstream := providers[name], m.Config.Upstreams[name]
		if os.Getenv(known.BaseVariable) != "" && upstream.URL.String() == known.URL {
			m.Notes = append(m.Notes, known.BaseVariable+" is ignored, and calls go to "+known.URL+"; name another address with --upstream "+name+"=URL")
		}
	}
	return m, nil
}
