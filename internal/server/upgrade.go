package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/peers"
	"github.com/cain42/cain/internal/server/refusal"
)

// supportedRules returns the newest rules version that this node offers.
func (c *Config) supportedRules() int64 { return cmp.Or(c.MaxRules, fsm.Rules) }

// pollMembers returns the status of every member, by id.
func (l *leader) pollMembers(ctx context.Context) []peers.StatusReply {
	ctx, cancel := context.WithTimeout(ctx, l.config.RequestTimeout/3)
	defer cancel()
	ids := append(l.members.Others(), l.config.ID)
	replies, all := l.peers.Poll(ctx, ids), make([]peers.StatusReply, len(ids))
	for i := range all {
		all[i] = <-replies
	}
	slices.SortFunc(all, func(a, b peers.StatusReply) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// firstRules returns the rules version of a new cluster: the newest that the founders
// support. One that has not started yet is assumed to run this release.
func firstRules(members []peers.StatusReply) int64 {
	rules := int64(fsm.Rules)
	for _, m := range members {
		if m.Err == nil {
			rules = min(rules, m.Rules)
		}
	}
	return rules
}

// checkUpgrade refuses to raise the rules version unless every member supports the new one. An
// older program stops at the command's entry, so it must not enter the log unless it will succeed.
func (l *leader) checkUpgrade(ctx context.Context, command *fsm.Command, inForce int64) *api.Reply {
	args, ok := command.ClusterArgs().(*api.UpgradeArgs)
	if !ok || args.Rules <= inForce {
		return nil
	}
	l.guard.AwaitDirectory(ctx)
	if problems := unsupported(l.pollMembers(ctx), args.Rules); len(problems) > 0 {
		return new(api.Refusalf(api.CodeUpgradeNotReady, "every member must be running a release with rules version %d, but %s; upgrade and start each of them, or remove it",
			args.Rules, strings.Join(problems, ", and ")))
	}
	refused := new(refusal.Unavailable(refusal.Stopped))
	_ = l.replica.View(func(state *fsm.State) { // the command must still be valid when it is applied
		refused = state.Screen(command, l.time.Now(state.Now())+l.config.RequestTimeout.Milliseconds()).Refusal
	})
	return refused
}

// unsupported says which members are not known to support a rules version.
func unsupported(members []peers.StatusReply, rules int64) (problems []string) {
	for _, m := range members {
		if m.Err != nil {
			problems = append(problems, m.ID+" does not answer")
		} else if m.Rules < rules {
			problems = append(problems, fmt.Sprintf("%s supports only version %d", m.ID, m.Rules))
		}
	}
	return problems
}
