package missioncmd

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
)

func resumeCommand(a *app.App) *cobra.Command {
	var yes bool
	cmd := lifecycleCommand(a, &cobra.Command{
		Use:   "resume [MISSION]",
		Short: "Resume a suspended mission, as its principal",
		Long: `Show the version in force, and resume the mission at exactly that version.

After a restore, anyone can send a version that was signed for the old cluster,
even one that never took effect there. If such a version widened the mission,
this shows what it widened, and asks.`,
		Example: "  cainctl mission resume fix-build",
	}, principalOf, func(s *session, m *api.MissionView, args api.MissionArgs) error { return s.resume(m, args, yes) })
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "resume without asking, even if the mission was widened since a restore")
	return cmd
}

func (s *session) resume(m *api.MissionView, args api.MissionArgs, yes bool) error {
	a := s.app
	versions, err := client.Collect(s.client.Versions(s.ctx, m.MissionID))
	if err != nil {
		return err
	}
	if m.Seq < 1 || int64(len(versions)) < m.Seq || versions[m.Seq-1].Digest != m.Digest {
		return app.Failf("the mission's versions do not include the one in force").WithHint("a node may be faulty; try again")
	}
	versions = versions[:m.Seq]
	head := versions[m.Seq-1]
	a.Aside().Printf("The mission %s is at version %d (%s), installed %s: %s.\n",
		m.MissionID, head.Seq, shortDigest(head.Digest), yamlfile.FormatTime(head.At), head.Classification)
	if m.Cause == api.CauseWidenedAfterRestore {
		if err := s.confirmWidenings(versions, yes); err != nil {
			return err
		}
	}
	if s.tenant.Rules >= 2 {
		args.Head = head.Digest
	}
	if _, err := s.client.ResumeMission(s.ctx, args); err != nil {
		return err
	}
	return a.Result(map[string]any{"mission_id": m.MissionID, "seq": head.Seq, "digest": head.Digest}, func() {
		a.Printf("Resumed the mission %s.\n", m.MissionID)
	})
}

// confirmWidenings shows every widening since the latest restore, because the one that
// was signed before it need not be the newest version.
func (s *session) confirmWidenings(versions []api.VersionView, yes bool) error {
	var restored int64
	for entry, err := range s.client.Journal(s.ctx, api.JournalFilter{Kind: api.KindRestore, Newest: true, Limit: 1}) {
		if err != nil {
			return err
		}
		restored = entry.Index
		break
	}
	out := s.app.Aside()
	out.Printf("Since the restore, it was widened by a version that was signed before the restore.\n\n")
	for i, v := range versions {
		if i == 0 || v.Index < restored {
			continue
		}
		old, err := s.contractOf(versions[i-1])
		if err != nil {
			return err
		}
		next, err := s.contractOf(v)
		if err != nil {
			return err
		}
		r := revision{old: old, next: *next, now: s.tenant.Now}
		heading := fmt.Sprintf("Version %d (%s) widened:", v.Seq, shortDigest(v.Digest))
		printSection(out, app.Yellow.Of(heading), r.rows(contract.Classify(old, next).Widened))
	}
	if yes {
		return nil
	}
	return s.app.Confirm("Resume the mission with these changes?")
}

// contractOf reads a version's contract from its certified record.
func (s *session) contractOf(v api.VersionView) (*contract.Mission, error) {
	c, err := s.client.Record(s.ctx, v.Index)
	if err != nil {
		return nil, err
	}
	var command struct{ Args api.InstallArgs }
	if c.Record.Command != nil && json.Unmarshal(c.Record.Command.Body, &command) == nil {
		signed := command.Args.Mission
		if m, err := contract.Open[contract.Mission](signed, contract.DomainMission, signed.Key); err == nil && digestOf(&m) == v.Digest {
			return &m, nil
		}
	}
	return nil, app.Failf("record %d does not hold version %d of the mission", v.Index, v.Seq).WithHint("a node may be faulty; try again")
}
