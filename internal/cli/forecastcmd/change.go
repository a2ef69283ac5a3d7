package forecastcmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/policyfile"
	"github.com/cain42/cain/internal/version"
)

// A policyChange is the result of diff and apply.
type policyChange struct {
	Changes []policyfile.Change `json:"changes"`
	// Excluded lists the live missions whose policy_versions lack the new label.
	Excluded []string `json:"excluded_missions,omitempty"`
	// Keeping lists the live missions that keep other effect declarations than the file's, if it changes them.
	Keeping []string `json:"missions_keeping_effects,omitempty"`
	// Digest is that of the policy in force after apply.
	Digest  string `json:"digest,omitzero"`
	Applied bool   `json:"applied"`

	file *policyfile.File
	// sameLabel says that the policy changes but its label does not.
	sameLabel bool
	// awaitingUpgrade lists the limited dimensions that only a newer rules version than the cluster's has a model for.
	awaitingUpgrade []string
}

func loadPolicy(a *app.App, path string) (*policyfile.File, error) {
	file, err := policyfile.Load(path)
	if err != nil {
		return nil, app.Usagef("%w", err)
	}
	for _, warning := range file.Warnings {
		a.Warnf("%s", warning)
	}
	return file, nil
}

func compare(from *forecast.Policy, to *policyfile.File) *policyChange {
	changes := policyfile.Diff(from, &to.Policy)
	return &policyChange{Changes: changes, file: to, sameLabel: len(changes) > 0 && from.Version == to.Policy.Version}
}

// compareInForce compares a file with the tenant's policy, and returns that one's digest.
func compareInForce(ctx context.Context, c *client.Client, file *policyfile.File) (change *policyChange, digest string, err error) {
	current, err := c.Policy(ctx)
	if err != nil {
		return nil, "", err
	}
	rules, err := c.Rules(ctx)
	if err != nil {
		return nil, "", err
	}
	change = compare(&current.Policy, file)
	change.awaitingUpgrade = slices.DeleteFunc(forecast.UncoveredDimensions(rules), func(dimension string) bool {
		_, limited := file.Policy.LimitsBP[dimension]
		return !limited || slices.Contains(forecast.UncoveredDimensions(version.Rules), dimension)
	})
	if current.Policy.Version != file.Policy.Version {
		err = change.findMissions(ctx, c, &current.Policy)
	}
	return change, current.Digest, err
}

// findMissions fills in Excluded and Keeping.
func (p *policyChange) findMissions(ctx context.Context, c *client.Client, current *forecast.Policy) error {
	label, effects := p.file.Policy.Version, p.file.Policy.EffectsDigest()
	redeclares := effects != current.EffectsDigest()
	for _, status := range []api.MissionStatus{api.MissionActive, api.MissionSuspended} {
		for summary, err := range c.Missions(ctx, status) {
			if err != nil {
				return err
			}
			view, err := c.Mission(ctx, summary.MissionID)
			if err != nil {
				return err
			}
			if redeclares && view.Effects != nil && view.Effects.Digest != effects {
				p.Keeping = append(p.Keeping, summary.MissionID)
			}
			if allowed := view.Mission.PolicyVersions; !slices.Contains(allowed, "*") && !slices.Contains(allowed, label) {
				p.Excluded = append(p.Excluded, summary.MissionID)
			}
		}
	}
	return nil
}

func diffCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "diff [OLD] FILE",
		Short: "Show what a policy file would loosen and tighten",
		Long: `Compare a file with the policy in force, and name the missions that its version
label would stop. Given two files, compare those, with no cluster.`,
		Example: `  cainctl policy diff policy.yaml
  cainctl policy diff old.yaml new.yaml --json`,
		Args: app.Args("FILE", "[FILE]"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			change, err := diff(cmd.Context(), a, paths)
			if err != nil {
				return err
			}
			if change.sameLabel {
				a.Warnf("the version is still %s; apply needs a new label for every change", change.file.Policy.Version)
			}
			return change.report(a)
		},
	}
}

