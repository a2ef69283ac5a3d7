package server

import (
	"cmp"
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/refusal"
)

// Preview simulates an action on this node's state, once that has everything that
// was committed before the call.
func (n *Node) Preview(ctx context.Context, request api.Request) api.Reply {
	var (
		command *fsm.Command
		refused *api.Reply
	)
	n.inflight.Decode(requestSize(request), func() { command, refused = authenticatePreview(request) })
	if refused != nil {
		return *refused
	}
	if n.syncer.sync(ctx) != nil {
		return refusal.Unavailable(refusal.NoLeader)
	}
	screening := n.screen(command) // so that an unknown caller's input is never assessed
	if refused = cmp.Or(screening.Refusal, n.history.Refusal(command)); refused != nil {
		return *refused
	}
	who := reader(command.Tenant(), screening.Agent, command.Key(), "")
	return n.limits.read(who, requestSize(request), func() (reply api.Reply) {
		if refused := n.runRead(ctx, who, func() { reply = n.simulate(command, request.Input, screening) }); refused != nil {
			return *refused
		}
		return reply
	})
}

func authenticatePreview(request api.Request) (*fsm.Command, *api.Reply) {
	command, refused := fsm.ParsePreview(request.Command)
	if refused == nil {
		refused = checkInput(command, request.Input)
	}
	if refused != nil {
		return nil, refused
	}
	if fsm.Authenticate([]*fsm.Command{command}); !command.Authentic() {
		return nil, new(api.Refusal(api.CodeBadSignature, nil))
	}
	return command, nil
}

func (p *parts) simulate(command *fsm.Command, input *string, screening fsm.Screening) api.Reply {
	item := fsm.Item{Command: command}
	if screening.Agent != "" { // anyone else is about to be refused
		item = newProposal(command, input, screening).item
	}
	reply := refusal.Unavailable(refusal.Stopped)
	_ = p.replica.View(func(state *fsm.State) {
		item.At = p.time.Now(state.Now())
		reply = state.Preview(item)
	})
	return reply
}
