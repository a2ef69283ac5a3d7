// Package llmcmd is 'cainctl llm'.
package llmcmd

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/llm"
	"github.com/cain42/cain/internal/enforce/permit"
	"github.com/cain42/cain/internal/util/gcpace"
)

// modelRules is the first rules version that knows model calls.
const modelRules = 2

// Command returns the model gateway's command.
func Command(a *app.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "llm [--mission M] [--listen HOST:PORT] [flags]",
		Short: "Cap what agents spend on models",
		Long: `Act as a proxy for the APIs of OpenAI, Anthropic and Gemini, and any that is
compatible with OpenAI's. The cluster holds each call's worst case before it is
forwarded, and its real usage is settled afterwards, so any number of gateways
keep to one budget. Give agents the base URLs that it prints.

With --mission, whoever connects acts as the profile's agent, on loopback only.
Without it, each caller gives a credential as its API key; see
'cainctl delegation create --credential'.

The providers' keys come from OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY,
and NAME_API_KEY for another upstream. Without one, the caller's own login is
forwarded. A call is an action of class "model.call" on model:PROVIDER/MODEL.`,
		Example: `  cainctl llm --mission nightly --listen 127.0.0.1:7420
  cainctl llm --mission nightly --upstream local=http://127.0.0.1:11434 --prices prices.yaml
  cainctl llm --listen :7420 --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.listener.MissionFromVariable = o.config.Mission != "" && !cmd.Flags().Changed("mission")
			if err := o.parse(); err != nil {
				return err
			}
			if err := o.connect(cmd.Context(), a); err != nil {
				return err
			}
			return o.serve(cmd.Context(), a)
		},
	}
	flags, c := cmd.Flags(), &o.config
	flags.StringVarP(&c.Mission, "mission", "m", os.Getenv("CAIN_MISSION"), "act as the agent in the mission `ID` (CAIN_MISSION; default: callers bring credentials)")
	o.flags.AddFlags(flags)
	flags.StringVar(&c.ExecutorName, "executor", "executor", "settle calls as the executor `NAME`")
	flags.DurationVar(&c.Lease, "lease", permit.DefaultLease, "how long a call may keep running without reaching the cluster")
	flags.DurationVar(&c.Wait, "wait", llm.DefaultWait, "how long a call waits for other calls to settle, or for an approval")
	o.listener.AddFlags(flags)
	return cmd
}

// connect reports at start-up what would otherwise refuse every call.
func (o *options) connect(ctx context.Context, a *app.App) error {
	c := &o.config
	profile, err := a.Profile()
	if err != nil {
		return err
	}
	if !a.HasKey(c.ExecutorName) {
		return app.Usagef("the gateway needs an executor's key to settle calls, and the profile has no key %.80q", c.ExecutorName).
			WithHint("pass --executor NAME, an identity with the role executor whose key is in the profile; 'cainctl identity add' registers one")
	}
	executor, err := a.Open(ctx, c.ExecutorName)
	switch {
	case err != nil:
		return err
	case executor.View.Rules < modelRules:
		return app.Refusedf(api.CodeUpgradeRequired, "the model gateway needs rules version %d, and the cluster is at version 1", modelRules).
			WithHint("upgrade every node, and then run 'cainctl cluster upgrade'")
	case !slices.Contains(executor.View.Caller.Roles, api.RoleExecutor):
		return app.Usagef("%s does not have the role executor, so cannot settle calls", executor.View.Caller.Name).WithHint("name one that has with --executor")
	}
	c.Executor, c.ExecutorName, c.Tenant = executor.Client, executor.View.Caller.Name, profile.Tenant
	if c.Mission == "" {
		return nil
	}
	if c.Agent, err = a.Client("agent"); err != nil {
		return err
	}
	mission, err := c.Agent.Mission(ctx, c.Mission)
	if err == nil && !slices.ContainsFunc(mission.Mission.AllowedActionClasses, contract.IsModelClass) {
		a.Warnf("mission %s refuses every call until it has %s in allowed_action_classes and model:** in resource_scope", c.Mission, contract.ClassModelCall)
	}
	return err
}

func (o *options) serve(ctx context.Context, a *app.App) error {
	var logging sync.Mutex
	o.config.Log = func(line string) {
		logging.Lock()
		defer logging.Unlock()
		a.Notef("cainctl: %s\n", line)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := o.listener.Open(o.config.Log)
	if err != nil {
		return app.Failf("%w", err)
	}
	o.announce(a, listener.URL())
	g := llm.New(o.config)
	go paceCollector(ctx, g)
	return g.Serve(ctx, listener)
}

// paceCollector allows garbage by the rate of calls, so that a long stream takes no more memory than a short one.
func paceCollector(ctx context.Context, g *llm.Gateway) {
	const bytesPerCall, maxBytes = 128 << 10, 64 << 20
	var before int64
	gcpace.Run(ctx, func() uint64 {
		calls := g.Totals().Calls - before
		before += calls
		return uint64(min(calls*bytesPerCall, maxBytes))
	})
}

// announce prints on standard output only what a shell can run.
func (o *options) announce(a *app.App, base string) {
	a.Notef("cainctl: serving models at %s\ncainctl: %s\n", base, o.listener.Who(o.config.Mission))
	for _, name := range slices.Sorted(maps.Keys(o.config.Upstreams)) {
		known, isKnown := llm.Providers()[name]
		if isKnown {
			a.Printf("export %s=%s/%s%s\n", known.BaseVariable, base, name, known.BasePath)
		} else {
			a.Printf("# for %s: export OPENAI_BASE_URL=%s/%s/v1\n", name, base, name)
		}
		if o.config.Upstreams[name].Key == "" {
			a.Notef("cainctl: %s is not set, so calls to %s carry their caller's own login\n", llm.KeyVariable(name), name)
		}
	}
}
