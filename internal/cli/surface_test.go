package cli

import (
	"io"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/testkit/surface"
)

func TestSurface(t *testing.T) {
	a, root := app.New(), &cobra.Command{Use: "cainctl"}
	for _, s := range commands(a) {
		root.AddCommand(s.commands...)
	}
	a.Stdout = io.Discard
	if code := a.Run(t.Context(), root, []string{"--help"}); code != app.ExitOK { // Run adds the global flags
		t.Fatalf("--help ended with %d", code)
	}
	surface.Check(t, "cainctl", surface.Commands(root))
}
