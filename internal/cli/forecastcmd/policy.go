package forecastcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/policyfile"
)

// Policy returns "cainctl policy".
func Policy(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Set how much forecast risk the tenant accepts",
		Long: `The forecast policy limits the risk of each action, and how much each agent may
take in a window. It can only deny what a mission allows, never the reverse.

It is a YAML file. Write risk as 60% or 6000bp, times as 90s or 1h, and no limit as
unlimited. Whatever the file leaves out, even one limit among others, takes the
default policy's value and not the one in force, so start from 'policy show'.`,
		Example: `  cainctl policy show > policy.yaml     # edit it, and give it a new version label
  cainctl policy diff policy.yaml
  cainctl policy apply policy.yaml`,
	}
	cmd.AddCommand(showCommand(a), diffCommand(a), applyCommand(a))
	return cmd
}

type shownPolicy struct {
	api.PolicyView
	// AutonomyUse is by agent, in the current window.
	AutonomyUse []autonomyUse `json:"autonomy_use"`
}

type autonomyUse struct {
	Agent string `json:"agent"`
	api.Usage
}

func showCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Print the policy in force, as a file to edit",
		Long: `Print the policy in force as YAML that 'cainctl policy apply' accepts. Comments
at its end say how much autonomy each agent has used in the current window.`,
		Example: `  cainctl policy show > policy.yaml`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			shown, err := readPolicy(cmd.Context(), a)
			if err != nil {
				return err
			}
			return a.Result(shown, func() { shown.print(a) })
		},
	}
}

func readPolicy(ctx context.Context, a *app.App) (shown shownPolicy, err error) {
	c, err := reader(ctx, a)
	if err != nil {
		return shown, err
	}
	if shown.PolicyView, err = c.Policy(ctx); err != nil {
		return shown, err
	}
	identities, err := client.Collect(c.Identities(ctx))
	shown.AutonomyUse = []autonomyUse{}
	for _, identity := range identities {
		if identity.Autonomy != nil && !identity.Revoked {
			shown.AutonomyUse = append(shown.AutonomyUse, autonomyUse{identity.Name, *identity.Autonomy})
		}
	}
	return shown, err
}

func (s shownPolicy) print(a *app.App) {
	a.Printf("# In force as %s.\n", s.Digest)
	a.Printf("# A field that you remove takes the default policy's value.\n")
	fmt.Fprint(a.Stdout, policyfile.Format(&s.Policy))
	if len(s.AutonomyUse) > 0 {
		a.Printf("\n# Autonomy used in the current window:\n")
	}
	for _, use := range s.AutonomyUse {
		a.Printf("#   %s: %s of %s\n", use.Agent, policyfile.Points(use.Used+use.Held), policyfile.Points(use.Limit))
	}
}
