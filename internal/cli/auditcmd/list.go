package auditcmd

import (
	"context"
	"iter"
	"os/signal"
	"slices"
	"syscall"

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

func followCommand(a *app.App) *cobra.Command {
	var flags filterFlags
	cmd := &cobra.Command{
		Use:   "follow",
		Short: "Print records as they are journaled",
		Long: `Print each new record that meets every filter, until Ctrl-C or --until. With
--since, earlier ones come first. If a node fails it continues on another, and
neither misses nor repeats a record. Under --json each record is one line.

` + filterHelp,
		Example: `  cainctl journal follow --mission fix-build
  cainctl journal follow --verdict deny --since 10m --json`,
		Args: app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, filter, err := flags.open(cmd.Context(), a)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			if err := misspelling(ctx, s, filter); err != nil {
				a.Warnf("%v", err)
			}
			if !a.JSON {
				printHeader(a)
			}
			err = each(s.Follow(ctx, filter), func(e api.JournalEntry) error { return printEntry(a, e) })
			if ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}
