package governcmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/util/keyboard"
)

const (
	// listInterval is how often the requests are read.
	listInterval = 500 * time.Millisecond
	// readTimeout keeps the keys working while the cluster is down.
	readTimeout = 3 * time.Second
)

var errQuit = errors.New("quit")

func watchCommand(a *app.App, mission *string) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Answer each request with one key, as it comes",
		Long: `Show each waiting request, and take one key:

  o or y  once: the action may run one time
  a       always: add the line that is shown to the mission, and to its file
  n       no
  s       skip it
  q       quit

"Always" answers are signed together, as the mission's next version, when no request
is left or you quit. Ctrl-C leaves without signing them. Signs as the approver whose
key is available; if several are, pass --as.`,
		Example: "  cainctl approvals watch\n  cainctl approvals watch --mission refunds --file missions/refunds.yaml",
		Args:    app.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			w := &watcher{app: a, mission: *mission, file: file, seen: map[opening]bool{}}
			return w.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "the mission `FILE` that \"always\" updates (default: the one in the mission's folder, or here)")
	return cmd
}

// A watcher is one run of approvals watch.
type watcher struct {
	app           *app.App
	mission, file string
	keys          *keyboard.Keyboard
	reader        *session
	// seen are the requests that need no further key.
	seen map[opening]bool
	// unsigned are the "always" answers so far.
	unsigned []offer
	// unreported are the other answers whose callers may still be about to ask again.
	unreported []givenAnswer
	// closed are the answers that a new version closed before they were used.
	closed []api.RequestView
	// idle and offline are what was last said about waiting.
	idle, offline bool
}

// An opening tells a request from a later one for the same action, which has the same id.
type opening struct {
	id      string
	at, seq int64
}

func openingOf(r *api.RequestView) opening { return opening{r.RequestID, r.OpenedAt, r.OpenedSeq} }

func (w *watcher) run(ctx context.Context) (err error) {
	terminal, isFile := w.app.Stdin.(*os.File)
	if !isFile || !w.app.Interactive() || !w.app.OnTerminal() || w.app.JSON {
		return app.Usagef("watch needs a terminal, and has no --json").WithHint("a script can use 'cainctl approvals list --json' and 'approve ID --yes'")
	}
	if err := checkMission(w.mission); err != nil {
		return err
	}
	if _, err := os.Stat(w.file); w.file != "" && err != nil {
		return app.Usagef("--file: %w", err)
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	signal.Ignore(syscall.SIGTSTP) // Ctrl-Z would hand the shell a terminal without echo
	if w.keys, err = keyboard.Open(terminal); err != nil {
		return err
	}
	defer w.keys.Close()

	for err == nil {
		if err = w.step(ctx); ctx.Err() == nil && unreachable(err) {
			err = w.waitForCluster(ctx)
		}
	}
	if errors.Is(err, errQuit) {
		err = w.finish(ctx)
	}
	w.reportUnfinished()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func unreachable(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) ||
		slices.Contains([]api.Code{api.CodeUnavailable, api.CodeOutcomeUnknown, api.CodeRateLimited}, client.CodeOf(err))
}

// step handles the oldest request, or waits a moment if there is none.
func (w *watcher) step(ctx context.Context) error {
	requests, err := w.pending(ctx)
	if err != nil {
		return err
	}
	if w.offline {
		w.app.Printf("The cluster is back.\n")
		w.offline, w.idle = false, false
	}
	if i := slices.IndexFunc(requests, func(r api.RequestView) bool { return !w.seen[openingOf(&r)] }); i >= 0 {
		w.idle = false
		return w.handle(ctx, &requests[i])
	}
	if len(w.unsigned)+len(w.unreported) > 0 {
		return w.finish(ctx)
	}
	if !w.idle {
		w.app.Printf("\n%s\n", app.Dim.Of("Waiting for requests; q quits."))
		w.idle = true
	}
	return w.pause(ctx)
}

func (w *watcher) pending(ctx context.Context) (_ []api.RequestView, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if w.reader == nil {
		if w.reader, err = reader(ctx, w.app); err != nil {
			return nil, err
		}
	}
	return client.Collect(w.reader.Requests(ctx, w.mission, api.RequestPending))
}

func (w *watcher) pause(ctx context.Context) error {
	key, err := w.keys.Key(ctx, listInterval)
	if key == keyQuit || key == keyEnd {
		return errQuit
	}
	return err
}

func (w *watcher) waitForCluster(ctx context.Context) error {
	if !w.offline {
		w.app.Printf("%s\n", app.Yellow.Of("The cluster does not answer. Waiting for it; q quits."))
		w.offline = true
	}
	return w.pause(ctx)
}

// finish gives waiting callers the time to use their answers, which a new version would close, and then signs.
func (w *watcher) finish(ctx context.Context) error {
	for _, given := range w.unreported {
		if given.approved {
			w.report(given.request, w.reader.describeApproval(ctx, given.answer))
		} else if len(w.unsigned) > 0 {
			_, _ = w.reader.nextDecision(ctx, given.answer) // if it asks later, the rejection is repeated
		}
	}
	w.unreported = nil
	for len(w.unsigned) > 0 {
		if err := w.sign(ctx, w.unsigned[0].request.MissionID); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) report(r *api.RequestView, text string) {
	w.app.Printf("%s: %s\n", app.Bold.Of(briefAction(r)), text)
}

func (w *watcher) reportUnfinished() {
	for _, o := range w.unsigned {
		w.report(o.request, `The answer "always" was not signed.`)
	}
	for _, r := range w.closed {
		if r.Status == api.RequestApproved && r.ExpiresAt > time.Now().UnixMilli() {
			w.report(&r, "A new version closed its approval, so it will ask again.")
		}
	}
}
