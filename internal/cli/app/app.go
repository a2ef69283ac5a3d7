// Package app is what all of cainctl's commands share: the global flags, the
// connection to the cluster, output, prompts, errors and exit codes.
//
// A command group is a function from an App to a command, listed in package cli:
//
//	func Command(a *app.App) *cobra.Command {
//		return &cobra.Command{Use: "greet NAME", Args: app.Args("NAME"),
//			RunE: func(cmd *cobra.Command, args []string) error {
//				return a.Result(map[string]string{"name": args[0]}, func() { a.Printf("Hello, %s.\n", args[0]) })
//			}}
//	}
//
// A command only returns its error; Run prints it and picks the exit code.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
)

// An App is one run of cainctl.
type App struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// JSON says that --json was given.
	JSON bool

	profile, as, tenant string
	credential          string
	loaded              *client.Profile
	signers             map[string]contract.Signer
	clients             []*client.Client
	// onlyKeyOf is the identity that the profile's only key has turned out to be, if its file has another name.
	onlyKeyOf string
}

// New returns an App on the process's standard streams.
func New() *App { return &App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr} }

// Run adds the global flags to root, runs the command that args name, reports
// its error and returns the exit code.
func (a *App) Run(ctx context.Context, root *cobra.Command, args []string) int {
	a.takeCredential()
	flags := root.PersistentFlags()
	flags.StringVar(&a.profile, "profile", os.Getenv("CAIN_PROFILE"), "the cluster's profile.json `FILE` (CAIN_PROFILE; default: the dev cluster's)")
	flags.StringVar(&a.as, "as", "", "sign with the key `NAME`, from keys/ beside the profile (default: depends on the command)")
	flags.StringVar(&a.tenant, "tenant", "", "work in the tenant `NAME` (default: the profile's)")
	flags.BoolVar(&a.JSON, "json", false, "print results and errors as JSON")
	flags.Lookup("profile").DefValue = ""

	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it was just added
	help.Args = helpTopic
	started := false
	a.prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	for _, c := range a.clients {
		c.Close() // which saves its last checkpoint
	}
	if err == nil {
		return ExitOK
	}
	if status := ExitStatus(0); errors.As(err, &status) {
		return int(status)
	}
	if !started {
		// Parsing stops at the first bad flag, which may come before --json.
		a.JSON = a.JSON || asksForJSON(args)
		err = Usagef("%w", err)
	}
	failure := describe(err)
	if failure.Exit == ExitUsage && failure.Hint == "" && !started {
		failure.Hint = fmt.Sprintf("see '%s --help'", cmd.CommandPath())
	}
	if cmd.Annotations[Wrapper] != "" {
		failure.Exit = wrapperExit(failure.Exit)
	}
	a.report(failure, cmd.Annotations[Wrapper] != "")
	return failure.Exit
}

// prepare makes every command record that it started, so that an earlier error
// is known to be a usage error, and makes groups refuse unknown subcommands.
func (a *App) prepare(cmd *cobra.Command, started *bool) {
	if !cmd.Runnable() {
		cmd.Args, cmd.SuggestionsMinimumDistance = noSubcommand, 2
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			if a.JSON {
				return Usagef("missing COMMAND").WithHint("see '%s --help'", cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub, started)
	}
}

func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := Usagef("unknown command %q", args[0])
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return err.WithHint("did you mean '%s %s'?", cmd.CommandPath(), near[0])
	}
	return err
}

// helpTopic refuses help on a command that does not exist, where cobra exits with 0.
func helpTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil || !cmd.HasSubCommands() {
		return err
	}
	return noSubcommand(cmd, rest)
}

func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json")
}

// Args accepts exactly the named arguments. Names in brackets, which come
// last, are optional.
func Args(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names):
			return Usagef("unexpected argument %q", args[len(names)])
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return Usagef("missing %s", names[len(args)])
		}
		return nil
	}
}

// Group returns a command that has only subcommands.
func Group(name, short, example string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(subcommands...)
	return cmd
}
