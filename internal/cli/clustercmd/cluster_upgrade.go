package clustercmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

func upgradeCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Raise the rules version, once every node runs the new release",
		Long: `Raise the rules version to the newest that every member supports. All of them
must be up. This cannot be undone: an older release cannot run the cluster
afterwards. Admissions that are not yet dispatched are voided, and open requests
for approval are closed.

Asks first, if there is a terminal. Signs as "admin".`,
		Example: "  cainctl cluster upgrade",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := openAdmin(cmd.Context(), a)
			if err != nil {
				return err
			}
			return s.upgrade(cmd.Context(), yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "raise it without asking, even on a terminal")
	return cmd
}

type upgradeResult struct {
	Previous int64 `json:"previous_rules"`
	Rules    int64 `json:"rules"`
	Raised   bool  `json:"raised"`
}

func (s *admin) upgrade(ctx context.Context, yes bool) error {
	a, inForce, support := s.app, s.status.Rules, supportOf(s.status.Nodes)
	if support.newest == 0 {
		return &app.Error{Exit: app.ExitUnavailable, Err: errors.New("no member says which rules versions it supports"), Hint: "see 'cainctl status'"}
	}
	printSupport(a.Aside(), s.status)
	if support.newest <= inForce {
		return a.Result(upgradeResult{inForce, inForce, false}, func() {
			a.Printf("There is nothing to raise: no member that answers supports a newer version.\n")
		})
	}
	if support.common <= inForce {
		return app.Refusedf(api.CodeUpgradeNotReady, "the rules version cannot be raised yet: %s", strings.Join(support.obstacles, ", and ")).
			WithHint("start every member on the new release, or remove it")
	}
	// A member that is unreachable from here may still answer the leader, which has the last word.
	if len(support.silent) > 0 {
		a.Warnf("no answer from %s; the leader refuses the raise unless every member answers it", strings.Join(support.silent, ", "))
	}
	a.Notef("Raising it to %d cannot be undone: no node can go back to an older release afterwards.\n", support.common)
	if !yes && a.Interactive() {
		if err := a.Confirm(fmt.Sprintf("Raise the rules version to %d?", support.common)); err != nil {
			return err
		}
	}
	done, err := s.UpgradeCluster(ctx, support.common)
	if err != nil {
		return err
	}
	return a.Result(upgradeResult{inForce, done.Result.Rules, true}, func() {
		a.Printf("Raised the rules version from %d to %d.\n", inForce, done.Result.Rules)
	})
}

// rulesSupport is what the members say about the rules versions that they support.
type rulesSupport struct {
	// common is the newest version of all that answered, and newest that of any. Both are 0 if none did.
	common, newest int64
	silent         []string
	// obstacles describes each member that is not known to support newest.
	obstacles []string
}

func supportOf(nodes []nodeStatus) (s rulesSupport) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n nodeStatus) bool { return n.Member == api.MemberRemoved })
	for _, n := range nodes {
		s.newest = max(s.newest, n.supportedRules())
	}
	s.common = s.newest
	for _, n := range nodes {
		if !n.Up {
			s.silent, s.obstacles = append(s.silent, n.ID), append(s.obstacles, n.ID+" does not answer")
		} else if rules := n.supportedRules(); rules < s.newest {
			s.common, s.obstacles = min(s.common, rules), append(s.obstacles, fmt.Sprintf("%s supports only version %d", n.ID, rules))
		}
	}
	return s
}

// supportedRules is 0 for a node that is down. One that knows only version 1 does not say so.
func (n nodeStatus) supportedRules() int64 {
	if !n.Up {
		return 0
	}
	return max(n.SupportedRules, 1)
}

func printSupport(a *app.App, status clusterStatus) {
	var rows [][]any
	for _, n := range status.Nodes {
		if n.Up {
			rows = append(rows, []any{n.ID, n.Version, n.supportedRules()})
		} else {
			rows = append(rows, []any{n.ID, "-", app.Red.Of("no answer")})
		}
	}
	a.Table([]string{"NODE", "VERSION", "SUPPORTS RULES"}, rows)
	a.Printf("Rules version %d is in force.\n", status.Rules)
}

// printRules prints the line of 'cainctl status' about the rules version.
func printRules(a *app.App, status clusterStatus) {
	switch support := supportOf(status.Nodes); {
	case status.Rules == 0:
	case status.UpgradeDue:
		a.Printf("Rules version %d is in force. %s every member supports version %d; run 'cainctl cluster upgrade'.\n",
			status.Rules, app.Yellow.Of("An upgrade is due:"), support.common)
	case support.newest > status.Rules:
		a.Printf("Rules version %d is in force. Version %d must wait: %s.\n", status.Rules, support.newest, strings.Join(support.obstacles, ", and "))
	default:
		a.Printf("Rules version %d is in force.\n", status.Rules)
	}
}
