package surface

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestABreakIsToldFromAnAddition(t *testing.T) {
	facts := func(define func(*cobra.Command)) []string {
		root, sub := &cobra.Command{Use: "tool"}, &cobra.Command{Use: "run FILE"}
		root.AddCommand(sub)
		define(sub)
		return Commands(root)
	}
	released := func(c *cobra.Command) { c.Flags().BoolP("yes", "y", false, "") }
	list := strings.Join(facts(released), "\r\n")
	for name, c := range map[string]struct {
		define       func(*cobra.Command)
		broke, added bool
	}{
		"the same":       {released, false, false},
		"a new flag":     {func(c *cobra.Command) { released(c); c.Flags().Int("n", 0, "") }, false, true},
		"a removed flag": {func(*cobra.Command) {}, true, false},
		"no shorthand":   {func(c *cobra.Command) { c.Flags().Bool("yes", false, "") }, true, false},
		"another type":   {func(c *cobra.Command) { c.Flags().StringP("yes", "y", "", "") }, true, true},
	} {
		report := compare(list, facts(c.define))
		if strings.Contains(report, "BREAK") != c.broke || strings.Contains(report, "ADDITION") != c.added {
			t.Errorf("%s: got %q", name, report)
		}
	}
}
