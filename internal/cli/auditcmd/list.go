package auditcmd

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/internal/cli/app"
)

type listOptions struct {
	filterFlags
	limit int
	all   bool
}

func listCommand(a *app.App) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the latest records, one per line",
		Long: `List the latest records that meet every filter, the oldest of them first. The list
comes from one node, unverified; 'cainctl journal show' checks a record's
certificate.

` + filterHelp,
		Example: `  cainctl journal list
  cainctl journal list --mission fix-build --verdict deny --since 2h
  cainctl journal list --kind version --since 2030-01-01 --until 2030-02-01 --all --json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case o.all && cmd.Flags().Changed("limit"):
				return app.Usagef("pass only one of --all and --limit")
			case o.limit < 1:
				return app.Usagef("--limit must be at least 1").WithHint("--all lists every record")
			}
			return o.run(cmd.Context(), a)
		},
	}
	o.register(cmd)
	cmd.Flags().IntVarP(&o.limit, "limit", "n", 20, "list the latest `N` records")
	cmd.Flags().BoolVar(&o.all, "all", false, "list every record that matches")
	return cmd
}

func (o *listOptions) run(ctx context.Context, a *app.App) error {
	s, filter, err := o.open(ctx, a)
	if err != nil {
		return err
	}
	list, more := listing{a: a}, false
	if o.all {
		filter.Limit = api.MaxPageSize
		err = each(s.Journal(ctx, filter), list.add)
	} else {
		filter.Newest, filter.Limit = true, min(o.limit, api.MaxPageSize-1)+1
		more, err = latest(s.Journal(ctx, filter), o.limit, list.add)
	}
	if err == nil && !list.started {
		err = misspelling(ctx, s, filter)
	}
	if err != nil {
		return err
	}
	if list.end(); more {
		a.Notef("These are the latest %d. For earlier ones, pass --limit N or --all.\n", o.limit)
	}
	return nil
}

type entries = iter.Seq2[api.JournalEntry, error]

func each(all entries, visit func(api.JournalEntry) error) error {
	for e, err := range all {
		if err == nil {
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// latest visits the first n of newestFirst, oldest first, and says if there are more.
func latest(newestFirst entries, n int, visit func(api.JournalEntry) error) (more bool, _ error) {
	var kept []api.JournalEntry
	for e, err := range newestFirst {
		if err != nil {
			return false, err
		}
		if more = len(kept) == n; more {
			break
		}
		kept = append(kept, e)
	}
	for _, e := range slices.Backward(kept) {
		if err := visit(e); err != nil {
			return false, err
		}
	}
	return more, nil
}

// A listing prints a table or a JSON array as its entries come, so that a whole
// journal need not fit in memory.
type listing struct {
	a       *app.App
	started bool
}

func (l *listing) add(e api.JournalEntry) error {
	switch {
	case l.a.JSON && l.started:
		l.a.Printf(",")
	case l.a.JSON:
		l.a.Printf("[")
	case !l.started:
		printHeader(l.a)
	}
	l.started = true
	return printEntry(l.a, e)
}

func (l *listing) end() {
	switch {
	case l.a.JSON && l.started:
		l.a.Printf("]\n")
	case l.a.JSON:
		l.a.Printf("[]\n")
	case !l.started:
		l.a.Notef("No record matches.\n")
	}
}

func printEntry(a *app.App, e api.JournalEntry) error {
	if a.JSON {
		return a.JSONLine(e)
	}
	printLine(a, e)
	return nil
}
