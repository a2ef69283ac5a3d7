package linearizability

import "slices"

// A mission is the model's whole state. It is comparable, and copied at each step.
type mission struct {
	seq       int64
	version   int
	installed uint64 // a bit for each version
	cancelled bool
	raised    bool // it follows rules version 2
	actors    [MaxActors]actor
	tickets   [MaxTickets]ticket
}

// An actor is the agent, whose account is the mission's, or a delegate.
type actor struct {
	limit, used, held int64
	parent            uint8
	created, ended    bool
	request           requestState // for approval of its guarded action
}

type requestState uint8

const (
	noRequest requestState = iota
	pending
	approved
)

type ticket struct {
	cost   int64
	actor  uint8
	status ticketState
}

type ticketState uint8

const (
	unissued ticketState = iota
	admitted
	dispatched
	settled
	void
	expired
)

// A rule changes a mission as a request does, and returns the codes that may
// answer it. Where several refusals apply, any of them may.
type rule func(*mission, Request) []string

var rules = map[Kind]rule{
	Install:  (*mission).install,
	Cancel:   (*mission).cancel,
	Admit:    (*mission).admit,
	Invoke:   (*mission).invoke,
	Dispatch: (*mission).dispatch,
	Outcome:  (*mission).outcome,
	Approve:  (*mission).approve,
	Delegate: (*mission).delegate,
	Revoke:   (*mission).revoke,
	Raise:    (*mission).raise,
	Void:     (*mission).voidTicket,
	expire:   (*mission).expire,
}

const (
	missionNotFound  = "MISSION_NOT_FOUND"
	missionCancelled = "MISSION_CANCELLED"
)

var success = []string{OK}

// step reports whether the mission could answer as the operation says, and what it is then.
func (m mission) step(o *Operation) (mission, bool) {
	if o.Request.Kind == Read {
		return m, m.seq == 0 && o.Code == missionNotFound || m.seq > 0 && o.Code == OK && o.View == m.view()
	}
	codes := rules[o.Request.Kind](&m, o.Request)
	return m, o.Code == Unknown || slices.Contains(codes, o.Code)
}

func (m *mission) view() View {
	own := m.actors[0]
	return View{Cancelled: m.cancelled, Seq: m.seq, Version: m.version, Limit: own.limit, Used: own.used, Held: own.held}
}

// inactive returns the refusal of a mission that does not exist, or is cancelled.
func (m *mission) inactive() []string {
	switch {
	case m.seq == 0:
		return []string{missionNotFound}
	case m.cancelled:
		return []string{missionCancelled}
	}
	return nil
}

// actorRefusals returns the refusals that keep an actor from asking for anything.
func (m *mission) actorRefusals(who int) []string {
	codes := m.inactive()
	switch a := m.actors[who]; {
	case who > 0 && !a.created:
		return append(codes, "UNKNOWN_KEY")
	case a.ended:
		return append(codes, "DELEGATION_ENDED")
	}
	return codes
}

// install has the one order of refusals that the rules fix.
func (m *mission) install(r Request) []string {
	switch {
	case m.cancelled:
		return []string{missionCancelled}
	case m.installed&(1<<r.Version) != 0:
		return []string{"VERSION_ROLLBACK"}
	case r.Base != m.version || r.Seq != m.seq+1:
		return []string{"STALE_BASE"}
	case (m.seq == 0 || r.Amount > m.actors[0].limit) && !r.Approved:
		return []string{"WIDENING_NOT_APPROVED"}
	}
	m.seq, m.version, m.actors[0].limit = r.Seq, r.Version, r.Amount
	m.installed |= 1 << r.Version
	m.withdrawBelow(0)
	return success
}

func (m *mission) cancel(Request) []string {
	if codes := m.inactive(); codes != nil {
		return codes
	}
	m.cancelled = true
	m.withdrawBelow(0)
	return success
}

// raise ends what was granted under the old rules, and not used yet.
func (m *mission) raise(Request) []string {
	m.raised = true
	m.withdrawBelow(0)
	return success
}

