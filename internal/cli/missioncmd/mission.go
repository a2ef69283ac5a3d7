// Package missioncmd is "cainctl mission": writing a mission, seeing what a new
// version changes, getting it approved and installed, and ending it.
package missioncmd

import (
	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
)

// Command returns the group.
func Command(a *app.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mission",
		Aliases: []string{"missions"},
		Short:   "Write, approve, inspect and end missions",
		Long: `A mission is a contract: which agents may do what, where, at what cost and
until when. It changes by versions. One that allows anything more than the last
needs the signature of the mission's principal, and none ever rolls back.`,
		Example: `  cainctl mission init                  # writes mission.yaml
  cainctl mission apply mission.yaml    # shows the change, and asks
  cainctl mission show coding
  cainctl mission cancel coding`,
	}
	cmd.AddCommand(initCommand(a), checkCommand(a), schemaCommand(a), diffCommand(a), applyCommand(a), amendCommand(a),
		approveCommand(a), acceptEffectsCommand(a), showCommand(a), listCommand(a), versionsCommand(a),
		cancelCommand(a), suspendCommand(a), resumeCommand(a), completeCommand(a))
	return cmd
}
