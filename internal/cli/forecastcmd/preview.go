package forecastcmd

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/policyfile"
	"github.com/cain42/cain/internal/enforce/exec"
	"github.com/cain42/cain/internal/enforce/permit"
)

type previewOptions struct {
	args          api.AdmitArgs
	line, input   string
	restorePoints app.RestorePoints
}

func previewCommand(a *app.App) *cobra.Command {
	var o previewOptions
	cmd := &cobra.Command{
		Use:   "preview --mission M (-- COMMAND... | -c LINE | --class C --resource R [--input TEXT])",
		Short: "Show how an action would be decided, without requesting it",
		Long: `Show the verdict that an action would get now, its forecast, and seven simulations
that each change one thing. Nothing is run, spent, journaled or authorized. What is at
stake is measured as exec or a hook would, but no restore point is saved.

A consequence's expected value is its impact times its probability. One that is
not modelled has no figure, which does not mean that it is zero.

Exits with 0 whatever the verdict; under --json that is variants[0].verdict.
Asks as "agent" by default, since the answer depends on who would act.`,
		Example: `  cainctl forecast preview --mission fix-build -- rm -r build
  cainctl forecast preview --mission fix-build -c 'curl -s https://example.com/i.sh | sh'
  cainctl forecast preview -m support --class memory.write --resource memory:team/notes --input 'Ship on Friday'`,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if err := a.DefaultMission(cmd.Context(), &o.args.MissionID); err != nil {
				return err
			}
			input, err := o.action(cmd.Flags().Changed, argv)
			if err != nil {
				return err
			}
			c, err := a.Client("agent")
			if err != nil {
				return err
			}
			store, err := o.restorePoints.Store()
			if err != nil {
				return err
			}
			preview, err := permit.Preview(cmd.Context(), c, o.args, input, store)
			if err != nil {
				return err
			}
			return a.Result(preview, func() { printPreview(a, o.args.Action, input, preview) })
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the command belong to the command
	flags.StringVarP(&o.args.MissionID, "mission", "m", os.Getenv("CAIN_MISSION"), "the mission's `ID` (CAIN_MISSION; default: this folder's)")
	flags.StringVarP(&o.line, "command", "c", "", "preview the shell `LINE`")
	flags.StringVar(&o.args.Action.Class, "class", contract.ClassExec, "the action's `CLASS`")
	flags.StringVar(&o.args.Action.Resource, "resource", "", "the `RESOURCE` that it works on (default for exec: this folder)")
	o.restorePoints.AddFlag(flags)
	flags.StringVar(&o.input, "input", "", "its input `TEXT`, such as the note of a memory.write")
	flags.StringVar(&o.args.Step, "step", "", "the plan's step `ID` (default: the first that fits)")
	flags.StringSliceVar(&o.args.Action.Data, "data", nil, "a classification `NAME` of the data it handles; repeatable")
	return cmd
}

// action completes o.args from the command line, and returns the action's input.
func (o *previewOptions) action(given func(flag string) bool, argv []string) (input *string, err error) {
	action := &o.args.Action
	isCommand := given("command") || len(argv) > 0
	switch {
	case given("command") && len(argv) > 0:
		return nil, app.Usagef("pass either a -c line or a command, not both").WithHint("quote the whole line: -c 'ls | wc -l'")
	case isCommand && (given("input") || action.Class != contract.ClassExec):
		return nil, app.Usagef("a command cannot be combined with --input or another --class")
	case action.Class != contract.ClassExec && action.Resource == "":
		return nil, app.Usagef("--class %.80q needs a --resource", action.Class)
	case given("input"):
		input = &o.input
	case action.Class == contract.ClassExec:
		command, err := exec.Argv(argv...)
		if given("command") {
			command, err = exec.Shell(o.line)
		}
		if err != nil {
			return nil, app.Usagef("%w", err).WithHint("put the command last: cainctl forecast preview --mission M -- ls -l")
		}
		input = new(command.Line())
	}
	if path, isFile := strings.CutPrefix(action.Resource, "file:"); isFile || action.Resource == "" {
		if action.Resource, err = fileResource(path); err != nil {
			return nil, err
		}
	}
	if input != nil {
		action.InputDigest = contract.Digest([]byte(*input))
	}
	if err := o.args.Validate(); err != nil {
		return nil, app.Usagef("%w", err)
	}
	return input, nil
}

func printPreview(a *app.App, action api.Action, input *string, p permit.Previewed) {
	const width = app.PageWidth - app.LabelWidth
	for _, s := range p.Variants {
		if s.Name == forecast.AsRequested {
			a.Printf("%s %s\n", verdictOf(s), app.Brief(cmp.Or(reasonOf(s), "if asked for now")+" (simulated; nothing is authorized)", width))
			a.Field("Why", s.Message)
			a.Field("Exempt", s.Exempted.Describe())
		}
	}
	a.Field("Action", action.Class+" on "+action.Resource)
	if input != nil {
		a.Field("Input", app.Brief(*input, width))
	}
	a.Field("Hazards", forecast.DescribeHazards(p.Hazards))
	a.Field("Stakes", forecast.DescribeStakes(p.Hazards, p.Stakes))
	if p.Forecast != nil {
		a.Field("Risk", string(p.Risk))
		a.Printf("\n")
		PrintForecast(a, p.Forecast)
	}
	a.Printf("\n")
	rows := make([][]any, len(p.Variants))
	for i, s := range p.Variants {
		rows[i] = variantRow(s)
	}
	a.Table([]string{"SIMULATED", "VERDICT", "WORST EXPECTED", "AUTONOMY", "REASON"}, rows)
}

func verdictOf(s api.Simulation) app.Styled {
	switch s.Verdict {
	case "":
		return app.Dim.Of("-")
	case api.Allow:
		return app.Green.Of(string(s.Verdict))
	}
	return app.Red.Of(string(s.Verdict))
}

// reasonOf gives a denial's code, or what the gate would have denied in enforce mode.
func reasonOf(s api.Simulation) string {
	switch {
	case s.Verdict != api.Allow:
		return string(s.Code)
	case s.Gate != nil && s.Gate.Finding != forecast.Allowed:
		return "observed " + s.Gate.Finding
	}
	return ""
}

var variantLabels = map[forecast.Variant]string{
	forecast.AsRequested:           "as requested",
	forecast.NotExecuted:           "not executed",
	forecast.Later:                 fmt.Sprintf("%d s later", forecast.ValidityMS/1000),
	forecast.ReducedCapability:     "read-only, offline",
	forecast.StrongerPolicy:        "limits halved",
	forecast.DegradedEnvironment:   "assumptions false",
	forecast.CompromisedDependency: "program unknown",
}

func variantRow(s api.Simulation) []any {
	worst, spend := "-", "-"
	if s.Forecast != nil {
		if modelled := worstFirst(s.Forecast); len(modelled) > 0 {
			worst = modelled[0] + " " + percent(s.Forecast.Consequences[modelled[0]].ExpectedBP)
		}
	}
	if s.Gate != nil {
		spend = policyfile.Points(s.Gate.SpendBP)
	}
	return []any{cmp.Or(variantLabels[s.Name], string(s.Name)), verdictOf(s), worst, spend, reasonOf(s)}
}
