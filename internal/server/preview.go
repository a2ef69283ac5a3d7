package server

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
)

// Preview simulates an action on this node's state, once that holds all that
// was committed before the call.
func (n *Node) Preview(ctx context.Context, request api.Request) api.Reply {
	command, refusal := fsm.ParsePreview(request.Command)
	if refusal == nil {
		refusal = checkInput(command, request.Input)
	}
	if refusal != nil {
		return *refusal
	}
	if fsm.Authenticate([]*fsm.Command{command}); !command.Authentic() {
		return api.Refusal(api.CodeBadSignature, nil)
	}
	if n.sync(ctx) != nil {
		return unavailable(causeNoLeader)
	}
	screening := n.screen(command) // so that a stranger's input is never assessed
	if screening.Refusal != nil {
		return *screening.Refusal
	}
	release, refusal := n.rations.take(command, screening)
	if refusal != nil {
		return *refusal
	}
	defer release()
	item := fsm.Item{Command: command}
	if screening.Agent != "" { // anyone else is about to be refused
		item = newProposal(command, request.Input, screening).item
	}
	reply := unavailable("this node has stopped")
	_ = n.replica.view(func(state *fsm.State) {
		item.At = n.clock.Now(state.Now())
		reply = state.Preview(item)
	})
	return reply
}
