package main

import (
	"errors"
	"slices"
	"time"

	"github.com/cain42/cain/internal/failpoint/control"
	"github.com/cain42/cain/internal/util/watch"
)

func has(group []*member, id string) bool {
	return slices.ContainsFunc(group, func(m *member) bool { return m.ID == id })
}

func across(a, b []*member) func(flow) bool {
	return func(f flow) bool { return has(a, f.from) && has(b, f.to) || has(b, f.from) && has(a, f.to) }
}

// blockRule returns a rule that blocks flows, silently or with resets, and a label that says which.
func (in *injection) blockRule(matches func(flow) bool) (*rule, string) {
	if in.random.IntN(3) == 0 {
		return &rule{matches: matches, resetChance: 1}, "reset"
	}
	return &rule{matches: matches, stall: true}, "silent"
}

// applyRule applies a rule for the injection's duration, and then until it has affected
// some traffic.
func (in *injection) applyRule(r *rule) error {
	defer in.cluster.network.addRule(r)()
	watch.Sleep(in.ctx, in.duration)
	return await(in.ctx, "traffic to disturb", func() bool { return r.hits.Load() > 0 })
}

func (in *injection) partition() error {
	minority, majority := in.split()
	r, how := in.blockRule(across(minority, majority))
	in.describef("%v from %v, %s", minority, majority, how)
	return in.applyRule(r)
}

// bridge leaves one follower connected to two halves that cannot reach each other.
func (in *injection) bridge() error {
	members := in.allMembers()
	half := len(members) / 2
	left, right := members[:half], members[half+1:]
	r, how := in.blockRule(across(left, right))
	in.describef("%v from %v, over %s, %s", left, right, members[half], how)
	return in.applyRule(r)
}

// oneWay stops either all the bytes in one direction, or only the connections
// that are dialled in it, as a firewall does.
func (in *injection) oneWay() error {
	from, to := in.split()
	if in.random.IntN(2) == 0 {
		from, to = to, from
	}
	what := pick(in.random, "bytes", "calls")
	r, how := in.blockRule(func(f flow) bool { return has(from, f.from) && has(to, f.to) && (what == "bytes" || !f.reply) })
	in.describef("%s from %v to %v, %s", what, from, to, how)
	return in.applyRule(r)
}

// flap heals a leader's isolation just after its successor has won, so that the
// first heartbeat of the new term finds it taking writes (hashicorp/raft#695).
func (in *injection) flap() error {
	r := &rule{matches: across([]*member{in.leader}, in.followers), stall: true}
	defer in.cluster.network.addRule(r)()
	successor, err := in.cluster.leader(in.ctx, in.followers)
	in.describef("%s is succeeded by %s", in.leader, successor)
	return err
}

func (in *injection) delay() error {
	slow := pick(in.random, in.allMembers(), in.allMembers()[:1], in.followers[:1])
	longest := pick(in.random, 2*time.Millisecond, 5*time.Millisecond, 20*time.Millisecond)
	in.describef("up to %v, to and from %v", longest, slow)
	return in.applyRule(&rule{delay: longest, matches: func(f flow) bool { return has(slow, f.from) || has(slow, f.to) }})
}

func (in *injection) dropReplies() error {
	toClients := in.random.IntN(2) == 0
	chance, whom := 0.02, "nodes"
	if toClients {
		chance, whom = 0.3, clients
	}
	in.describef("%.0f%% of those to %s", 100*chance, whom)
	return in.applyRule(&rule{resetChance: chance, matches: func(f flow) bool { return f.reply && (f.to == clients) == toClients }})
}

// leaveBehind isolates a member until the others have trimmed their logs past its end.
func (in *injection) leaveBehind(m *member) (rejoin func(), err error) {
	others := slices.DeleteFunc(in.allMembers(), func(other *member) bool { return other == m })
	// Use resets: stalled bytes would later deliver some of the entries after all.
	rejoin = in.cluster.network.addRule(&rule{matches: across([]*member{m}, others), resetChance: 1})
	// The first trim may be of a snapshot from before, and the second keeps trailing entries.
	var trimmed []func() bool
	for _, other := range others {
		trimmed = append(trimmed, other.expect(control.Trimmed, 3))
	}
	for _, done := range trimmed {
		err = errors.Join(err, await(in.ctx, "the others to trim their logs", done))
	}
	return rejoin, err
}

func (in *injection) forceSnapshot() error {
	m := in.targetOrder()[0]
	in.describef("%s must install one", m)
	rejoin, err := in.leaveBehind(m)
	received := m.expect(control.Received, 1)
	if rejoin(); err != nil {
		return err
	}
	return await(in.ctx, m.ID+" to install a snapshot", received)
}
