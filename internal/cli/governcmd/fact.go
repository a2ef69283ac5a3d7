package governcmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/signing/cj1"
)

// Fact returns "cainctl fact".
func Fact(a *app.App) *cobra.Command {
	var mission string
	cmd := &cobra.Command{
		Use:     "fact",
		Aliases: []string{"facts"},
		Short:   "Assert the facts that missions depend on",
		Long: `A fact is a name that a human or an executor asserts to be true. Missions name
facts as assumptions, preconditions, success criteria, evidence and cancellation
conditions. A fact applies to one mission or, if none is named, to the whole
tenant.`,
		Example: `  cainctl fact assert backup-done --mission migrate --valid-for 2h
  cainctl fact list
  cainctl fact retract backup-done --mission migrate`,
	}
	cmd.PersistentFlags().StringVarP(&mission, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION); empty for the whole tenant")
	cmd.AddCommand(assertCommand(a, &mission), retractCommand(a, &mission), listFactsCommand(a, &mission))
	return cmd
}

type assertOptions struct{ validFor, validUntil, evidence string }

func assertCommand(a *app.App, mission *string) *cobra.Command {
	var o assertOptions
	cmd := &cobra.Command{
		Use:   "assert NAME",
		Short: "Assert that a fact is true",
		Long: `Assert a fact, replacing any earlier assertion of it. A mission that has it among
its cancellation_conditions is cancelled immediately and permanently. Signs as the
human whose key is available, or else as the executor.`,
		Example: `  cainctl fact assert staging-is-idle --valid-for 30m
  cainctl fact assert tests-pass --mission fix-build --evidence report.xml
  cainctl fact assert change-window --valid-until "2030-01-31 17:00 +01:00"`,
		Args: app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.assert(cmd.Context(), a, api.Fact{Name: args[0], MissionID: *mission})
		},
	}
	cmd.Flags().StringVar(&o.validFor, "valid-for", "", "how long it is valid, as a `DURATION` (default: until retracted)")
	cmd.Flags().StringVar(&o.validUntil, "valid-until", "", "the `DATE` at which it expires; UTC unless it has a zone")
	cmd.Flags().StringVar(&o.evidence, "evidence", "", "a `FILE`, of which only the digest is sent, or a sha256: digest")
	return cmd
}

// A factResult is the result of assert and retract.
type factResult struct {
	api.Fact
	Cancelled []string `json:"cancelled,omitempty"`
	*api.StopResult
	api.RetractResult
	recordInfo
}

func (o assertOptions) assert(ctx context.Context, a *app.App, fact api.Fact) (err error) {
	if fact.EvidenceDigest, err = evidenceDigest(o.evidence); err != nil {
		return err
	}
	s, err := factSession(ctx, a, fact)
	if err != nil {
		return err
	}
	if fact.ValidUntil, err = deadline(s.now, "--valid-for", o.validFor, "--valid-until", o.validUntil); err != nil {
		return err
	}
	certificate, err := s.AssertFact(ctx, fact)
	if err != nil {
		return err
	}
	result := factResult{Fact: fact, Cancelled: missionsNow(api.MissionCancelled, certificate.Record), recordInfo: recordOf(certificate)}
	if len(result.Cancelled) > 0 {
		result.StopResult = &api.StopResult{}
		if err := cj1.UnmarshalLoose(certificate.Record.Result, result.StopResult); err != nil {
			return app.Failf("the fact was asserted and cancelled %s, but the rest of the result is unreadable: %w", join(result.Cancelled), err)
		}
	}
	return a.Result(result, func() {
		a.Printf("Asserted %s in %s as %s, until %s.\n", fact.Name, describeFactScope(fact), result.By, validUntil(fact))
		for _, id := range result.Cancelled {
			a.Printf("This %s the mission %s.\n", app.Red.Of("cancelled"), id)
		}
		if result.StopResult != nil && len(result.InFlight) > 0 {
			a.Printf("In flight, and perhaps still running: %s.\n", join(result.InFlight))
		}
	})
}

func factSession(ctx context.Context, a *app.App, fact api.Fact) (*session, error) {
	if err := cmp.Or(app.CheckName("fact", fact.Name), checkMission(fact.MissionID)); err != nil {
		return nil, err
	}
	return withRole(ctx, a, api.RoleHuman, api.RoleExecutor)
}

