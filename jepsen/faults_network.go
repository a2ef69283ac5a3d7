package main

import (
	"errors"
	"slices"
	"time"

	"github.com/cain42/cain/internal/failpoint/control"
)

func has(group []*member, id string) bool {
	return slices.ContainsFunc(group, func(m *member) bool { return m.ID == id })
}

func across(a, b []*member) func(flow) bool {
	return func(f flow) bool { return has(a, f.from) && has(b, f.to) || has(b, f.from) && has(a, f.to) }
}

// cut returns a rule that blocks flows, silently or with resets, and says which.
func (t *turn) cut(matches func(flow) bool) (*rule, string) {
	if t.random.IntN(3) == 0 {
		return &rule{matches: matches, resetChance: 1}, "reset"
	}
	return &rule{matches: matches, hold: true}, "silent"
}

// keep imposes a rule for the turn's time, and until it has hit something.
func (t *turn) keep(r *rule) error {
	defer t.cluster.network.impose(r)()
	sleep(t.ctx, t.hold)
	return await(t.ctx, "traffic to disturb", func() bool { return r.hits.Load() > 0 })
}

func (t *turn) partition() error {
	minority, majority := t.split()
	r, how := t.cut(across(minority, majority))
	t.describef("%v from %v, %s", minority, majority, how)
	return t.keep(r)
}

// bridge leaves one follower in touch with two halves that cannot reach each other.
func (t *turn) bridge() error {
	members := t.everyone()
	half := len(members) / 2
	left, right := members[:half], members[half+1:]
	r, how := t.cut(across(left, right))
	t.describef("%v from %v, over %s, %s", left, right, members[half], how)
	return t.keep(r)
}

// oneWay stops either all the bytes in one direction, or only the connections
// that are dialled in it, as a firewall does.
func (t *turn) oneWay() error {
	from, to := t.split()
	if t.random.IntN(2) == 0 {
		from, to = to, from
	}
	what := pick(t.random, "bytes", "calls")
	r, how := t.cut(func(f flow) bool { return has(from, f.from) && has(to, f.to) && (what == "bytes" || !f.reply) })
	t.describef("%s from %v to %v, %s", what, from, to, how)
	return t.keep(r)
}

// flap heals a leader's isolation just after its successor has won, so that the
// first heartbeat of the new term finds it taking writes (hashicorp/raft#695).
func (t *turn) flap() error {
	r := &rule{matches: across([]*member{t.leader}, t.followers), hold: true}
	defer t.cluster.network.impose(r)()
	successor, err := t.cluster.leader(t.ctx, t.followers)
	t.describef("%s gives way to %s", t.leader, successor)
	return err
}

func (t *turn) delay() error {
	slow := pick(t.random, t.everyone(), t.everyone()[:1], t.followers[:1])
	longest := pick(t.random, 2*time.Millisecond, 5*time.Millisecond, 20*time.Millisecond)
	t.describef("up to %v, to and from %v", longest, slow)
	return t.keep(&rule{delay: longest, matches: func(f flow) bool { return has(slow, f.from) || has(slow, f.to) }})
}

func (t *turn) dropReplies() error {
	toClients := t.random.IntN(2) == 0
	chance, whom := 0.02, "nodes"
	if toClients {
		chance, whom = 0.3, clients
	}
	t.describef("%.0f%% of those to %s", 100*chance, whom)
	return t.keep(&rule{resetChance: chance, matches: func(f flow) bool { return f.reply && (f.to == clients) == toClients }})
}

// leaveBehind isolates a member until the others have trimmed their logs past its end.
func (t *turn) leaveBehind(m *member) (rejoin func(), err error) {
	others := slices.DeleteFunc(t.everyone(), func(other *member) bool { return other == m })
	// Held bytes would bring it some of the entries after all.
	rejoin = t.cluster.network.impose(&rule{matches: across([]*member{m}, others), resetChance: 1})
	// The first trim may be of a snapshot from before, and the second keeps trailing entries.
	var trimmed []func() bool
	for _, other := range others {
		trimmed = append(trimmed, other.expect(control.Trimmed, 3))
	}
	for _, done := range trimmed {
		err = errors.Join(err, await(t.ctx, "the others to trim their logs", done))
	}
	return rejoin, err
}

func (t *turn) forceSnapshot() error {
	m := t.lineUp()[0]
	t.describef("%s must install one", m)
	rejoin, err := t.leaveBehind(m)
	received := m.expect(control.Received, 1)
	if rejoin(); err != nil {
		return err
	}
	return await(t.ctx, m.ID+" to install a snapshot", received)
}
