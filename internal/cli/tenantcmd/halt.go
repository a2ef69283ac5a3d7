package tenantcmd

import (
	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

func tenantHaltCommand(a *app.App) *cobra.Command {
	var args api.ReasonArgs
	cmd := &cobra.Command{
		Use:   "halt",
		Short: "Stop every agent of the tenant from acting",
		Long: `Refuse every action until 'cainctl tenant resume', and void the admissions that
are not yet dispatched. Actions already dispatched are listed: the cluster tells
their executors to stop, but cannot undo them.

This is for emergencies, so it asks for no confirmation. Signs as "operator" by default.`,
		Example: `  cainctl tenant halt --reason 'the agents are deleting branches'`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			operator, err := a.Client("operator")
			if err != nil {
				return err
			}
			halt, err := operator.HaltTenant(cmd.Context(), args)
			if err != nil {
				return err
			}
			result := struct {
				Tenant string `json:"tenant"`
				api.StopResult
			}{halt.Record.Tenant, halt.Result}
			return a.Result(result, func() {
				a.Printf("Halted tenant %s. 'cainctl tenant resume' ends the halt.\n", result.Tenant)
				a.PrintStop(cmd.Context(), operator, "", result.StopResult)
			})
		},
	}
	cmd.Flags().StringVar(&args.Reason, "reason", "", "the `TEXT` to keep in the journal")
	return cmd
}

func tenantResumeCommand(a *app.App) *cobra.Command {
	var args api.ReasonArgs
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a halt",
		Long: `Let the tenant's agents act again. What the halt voided stays void, and a suspended
mission stays suspended. Signs as "operator" by default.`,
		Example: `  cainctl tenant resume --reason 'the prompt is fixed'`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			operator, err := a.Client("operator")
			if err != nil {
				return err
			}
			certificate, err := operator.ResumeTenant(cmd.Context(), args)
			if err != nil {
				return err
			}
			tenant := certificate.Record.Tenant
			return a.Result(map[string]any{"tenant": tenant, "halted": false}, func() { a.Printf("Tenant %s is running.\n", tenant) })
		},
	}
	cmd.Flags().StringVar(&args.Reason, "reason", "", "the `TEXT` to keep in the journal")
	return cmd
}