// evidenceDigest takes a digest, with its prefix or as sha256sum prints it, or
// else hashes the file of that name.
func evidenceDigest(given string) (string, error) {
	lower := strings.ToLower(given)
	switch digest := digestPrefix + strings.TrimPrefix(lower, digestPrefix); {
	case given == "":
		return "", nil
	case contract.ValidDigest(digest):
		return digest, nil
	case digest == lower:
		return "", app.Usagef("--evidence: a digest is sha256: and 64 hexadecimal digits")
	}
	file, err := os.Open(given)
	if err != nil {
		return "", app.Usagef("--evidence: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", app.Usagef("--evidence: %w", err)
	}
	return digestPrefix + hex.EncodeToString(hash.Sum(nil)), nil
}

func describeFactScope(fact api.Fact) string {
	if fact.MissionID == "" {
		return "the whole tenant"
	}
	return "the mission " + fact.MissionID
}

func validUntil(fact api.Fact) string {
	if fact.ValidUntil == nil {
		return "retracted"
	}
	return yamlfile.FormatTime(*fact.ValidUntil)
}

func retractCommand(a *app.App, mission *string) *cobra.Command {
	return &cobra.Command{
		Use:   "retract NAME",
		Short: "Withdraw a fact",
		Long: `Retract a fact from where it was asserted: one mission, or the whole tenant.
Actions that need it are refused from then on, even those already admitted. Those
that are running continue, and a mission that it cancelled stays cancelled.`,
		Example: `  cainctl fact retract staging-is-idle`,
		Args:    app.Args("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			fact := api.Fact{Name: args[0], MissionID: *mission}
			s, err := factSession(cmd.Context(), a, fact)
			if err != nil {
				return err
			}
			certificate, err := s.RetractFact(cmd.Context(), fact)
			if client.CodeOf(err) == api.CodeFactNotFound {
				return app.Refusedf(api.CodeFactNotFound, "%s is not asserted in %s", fact.Name, describeFactScope(fact)).
					WithHint("'cainctl fact list' shows where each is; pass the same --mission")
			} else if err != nil {
				return err
			}
			return reportRetraction(a, fact, certificate)
		},
	}
}

func reportRetraction(a *app.App, fact api.Fact, certificate client.Certificate) error {
	result := factResult{Fact: fact, recordInfo: recordOf(certificate)}
	if text := certificate.Record.Result; len(text) > 0 { // rules version 1 has no result
		if err := cj1.UnmarshalLoose(text, &result.RetractResult); err != nil {
			return app.Failf("the fact was retracted, but the rest of the result is unreadable: %w", err)
		}
	}
	return a.Result(result, func() {
		a.Printf("Retracted %s from %s.\n", fact.Name, describeFactScope(fact))
		for _, f := range result.StillHolds {
			a.Printf("%s %s asserted it in %s, until %s.\n", app.Yellow.Of("It still holds:"), f.AssertedBy, describeFactScope(f.Fact), validUntil(f.Fact))
		}
		if len(result.StillHolds) == api.MaxStillHolds {
			a.Printf("There may be more; 'cainctl fact list' shows them all.\n")
		}
	})
}

func listFactsCommand(a *app.App, mission *string) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tenant's facts, and those of one mission or all",
		Example: `  cainctl fact list --mission migrate`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := missionReader(cmd.Context(), a, *mission)
			if err != nil {
				return err
			}
			facts, err := client.Collect(s.Facts(cmd.Context(), *mission))
			if err != nil {
				return err
			}
			return printList(a, facts, "No fact is asserted.", []string{"NAME", "MISSION", "STATUS", "BY", "UNTIL", "EVIDENCE"}, factRow)
		},
	}
}

func factRow(f api.FactView) []any {
	status := app.Green.Of("valid")
	if !f.Holds {
		status = app.Red.Of("expired")
	}
	return []any{f.Name, cmp.Or(f.MissionID, "(all)"), status, f.AssertedBy, validUntil(f.Fact), cmp.Or(shortID(f.EvidenceDigest), "-")}
}
