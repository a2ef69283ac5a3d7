package console

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
)

// healthTimeout is long enough for an election, or for one node that hangs.
const healthTimeout = 4500 * time.Millisecond

type health struct {
	Cluster string `json:"cluster"`
	// Tenant comes from a linearizable read, so it shows that there is a quorum.
	// Without one there is a Problem.
	Tenant  *api.TenantView `json:"tenant,omitzero"`
	Problem *problem        `json:"problem,omitzero"`
	Nodes   []node          `json:"nodes"`
	Until   int64           `json:"until"`
}

// A node is a member, or an endpoint if no member answered.
type node struct {
	Name   string          `json:"name"`
	Member api.MemberState `json:"member,omitzero"`
	Status *api.NodeStatus `json:"status,omitzero"`
}

func (s *Server) health(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	h := health{Cluster: s.cluster.Cluster(), Until: s.config.Until.UnixMilli()}
	var statusQuery sync.WaitGroup
	statusQuery.Go(func() { h.Nodes = nodesOf(s.cluster.Status(ctx)) })
	if tenant, err := s.cluster.Tenant(ctx); err != nil {
		h.Problem = problemOf(err)
	} else {
		h.Tenant = &tenant
	}
	statusQuery.Wait()
	return h, nil
}

// nodesOf takes the members from the most up-to-date node.
func nodesOf(answers []client.EndpointStatus) (nodes []node) {
	var newest api.NodeStatus
	for _, answer := range answers {
		nodes = append(nodes, node{Name: answer.Endpoint})
		if answer.Err == nil && answer.Status.JournalSize >= newest.JournalSize {
			newest = answer.Status
		}
	}
	if len(newest.Members) == 0 {
		return nodes
	}
	nodes = nil
	for _, member := range newest.Members {
		n := node{Name: member.ID, Member: member.State}
		if i := slices.IndexFunc(answers, func(a client.EndpointStatus) bool { return a.Err == nil && a.Status.ID == member.ID }); i >= 0 {
			n.Status = &answers[i].Status
		}
		nodes = append(nodes, n)
	}
	return nodes
}