func diff(ctx context.Context, a *app.App, paths []string) (*policyChange, error) {
	first, err := loadPolicy(a, paths[0])
	if err != nil {
		return nil, err
	}
	if len(paths) == 2 {
		second, err := loadPolicy(a, paths[1])
		if err != nil {
			return nil, err
		}
		return compare(&first.Policy, second), nil
	}
	c, err := reader(ctx, a)
	if err != nil {
		return nil, err
	}
	change, _, err := compareInForce(ctx, c, first)
	return change, err
}

func applyCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the tenant's policy",
		Long: `Replace the whole policy with a file's. What the file leaves out takes the default
policy's value. If the file says what is in force already, nothing is done.

Every change needs a version label that the tenant has never used, even a return
to an earlier policy, because missions name the labels that they may run under.
Actions that were admitted under the old policy can no longer be dispatched.
A live mission keeps its effect declarations until its principal accepts the new
ones. Signs as "operator" by default.`,
		Example: `  cainctl policy apply policy.yaml`,
		Args:    app.Args("FILE"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			change, err := apply(cmd.Context(), a, paths[0])
			if err != nil {
				return err
			}
			return change.report(a)
		},
	}
}

func apply(ctx context.Context, a *app.App, path string) (*policyChange, error) {
	file, err := loadPolicy(a, path)
	if err != nil {
		return nil, err
	}
	c, err := a.Client("operator")
	if err != nil {
		return nil, err
	}
	change, digest, err := compareInForce(ctx, c, file)
	if err != nil {
		return nil, err
	}
	if change.Digest = digest; len(change.Changes) == 0 {
		return change, nil
	}
	set, err := c.SetPolicy(ctx, file.Policy)
	if client.CodeOf(err) == api.CodePolicyVersionUsed {
		return nil, app.Refusedf(api.CodePolicyVersionUsed, "the version label %s has been used; missions name the labels that they run under, so a label always identifies the same policy", file.Policy.Version).
			WithHint("write a new label after 'version:' in %s, even to go back to an earlier policy", path)
	} else if err != nil {
		return nil, err
	}
	change.Digest, change.Applied = set.Result.Digest, true
	return change, nil
}

var directionStyles = map[policyfile.Direction]app.Style{
	policyfile.Loosens: app.Red, policyfile.MayLoosen: app.Yellow, policyfile.Tightens: app.Green,
}

func (p *policyChange) report(a *app.App) error {
	label := p.file.Policy.Version
	for _, id := range p.Excluded {
		a.Warnf("the mission %s admits nothing under this policy until a new version of it adds %s to its policy_versions", id, label)
	}
	for _, dimension := range p.awaitingUpgrade {
		a.Warnf("no model covers %s under the cluster's rules version, so its limit denies nothing until 'cainctl cluster upgrade'", dimension)
	}
	if len(p.Keeping) > 0 {
		a.Warnf("these missions keep their own effect declarations, to which this policy can only add, until each one's principal runs 'cainctl mission accept-effects MISSION': %s",
			app.Brief(join(p.Keeping), 4*app.PageWidth))
	}
	return a.Result(p, func() {
		if len(p.Changes) == 0 {
			a.Printf("Nothing to change.\n")
		}
		rows := make([][]any, len(p.Changes))
		for i, c := range p.Changes {
			values := c.From + " → " + c.To
			if slices.Contains(p.file.Omitted, c.Field) {
				values += " (not in the file, so the default)"
			}
			rows[i] = []any{directionStyles[c.Direction].Of(strings.ReplaceAll(string(c.Direction), "_", " ")), c.Field, values}
		}
		a.Table(nil, rows)
		if p.Applied {
			a.Printf("\nThe policy %s is in force, as %s.\n", label, p.Digest)
		}
	})
}
