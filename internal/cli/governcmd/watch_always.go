package governcmd

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/internal/cli/app"
	"github.com/cain42/cain/internal/cli/missioncmd"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/remedy"
)

// An offer is what "always" would add for a request.
type offer struct {
	request *api.RequestView
	lines   []missionfile.Line
}

// offerFor returns the reason as its error, if "always" is not offered.
func (w *watcher) offerFor(ctx context.Context, r *api.RequestView, approver string) (offer, error) {
	lines, err := remedy.Lines(r)
	if err != nil {
		return offer{}, err
	}
	widening, err := missioncmd.Widen(ctx, w.app, w.reader.Client, r.MissionID, lines...)
	if err != nil {
		return offer{}, err
	}
	head := &widening.Head().Mission
	if head.Principal != approver {
		return offer{}, app.Failf("only the principal, %s, can widen the mission", head.Principal)
	}
	if lines = slices.DeleteFunc(lines, func(l missionfile.Line) bool { return l.In(head) }); len(lines) == 0 {
		return offer{}, errors.New("the mission has its line already, and it still asks")
	}
	return offer{r, lines}, nil
}

// sign installs one version with all of a mission's "always" answers. It keeps them only if the cluster is down.
func (w *watcher) sign(ctx context.Context, mission string) error {
	var offers, others []offer
	var lines []missionfile.Line
	for _, o := range w.unsigned {
		if o.request.MissionID != mission {
			others = append(others, o)
			continue
		}
		offers = append(offers, o)
		for _, line := range o.lines {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	w.app.Printf("\n")
	head, index, err := w.install(ctx, mission, lines)
	if client.CodeOf(err) == api.CodeStaleBase {
		return nil // the next try builds on the new head
	} else if err != nil && (unreachable(err) || ctx.Err() != nil) {
		return err
	}
	if w.unsigned = others; err != nil {
		w.app.Warnf(`"always" was not signed: %s`, app.Describe(err))
		for _, o := range offers {
			delete(w.seen, openingOf(o.request))
		}
		return nil
	}
	missioncmd.UpdateFile(w.app, w.file, &head.Mission, lines)
	if index == 0 { // an earlier try got through
		return nil
	}
	installed := time.Now()
	for _, o := range offers {
		if decision, err := w.reader.nextDecision(ctx, answer{o.request, index, installed}); decision != nil {
			w.report(o.request, describeDecision(decision))
		} else if err == nil {
			w.report(o.request, callerGone+" The same call will now pass.")
		}
	}
	return nil
}

// install returns the version that it replaced, and the index of the new one's record, or 0 if none was needed.
func (w *watcher) install(ctx context.Context, mission string, lines []missionfile.Line) (*api.MissionView, int64, error) {
	widening, err := missioncmd.Widen(ctx, w.app, w.reader.Client, mission, lines...)
	if err != nil {
		return nil, 0, err
	}
	if widening.Unchanged() {
		w.app.Printf("The mission has the lines now. The version that added them closed any approval that was not yet used.\n")
		return widening.Head(), 0, nil
	}
	args, err := widening.Sign()
	if err != nil {
		return nil, 0, err
	}
	open, err := client.Collect(w.reader.Requests(ctx, mission, ""))
	if err != nil {
		return nil, 0, err
	}
	done, err := widening.Install(ctx, args)
	if err != nil {
		return nil, 0, err
	}
	// An approval that was used since the list was read must not be repeated.
	closed := app.EventIDs(done, api.EventRequestClosed)
	w.noteClosed(slices.DeleteFunc(open, func(r api.RequestView) bool { return !slices.Contains(closed, r.RequestID) }))
	return widening.Head(), done.Receipt.Index, nil
}

// noteClosed reports the requests that a new version has closed, and keeps those that had an answer.
func (w *watcher) noteClosed(requests []api.RequestView) {
	for _, r := range requests {
		switch {
		case slices.ContainsFunc(w.unsigned, func(o offer) bool { return o.request.RequestID == r.RequestID }):
		case r.Status == api.RequestPending:
			w.report(&r, "The new version closed its request. It comes back if its caller asks again.")
		case r.Status == api.RequestApproved:
			w.report(&r, "The new version closed its unused approval. If it asks again while watch runs, your approval is repeated.")
			fallthrough
		default:
			w.closed = append(w.closed, r)
		}
	}
}

// takeClosed returns the answer that approver gave to the same request before a new version closed it, if it would still be in force.
func (w *watcher) takeClosed(r *api.RequestView, approver string) *api.RequestView {
	i := slices.IndexFunc(w.closed, func(c api.RequestView) bool {
		return c.MissionID == r.MissionID && c.Actor == r.Actor && c.ActionDigest == r.ActionDigest
	})
	if i < 0 {
		return nil
	}
	earlier := w.closed[i]
	w.closed = slices.Delete(w.closed, i, i+1)
	fits := earlier.Executor == r.Executor && pathsOf(&earlier) == pathsOf(r) && r.Risk.FromBP() <= earlier.Risk.FromBP() &&
		!slices.ContainsFunc(r.Rules, func(rule string) bool { return !slices.Contains(earlier.Rules, rule) })
	approved := earlier.Status == api.RequestApproved && fits && slices.Contains(earlier.ApprovedBy, approver)
	if r.OpenedAt < earlier.ExpiresAt && (approved || earlier.RejectedBy == approver) {
		return &earlier
	}
	return nil
}

func pathsOf(r *api.RequestView) forecast.Paths {
	if r.Stakes == nil {
		return forecast.Paths{}
	}
	return r.Stakes.Paths
}
