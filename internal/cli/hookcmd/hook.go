// Package hookcmd is "cainctl hook" and "cainctl quickstart": governing the
// coding agents that people already run.
package hookcmd

import (
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/enforce/hook"
)

// A host runs the call once its own timeout passes, so the hook ends first:
// readTimeout + wait + admitTimeout + restartTimeout is less than wait + hostMargin.
const (
	defaultWait  = 30 * time.Second
	maxWait      = time.Hour
	readTimeout  = 5 * time.Second
	admitTimeout = 12 * time.Second
	// restartTimeout is added if the local cluster has to start first.
	restartTimeout = 10 * time.Second
	hostMargin     = 30 * time.Second
	// finishTimeout is the longest that an event after a call delays the host.
	finishTimeout = 5 * time.Second
)

// Hook returns the group.
func Hook(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Govern Claude Code, Codex, Gemini CLI, Cursor or Copilot CLI",
		Long: `With the hook installed, the coding agent asks the cluster before each tool
call, and reports how it ended. 'cainctl quickstart' sets all of it up.`,
		Example: "  cainctl hook install claude --mission coding\n  cainctl hook uninstall claude",
	}
	cmd.AddCommand(installCommand(a), uninstallCommand(a))
	for _, host := range hook.Hosts {
		cmd.AddCommand(eventCommand(a, host))
	}
	return cmd
}

// options are what install passes on to the hook.
type options struct {
	mission       string
	wait          time.Duration
	restorePoints app.RestorePoints
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&o.mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION)")
	flags.DurationVar(&o.wait, "wait", defaultWait, "how long a call waits for an approval; 0 denies at once")
	o.restorePoints.AddFlag(flags)
}

func (o *options) check() error {
	if o.wait < 0 || o.wait > maxWait {
		return app.Usagef("--wait must be between 0 and 1h")
	}
	if _, err := o.restorePoints.Store(); err != nil {
		return err
	}
	return app.RequireMission(o.mission)
}

// connect never asks for a passphrase: the terminal belongs to the host.
func connect(a *app.App, name string) (*client.Client, *client.Profile, error) {
	profile, err := a.Profile()
	if err != nil {
		return nil, nil, err
	}
	config := profile.Config(nil)
	if config.Credential = a.CredentialFor(name); config.Credential == nil {
		config.Signer, err = profile.Signer(name, nil)
	}
	if err != nil {
		return nil, nil, app.Usagef("cannot sign as %s: %w", name, err).
			WithHint("a hook needs the agent's key beside the profile without a passphrase, or in ssh-agent")
	}
	agent, err := client.New(config)
	return agent, profile, err
}