func (m *mission) admit(r Request) []string {
	codes := m.actorRefusals(r.Actor)
	for a := range m.lineage(r.Actor) {
		if a.used+a.held+r.Amount > a.limit {
			return append(codes, "BUDGET_EXHAUSTED")
		}
	}
	if codes != nil {
		return codes
	}
	if asker := &m.actors[r.Actor]; r.Guarded && asker.request != approved {
		asker.request = pending
		return []string{"APPROVAL_REQUIRED"}
	} else if r.Guarded {
		asker.request = noRequest
	}
	m.tickets[r.Ticket] = ticket{cost: r.Amount, actor: uint8(r.Actor), status: admitted}
	m.charge(r.Actor, 0, r.Amount)
	return success
}

func (m *mission) invoke(r Request) []string {
	if codes := m.admit(r); codes[0] != OK {
		return codes
	}
	return m.dispatch(r)
}

func (m *mission) dispatch(r Request) []string {
	t := &m.tickets[r.Ticket]
	codes := append(m.inactive(), m.ticketRefusals(t)...)
	if t.status == dispatched || t.status == settled {
		codes = append(codes, "ALREADY_DISPATCHED")
	}
	if codes != nil {
		return codes
	}
	for a := range m.lineage(int(t.actor)) {
		if m.raised && a.used+t.cost > a.limit { // costs were reported since its admission
			m.withdraw(t, void)
			return []string{"BUDGET_EXHAUSTED"}
		}
	}
	t.status = dispatched
	m.charge(int(t.actor), t.cost, -t.cost)
	return success
}

// outcome is accepted after a cancellation too.
func (m *mission) outcome(r Request) []string {
	switch t := &m.tickets[r.Ticket]; t.status {
	case dispatched:
		m.charge(int(t.actor), r.Amount-t.cost, 0)
		*t = ticket{status: settled}
		return success
	case admitted:
		return []string{"NOT_DISPATCHED"}
	case settled:
		return append(m.ticketRefusals(t), "ALREADY_SETTLED")
	default:
		return m.ticketRefusals(t)
	}
}

// ticketRefusals returns the refusals for an admission that was never made or is withdrawn.
// A cancelled mission need not remember why one has ended.
func (m *mission) ticketRefusals(t *ticket) (codes []string) {
	if t.status == unissued || m.cancelled && t.status != dispatched {
		codes = append(codes, "ADMISSION_NOT_FOUND")
	}
	switch t.status {
	case void:
		return append(codes, "ADMISSION_VOID")
	case expired:
		return append(codes, "ADMISSION_EXPIRED")
	}
	return codes
}

func (m *mission) voidTicket(r Request) []string {
	m.withdraw(&m.tickets[r.Ticket], void)
	return success
}

func (m *mission) expire(r Request) []string {
	m.withdraw(&m.tickets[r.Ticket], expired)
	return success
}

func (m *mission) approve(r Request) []string {
	codes := m.inactive()
	if r.Seq != m.seq || m.actors[r.Actor].request == noRequest {
		codes = append(codes, "REQUEST_NOT_FOUND")
	}
	if codes != nil {
		return codes
	}
	m.actors[r.Actor].request = approved
	return success
}

func (m *mission) delegate(r Request) []string {
	codes := m.actorRefusals(r.Actor)
	if r.Delegate == 0 || m.actors[r.Delegate].created {
		codes = append(codes, "NAME_TAKEN", "KEY_TAKEN")
	}
	if r.Amount > m.actors[r.Actor].limit {
		codes = append(codes, "DELEGATION_TOO_WIDE")
	}
	if codes != nil {
		return codes
	}
	m.actors[r.Delegate] = actor{limit: r.Amount, parent: uint8(r.Actor), created: true}
	return success
}

func (m *mission) revoke(r Request) []string {
	codes := m.inactive()
	if d := m.actors[r.Delegate]; !d.created || d.ended {
		codes = append(codes, "DELEGATION_NOT_FOUND")
	}
	if codes != nil {
		return codes
	}
	m.withdrawBelow(r.Delegate)
	for who := range m.actors {
		if m.descends(who, r.Delegate) {
			m.actors[who].ended = true
		}
	}
	return success
}
