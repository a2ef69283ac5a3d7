package main

import (
	"encoding/json"
	"math/rand/v2"
	"sync"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/client"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/linearizability"
)

const (
	// opsAfterCancel is how many operations follow a mission's cancellation.
	opsAfterCancel = 15
	// maxOpen bounds how many of a mission's commands are deliberately left with an unknown outcome.
	// Each doubles the checker's work.
	maxOpen = 3
	// lastExpiry, less a version's number, is when it expires: so each has its own
	// digest, a read shows the number, and none is wider by lasting longer.
	lastExpiry = 4_000_000_000_000
)

// A missionRun is one mission from its creation to its cancellation, and what the clients
// know about it. That knowledge is often out of date, which is what makes them race.
type missionRun struct {
	workload *workload
	id       string
	shared   *client.Client

	mu        sync.Mutex
	opsLeft   int // until it is cancelled, and then until it is over
	cancelled bool
	open      int

	versions  []contract.Mission // by number, from 1
	installed []head             // oldest first
	tickets   int
	admitted  []admission
	running   []admission
	spent     []admission // those that a dispatch was sent for
	delegates [linearizability.MaxActors]*client.Client
	actors    []int // the agent, and the delegates known to exist
	requests  []approvalRequest
}

type head struct {
	version int
	seq     int64
}

type admission struct {
	ticket, actor int
	seq           int64
	id            string
}

type approvalRequest struct {
	actor int
	seq   int64
	id    string
}

func newMissionRun(w *workload, id string, ops int) *missionRun {
	r := &missionRun{workload: w, id: id, opsLeft: ops, versions: make([]contract.Mission, 1), actors: []int{0}}
	r.delegates[0] = w.preparers["agent"]
	return r
}

func (r *missionRun) over() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cancelled && r.opsLeft <= 0
}

// leaveOpen decides whether a command's outcome is to stay unknown.
func (r *missionRun) leaveOpen(random *rand.Rand) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open >= maxOpen || random.IntN(2) == 0 {
		return false
	}
	r.open++
	return true
}

func viewOf(m *api.MissionView) linearizability.View {
	cost := m.Budget[contract.MaxCostMicros.String()]
	return linearizability.View{Cancelled: m.Status != api.MissionActive, Seq: m.Seq, Version: int(lastExpiry - m.ExpiresAt),
		Limit: cost.Limit, Used: cost.Used, Held: cost.Held}
}

func (r *missionRun) sawHead(version int, seq int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addHead(version, seq)
}

func (r *missionRun) addHead(version int, seq int64) {
	if len(r.installed) == 0 || seq > r.installed[len(r.installed)-1].seq {
		r.installed = append(r.installed, head{version, seq})
	}
}

// observe updates what the clients know from the record that answered a request.
func (r *missionRun) observe(request linearizability.Request, text string) {
	var record struct {
		Code            api.Code `json:"code"`
		AuthorizationID string   `json:"authorization_id"`
		RequestID       string   `json:"request_id"`
		ContractSeq     int64    `json:"contract_seq"`
	}
	_ = json.Unmarshal([]byte(text), &record) // the client has decoded it before
	r.mu.Lock()
	defer r.mu.Unlock()
	a := admission{request.Ticket, request.Actor, record.ContractSeq, record.AuthorizationID}
	switch kind := request.Kind; {
	case kind == linearizability.Cancel && !r.cancelled && (record.Code == api.CodeOK || record.Code == api.CodeMissionCancelled):
		r.cancelled, r.opsLeft = true, opsAfterCancel
	case record.Code == api.CodeApprovalRequired:
		r.requests = append(r.requests, approvalRequest{request.Actor, record.ContractSeq, record.RequestID})
	case record.Code != api.CodeOK:
	case kind == linearizability.Install:
		r.addHead(request.Version, request.Seq)
	case kind == linearizability.Admit:
		r.admitted = append(r.admitted, a)
	case kind == linearizability.Invoke, kind == linearizability.Dispatch:
		r.running = append(r.running, a)
	case kind == linearizability.Delegate:
		r.actors = append(r.actors, request.Delegate)
	}
}
