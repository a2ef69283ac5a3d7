package missioncmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
)

func diffCommand(a *app.App) *cobra.Command {
	var o draftOptions
	cmd := &cobra.Command{
		Use:   "diff [[OLD] NEW]",
		Short: "Show what a mission file would widen and narrow",
		Long: `Compare NEW (default: mission.yaml) with the installed mission, or with the
file OLD, which needs no cluster. It changes nothing.`,
		Example: "  cainctl mission diff mission.yaml\n  cainctl mission diff old.yaml new.yaml --json",
		Args:    app.Args("[OLD]", "[NEW]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := load(a, fileArg(args))
			if err != nil {
				return err
			}
			if len(args) == 2 {
				return diffFiles(a, args[0], f)
			}
			s, err := connect(cmd, a)
			if err != nil {
				return err
			}
			d, err := s.draft(f, o)
			if err != nil {
				return err
			}
			if err := d.installable(); err != nil && !d.unchanged() {
				a.Warnf("applying this would be refused: %v", err)
			}
			return a.Result(d.change, func() { d.show(a) })
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

// diffFiles treats the old file as just installed.
func diffFiles(a *app.App, oldPath string, next *missionfile.File) error {
	old, err := load(a, oldPath)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	first, err := versionOf("", nil, old, old.Mission(now, nil))
	if err != nil {
		return err
	}
	current := &api.MissionView{Mission: first.Mission, Plan: first.Plan, MissionSummary: api.MissionSummary{Status: api.MissionActive}}
	v, err := versionOf("", current, next, next.Mission(now, &first.Mission))
	if err != nil {
		return err
	}
	if err := checkSameMission(&first.Mission, &v.Mission); err != nil {
		return err
	}
	r := newRevision(current, v, now)
	return a.Result(r.change, func() {
		if r.unchanged() {
			a.Printf("No changes.\n")
		} else {
			r.print(a, fmt.Sprintf("Mission %s", next.ID()))
		}
	})
}
