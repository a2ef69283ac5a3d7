package missioncmd

import (
	"errors"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/examples"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

const defaultFile = folders.MissionFile

func fileArg(args []string) string {
	if len(args) == 0 {
		return defaultFile
	}
	return args[len(args)-1]
}

// load reads a mission file and prints its warnings.
func load(a *app.App, path string) (*missionfile.File, error) {
	tenant := a.TenantFlag()
	if profile, err := a.Profile(); err == nil { // reading a file needs no profile
		tenant = profile.Tenant
	}
	f, err := missionfile.Load(path, tenant, checkPrograms)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, app.Usagef("%w", err).WithHint("'cainctl mission init' writes a mission file")
	} else if problems, ok := errors.AsType[yamlfile.Problems](err); ok && len(problems) > 1 {
		return nil, app.Usagef("%d errors:\n%w", len(problems), err)
	} else if err != nil {
		return nil, app.Usagef("%w", err)
	}
	for _, warning := range f.Warnings {
		a.Warnf("%s", warning)
	}
	return f, nil
}

func checkCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a mission file, and show the contract that it defines",
		Long: `Report every error in FILE (default: mission.yaml) with its line, and warn of
rules and budgets that would have no effect. It needs no cluster.`,
		Example: "  cainctl mission check\n  cainctl mission check refunds.yaml --json",
		Args:    app.Args("[FILE]"),
		RunE: func(_ *cobra.Command, args []string) error {
			f, err := load(a, fileArg(args))
			if err != nil {
				return err
			}
			now := time.Now().UnixMilli()
			m := f.Mission(now, nil)
			if m.ExpiresAt <= now {
				a.Warnf("%s: the mission expired at %s", fileArg(args), yamlfile.FormatTime(m.ExpiresAt))
			}
			result := struct {
				Digest   string            `json:"digest"`
				Mission  contract.Mission  `json:"mission"`
				Steps    []contract.Step   `json:"steps,omitzero"`
				Warnings yamlfile.Problems `json:"warnings"`
			}{digestOf(&m), m, f.Steps, f.Warnings}
			return a.Result(result, func() {
				a.Printf("%s is valid. Mission %s, in tenant %s:\n\n", fileArg(args), m.MissionID, m.Tenant)
				printNewContract(a, &m, now)
				a.Printf("\n")
				printSection(a, app.Plain.Of("Plan:"), planRows(nil, f.Steps))
				if f.LifetimeMS == 0 {
					a.Printf("Digest: %s\n", result.Digest)
				} else {
					a.Printf("The expiry counts from when the file is first applied.\n")
				}
			})
		},
	}
}

func schemaCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of mission files, for editors",
		Example: "  cainctl mission schema > mission.schema.json\n  # then start the mission with: # yaml-language-server: $schema=mission.schema.json",
		Args:    app.Args(),
		RunE: func(*cobra.Command, []string) error {
			schema, err := examples.Files.ReadFile("mission.schema.json")
			if err == nil {
				_, err = a.Stdout.Write(schema)
			}
			return err
		},
	}
}

var presets = []string{"coding", "review", "support", "batch"}
