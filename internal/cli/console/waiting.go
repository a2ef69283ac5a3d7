package console

import (
	"cmp"
	"iter"
	"net/http"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
)

const maxWaiting = 100

// waitingLists list everything that only a person can resolve.
type waitingLists struct {
	Requests  listing[task[api.RequestView]]    `json:"requests"`
	Unknown   listing[task[api.ActionView]]     `json:"unknown"`
	Proposals listing[task[api.ProposalView]]   `json:"proposals"`
	Notes     listing[task[api.QuarantineView]] `json:"notes"`
}

// A task is something that waits, with the commands that would settle it.
type task[T any] struct {
	Item     T         `json:"item"`
	Commands []command `json:"commands"`
	// Stakes are a request's, in words.
	Stakes string `json:"stakes,omitzero"`
}

func (s *Server) waiting(r *http.Request) (any, error) {
	ctx := r.Context()
	var w waitingLists
	var errs [4]error
	w.Requests, errs[0] = tasks(s.cluster.Requests(ctx, "", api.RequestPending), s.answerRequest)
	for i, t := range w.Requests.Items {
		w.Requests.Items[i].Stakes = forecast.DescribeStakes(t.Item.Hazards, t.Item.Stakes)
	}
	w.Unknown, errs[1] = tasks(s.cluster.Actions(ctx, "", api.ActionUnknown), s.reconcile)
	w.Proposals, errs[2] = tasks(s.cluster.Proposals(ctx), func(p api.ProposalView) []command {
		return []command{s.command("Review and approve", "mission", "approve", p.MissionID, "--digest", p.Digest)}
	})
	w.Notes, errs[3] = tasks(s.cluster.Quarantine(ctx), func(q api.QuarantineView) []command {
		return []command{s.command("Release", "memory", "release", q.Resource, "--write", q.AuthorizationID)}
	})
	return w, cmp.Or(errs[:]...)
}

// tasks treats a list that the caller's role may not read as empty.
func tasks[T any](items iter.Seq2[T, error], settle func(T) []command) (listing[task[T]], error) {
	taken, err := take(items, maxWaiting)
	list := listing[task[T]]{Items: []task[T]{}, More: taken.More}
	if err != nil && problemOf(err).Code == api.CodeForbidden {
		list.More, err = false, nil
	}
	for _, item := range taken.Items {
		list.Items = append(list.Items, task[T]{Item: item, Commands: settle(item)})
	}
	return list, err
}

// answerRequest gives the whole id: an agent could find a second action whose id has the same prefix.
func (s *Server) answerRequest(r api.RequestView) []command {
	id := strings.TrimPrefix(r.RequestID, "sha256:")
	return []command{s.command("Approve", "approvals", "approve", id), s.command("Reject", "approvals", "reject", id)}
}

func (s *Server) reconcile(a api.ActionView) []command {
	withStatus := func(label, status string) command {
		return s.command(label, "reconcile", a.AuthorizationID, "--status", status)
	}
	return []command{withStatus("It succeeded", "succeeded"), withStatus("It failed", "failed"), withStatus("It never ran", "not-run")}
}
