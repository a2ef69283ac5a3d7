package governcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

const (
	keyOnce, keyYes, keyAlways, keyNo, keySkip, keyQuit = 'o', 'y', 'a', 'n', 's', 'q'
	keyEnd                                              = 0x04 // Ctrl-D
)

const (
	// lateKeyTime is how long keys are dropped after the request on the screen has gone: they were meant for it.
	lateKeyTime = 2 * time.Second
	// maxInputLines is how much input fits a small terminal, with the rest of its request.
	maxInputLines = 10
)

// A givenAnswer is "once" or "no".
type givenAnswer struct {
	answer
	approved bool
}

// handle shows a request and acts on its key. A request that cannot be answered here is reported, and left.
func (w *watcher) handle(ctx context.Context, r *api.RequestView) error {
	s, err := approverOf(ctx, w.app, w.reader, r)
	if err == nil && !slices.Contains(r.WaitingFor(), s.caller.Name) {
		err = app.Failf("it waits for %s", r.Needs())
	}
	if err != nil {
		return w.leave(ctx, r, err)
	}
	if earlier := w.takeClosed(r, s.caller.Name); earlier != nil {
		w.report(r, "It was answered before the new version, and gets the same answer.")
		return w.give(ctx, s, r, earlier.Status == api.RequestApproved)
	}
	always, notOffered := w.offerFor(ctx, r, s.caller.Name)
	if unreachable(notOffered) {
		return notOffered
	}
	if err := w.keys.Discard(ctx); err != nil {
		return err
	}
	w.show(r, s.caller.Name, always, notOffered)
	for {
		key, err := w.keys.Key(ctx, 2*listInterval)
		switch {
		case err != nil:
			w.app.Printf("\n")
			return err
		case key == keyOnce || key == keyYes:
			w.app.Printf("once\n")
			return w.give(ctx, s, r, true)
		case key == keyNo:
			w.app.Printf("no\n")
			return w.give(ctx, s, r, false)
		case key == keyAlways && notOffered == nil:
			w.app.Printf("always\n")
			w.unsigned, w.seen[openingOf(r)] = append(w.unsigned, always), true
			return nil
		case key == keySkip:
			w.app.Printf("skip\n")
			w.seen[openingOf(r)] = true
			return nil
		case key == keyQuit || key == keyEnd:
			w.app.Printf("quit\n")
			return errQuit
		case key == 0 && w.isGone(ctx, r):
			w.app.Printf("\nIt no longer waits: it was answered elsewhere, or closed.\n")
			select { // the next request discards what is typed meanwhile
			case <-ctx.Done():
			case <-time.After(lateKeyTime):
			}
			return nil
		}
	}
}

func (w *watcher) isGone(ctx context.Context, r *api.RequestView) bool {
	ctx, cancel := context.WithTimeout(ctx, listInterval)
	defer cancel()
	now, err := w.reader.Request(ctx, r.MissionID, r.RequestID, 0)
	return client.CodeOf(err) == api.CodeRequestNotFound || err == nil && (now.Status != api.RequestPending || openingOf(&now) != openingOf(r))
}

// leave says why a request was not answered. If the cluster is down, it will be shown again.
func (w *watcher) leave(ctx context.Context, r *api.RequestView, why error) error {
	if unreachable(why) || ctx.Err() != nil {
		return why
	}
	w.seen[openingOf(r)] = true
	w.report(r, "Not answered: "+app.Describe(why)+".")
	return nil
}

func (w *watcher) give(ctx context.Context, s *session, r *api.RequestView, approve bool) (err error) {
	var done client.Certificate
	if args := (api.RequestArgs{MissionID: r.MissionID, RequestID: r.RequestID}); approve {
		args.OpenedSeq = r.OpenedSeq
		done, err = s.ApproveAction(ctx, args)
	} else {
		done, err = s.RejectAction(ctx, args)
	}
	if err != nil {
		return w.leave(ctx, r, err)
	}
	w.seen[openingOf(r)] = true
	if others := withApproval(r, s.caller.Name).Needs(); approve && others != "" {
		w.report(r, "It still needs "+others+".")
		return nil
	}
	w.unreported = append(w.unreported, givenAnswer{answer{r, done.Receipt.Index, time.Now()}, approve})
	return nil
}

func exemptsResource(l missionfile.Line) bool {
	return l.Field == missionfile.FieldExemptions && strings.HasPrefix(l.Value, string(contract.ExemptResource)+":")
}

func (w *watcher) show(r *api.RequestView, approver string, always offer, notOffered error) {
	a := w.app
	a.Printf("\n%s %s, by %s in the mission %s\n", app.Yellow.Of("Request"), shortID(r.RequestID), r.Actor, r.MissionID)
	field := fieldPrinter(a.Printf)
	field("Action", r.Action.Class+" on "+r.Action.Resource)
	field("Executor", r.Executor)
	field("Repeat", repeatNote(r))
	if len(r.Groups) > 0 {
		field("Needs", r.Needs())
	}
	field("Rule", remedy.Rules(r.Rules))
	// Runners state a millisecond, so that a spent runtime budget denies.
	cost := maps.Clone(r.Action.Cost)
	maps.DeleteFunc(cost, func(name string, amount int64) bool { return name == contract.MaxRuntimeMS.CostName() && amount == 1 })
	if len(cost) > 0 {
		field("Amount", formatCost(cost))
	}
	if len(r.Action.Data) > 0 {
		field("Data", join(r.Action.Data))
	}
	field("Effects", join(r.Effects))
	field("Hazards", forecast.DescribeHazards(r.Hazards))
	field("Stakes", forecast.DescribeStakes(r.Hazards, r.Stakes))
	printInput(a.Printf, r)
	for _, note := range app.InputNotes(r) {
		if note.Style != app.Plain {
			a.Printf("  %s\n", note)
		}
	}
	if lines := 1 + strings.Count(r.Summary, "\n"); lines > maxInputLines {
		a.Printf("  %s\n", app.Yellow.Of(fmt.Sprintf("The input has %d lines. Its start may have scrolled off the screen.", lines)))
	}
	keys := "[o]nce  [a]lways  [n]o  [s]kip  [q]uit"
	if notOffered != nil {
		keys = "[o]nce  [n]o  [s]kip  [q]uit"
		field("Always", "not offered: "+app.Describe(notOffered))
	} else {
		field("Always adds", remedy.Join(always.lines))
		if slices.ContainsFunc(always.lines, exemptsResource) {
			a.Printf("  %s\n", app.Yellow.Of("No approval rule would then ask about this resource, whatever the input or amount."))
		}
	}
	a.Printf("As %s: %s ", approver, app.Bold.Of(keys+"?"))
}
