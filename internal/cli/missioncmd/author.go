package missioncmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/examples"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/missionfile"
	"github.com/cain42/cain/internal/yamlfile"
)

const defaultFile = "mission.yaml"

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
	f, err := missionfile.Load(path, tenant)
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
		Short: "Check a mission file, and show the contract that it stands for",
		Long: `Reports every error in FILE (default: mission.yaml) with its line, and warns of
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

var presets = []string{"coding", "review", "support"}

type initOptions struct {
	preset, id, principal, agent string
	force                        bool
}

func initCommand(a *app.App) *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a mission file from a preset",
		Long: `Writes FILE (default: mission.yaml; - for standard output). Its paths are
relative to its folder. The presets work as they are:

  coding    build, test, edit and commit here; no sudo; asks before git push
  review    read this folder, and change nothing
  support   answer tickets and refund orders; asks before a large refund`,
		Example: "  cainctl mission init\n  cainctl mission init --preset review --id audit --principal dana audit.yaml",
		Args:    app.Args("[FILE]"),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := o.text(a)
			if err != nil {
				return err
			}
			return o.write(a, fileArg(args), text)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.preset, "preset", "coding", "the preset's `NAME`: coding, review or support")
	flags.StringVar(&o.id, "id", "", "the mission's `NAME` (default: the preset's)")
	flags.StringVar(&o.principal, "principal", "alice", "the `NAME` of the person who answers for the mission")
	flags.StringVar(&o.agent, "agent", "agent", "the `NAME` of the agent")
	flags.BoolVar(&o.force, "force", false, "replace FILE if it exists")
	_ = cmd.RegisterFlagCompletionFunc("preset", cobra.FixedCompletions(presets, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (o *initOptions) text(a *app.App) (string, error) {
	preset, err := yamlfile.OneOf(presets...)(o.preset)
	if err != nil {
		return "", app.Usagef("--preset %q %w", o.preset, err)
	}
	if o.id == "" {
		o.id = preset
	}
	for _, name := range []string{o.id, o.principal, o.agent} {
		if !contract.ValidName(name) || name == "null" {
			return "", app.Usagef("%q is not a name: use up to 64 of a-z, 0-9, '.', '_' and '-'", name)
		}
	}
	text, err := examples.Files.ReadFile(preset + ".yaml")
	if err != nil {
		return "", err
	}
	// The first line points editors to a schema that lies only beside the original.
	_, body, _ := strings.Cut(string(text), "\n")
	return strings.NewReplacer("mission_id: "+preset, "mission_id: "+o.id, "principal: alice", "principal: "+o.principal,
		"[agent]", "["+o.agent+"]", keysComment, keysComment+keysRule(a)).Replace(body), nil
}

const keysComment = "  # With these keys an agent could sign as its own principal.\n"

// keysRule prohibits the profile's keys; the presets know only the default folders.
func keysRule(a *app.App) string {
	dir, err := a.KeysDir()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("  - %q\n", "resource:"+dir+"/**")
}

func (o *initOptions) write(a *app.App, path, text string) error {
	if path == "-" {
		_, err := a.Stdout.Write([]byte(text))
		return err
	}
	mode := os.O_EXCL
	if o.force {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return app.Failf("%s exists already", path).WithHint("name another file, or pass --force to replace it")
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return a.Result(map[string]string{"file": path, "mission_id": o.id}, func() {
		a.Printf("Wrote the mission %s to %s. Read it, then run: cainctl mission apply %s\n", o.id, path, path)
	})
}
