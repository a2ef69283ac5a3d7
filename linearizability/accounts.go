package linearizability

import "iter"

// lineage yields an actor and its ancestors, the agent last.
func (m *mission) lineage(who int) iter.Seq[*actor] {
	return func(yield func(*actor) bool) {
		for yield(&m.actors[who]) && who != 0 {
			who = int(m.actors[who].parent)
		}
	}
}

// descends reports whether who is ancestor, or below it.
func (m *mission) descends(who, ancestor int) bool {
	for a := range m.lineage(who) {
		if a == &m.actors[ancestor] {
			return true
		}
	}
	return false
}

func (m *mission) charge(who int, used, held int64) {
	for a := range m.lineage(who) {
		a.used += used
		a.held += held
	}
}

// withdraw ends an admission that was not dispatched, and gives its hold back.
func (m *mission) withdraw(t *ticket, status ticketState) {
	if t.status == admitted {
		m.charge(int(t.actor), 0, -t.cost)
		*t = ticket{status: status}
	}
}

// withdrawBelow voids the admissions and closes the requests of an actor and its descendants.
func (m *mission) withdrawBelow(ancestor int) {
	for i := range m.tickets {
		if t := &m.tickets[i]; t.status == admitted && m.descends(int(t.actor), ancestor) {
			m.withdraw(t, void)
		}
	}
	for who := range m.actors {
		if m.descends(who, ancestor) {
			m.actors[who].request = noRequest
		}
	}
}
