package auditcmd

import (
	"cmp"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
)

type rangeFlags struct {
	since, until, after string
	from, to            int64
}

func (f *rangeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.since, "since", "", "only from this `TIME` on")
	flags.StringVar(&f.until, "until", "", "only before this `TIME`")
	flags.Int64Var(&f.from, "from", 0, "only from this journal `INDEX` on")
	flags.Int64Var(&f.to, "to", 0, "only below this journal `INDEX`")
	flags.StringVar(&f.after, "after", "", "start where this `FILE` ends: an earlier export, or a file of an archive")
}

// parse returns nil for the whole journal.
func (f rangeFlags) parse(a *app.App, s *app.Session, out, challenge string) (*client.ExportRange, error) {
	if f == (rangeFlags{}) {
		return nil, nil
	}
	since, sinceErr := app.ParseTime("--since", f.since, s.View.Now, time.UTC)
	until, untilErr := app.ParseTime("--until", f.until, s.View.Now, time.UTC)
	switch err := cmp.Or(sinceErr, untilErr); {
	case err != nil:
		return nil, app.Usagef("%w", err)
	case f.from < 0 || f.to < 0:
		return nil, app.Usagef("an index cannot be negative")
	case f.to != 0 && f.to <= f.from || until != 0 && until <= since:
		return nil, app.Usagef("the range must end after it starts")
	case challenge != "" && (f.to != 0 || until != 0):
		return nil, app.Usagef("the challenge goes into a new record, which --until and --to would leave out")
	case f.after == "":
		return &client.ExportRange{From: f.from, To: f.to, Since: since, Until: until}, nil
	case f.from != 0 || since != 0:
		return nil, app.Usagef("--after says where the export starts, so it cannot go with --since or --from")
	case sameFile(f.after, out):
		return nil, app.Usagef("the new part would replace %s, which it continues", out).WithHint("give --out another name")
	}
	end, err := endOf(a, f.after)
	if err == nil && end.Tenant != s.View.Name {
		err = app.Usagef("%s is of the tenant %.80q, not %q", f.after, end.Tenant, s.View.Name)
	}
	return &client.ExportRange{From: end.index + 1, To: f.to, Until: until, AfterSeq: end.Seq}, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

type countingWriter struct {
	io.Writer
	bytes int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += len(p)
	return w.Writer.Write(p)
}
