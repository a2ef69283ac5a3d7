// Package democmd is "cainctl demo", which runs the tour in package demo.
package democmd

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/demo"
)

// Command returns "cainctl demo".
func Command(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take a short tour, on a real cluster that is then removed",
		Long: `Start three nodes on loopback, govern real commands in a temporary folder, kill
the leader, cancel the mission, verify the journal offline, and clean up. Every
step is checked. It needs cainnode beside cainctl or on PATH, and touches no
cluster of yours.`,
		Example: `  cainctl demo`,
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err == nil {
				self, err = filepath.EvalSymlinks(self)
			}
			if err != nil {
				return err
			}
			// SIGPIPE too, so that "cainctl demo | head" leaves no nodes behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			out := a
			if a.JSON {
				out = &app.App{Stdout: io.Discard}
			}
			if err := demo.Run(ctx, out, self); err != nil {
				return err
			}
			return a.Result(map[string]bool{"ok": true}, func() {
				a.Printf("\nThe nodes are stopped and the folder is removed.\n")
				a.Printf("To try it on your own work, run 'cainnode dev' and then 'cainctl mission init'.\n")
			})
		},
	}
}
