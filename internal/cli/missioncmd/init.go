package missioncmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/examples"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/folders"
	"github.com/cain42/cain/internal/config/yamlfile"
	"github.com/cain42/cain/internal/util/realpath"
)

// samplePrincipal is the person whom the presets name, and whom every development cluster has.
const samplePrincipal = "alice"

type initOptions struct {
	preset, id, principal, agent string
	force                        bool
	rules                        int64 // the cluster's version, or 0 if it is not known
}

func initCommand(a *app.App) *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a mission file from a preset",
		Long: `Write FILE (default: mission.yaml; - for standard output). Its paths are
relative to its folder. The presets work as they are:

  coding    build, test, edit and commit here; no sudo; asks when the risk is high
  review    read this folder, and change nothing
  support   answer tickets and refund orders; asks before a large refund
  batch     run a job here and call models, up to a cap in dollars`,
		Example: "  cainctl mission init\n  cainctl mission init --preset review --id audit --principal bob audit.yaml",
		Args:    app.Args("[FILE]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if owner := a.Owner(); owner != "" && !cmd.Flags().Changed("principal") {
				o.principal = owner
			}
			o.rules = clusterRules(cmd.Context(), a, o.agent)
			text, err := o.text(a)
			if err != nil {
				return err
			}
			return o.write(a, fileArg(args), text)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.preset, "preset", "coding", "the preset's `NAME`: coding, review, support or batch")
	flags.StringVar(&o.id, "id", "", "the mission's `NAME` (default: the preset's)")
	flags.StringVar(&o.principal, "principal", samplePrincipal, "the `NAME` of the person responsible for the mission; yours, once quickstart has run")
	flags.StringVar(&o.agent, "agent", "agent", "the `NAME` of the agent")
	flags.BoolVar(&o.force, "force", false, "replace FILE if it exists")
	_ = cmd.RegisterFlagCompletionFunc("preset", cobra.FixedCompletions(presets, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

// clusterRules returns 0 unless the profile's cluster answers promptly: a file can be written without one.
func clusterRules(ctx context.Context, a *app.App, agent string) int64 {
	if !a.HasKey(agent) {
		return 0
	}
	c, err := a.ClientFor(agent)
	if err != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	rules, err := c.Rules(ctx)
	if err != nil {
		return 0
	}
	return rules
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
	if preset == "batch" && o.rules == 1 {
		return "", app.Failf("model calls need rules version 2, and the cluster follows version 1").WithHint("a cluster admin raises it with 'cainctl cluster upgrade'")
	}
	file := preset + ".yaml"
	if o.rules == 1 {
		file = preset + "-rules1.yaml"
	}
	text, err := examples.Files.ReadFile(file)
	if err != nil {
		return "", err
	}
	// The first line points editors to a schema that exists only beside the original.
	_, body, _ := strings.Cut(string(text), "\n")
	return strings.NewReplacer("mission_id: "+preset, "mission_id: "+o.id, "principal: "+samplePrincipal, "principal: "+o.principal,
		"[agent]", "["+o.agent+"]", keysComment, keysComment+keysRule(a)).Replace(body), nil
}

const keysComment = "  # With these keys an agent could sign as its own principal.\n"

// keysRule prohibits the profile's keys, and CAIN's own folder if it has been moved: the presets know only the default places.
func keysRule(a *app.App) (rules string) {
	if dir, err := a.KeysDir(); err == nil {
		rules = fmt.Sprintf("  - %q\n", "resource:"+dir+"/**")
	}
	if dir, err := folders.Home(); err == nil && os.Getenv("XDG_CONFIG_HOME") != "" {
		rules += fmt.Sprintf("  - %q\n", "resource:"+dir+"/**")
	}
	return rules
}

func (o *initOptions) write(a *app.App, path, text string) error {
	if path == "-" && a.JSON {
		return app.Usagef("a mission file is YAML, so - cannot be combined with --json").WithHint("name a file, or leave --json out")
	}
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
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home) // without one, only / is too wide
	if dir, err := realpath.Resolve(filepath.Dir(path)); err == nil && (dir == "/" || realpath.Within(home, dir)) && strings.Contains(text, "./**") {
		a.Warnf("./** in this mission is all of %s, with your logins and your shell's startup files; keep the file in a project's folder, or narrow resource_scope", dir)
	}
	return a.Result(map[string]string{"file": path, "mission_id": o.id}, func() {
		a.Printf("Wrote the mission %s to %s. Read it, then run: cainctl mission apply %s\n", o.id, path, path)
	})
}
