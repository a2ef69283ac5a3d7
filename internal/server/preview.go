package server

import (
	"context"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/refusal"
)

// Preview simulates an action on this node's state, once that has everything that
// was committed before the call.
func (n *Node) Preview(ctx context.Context, request api.Request) api.Reply {
	command, refused := fsm.ParsePreview(request.Command)
	if refused == nil {
		refused = checkInput(command, request.Input)
	}
	if refused != nil {
		return *refused
	}
	if fsm.Authenticate([]*fsm.Command{command}); !command.Authentic() {
		return api.Refusal(api.CodeBadSignature, nil)
	}
	if n.syncer.sync(ctx) != nil {
		return refusal.Unavailable(refusal.NoLeader)
	}
	screening := n.screen(command) // so that an unknown caller's input is never assessed
	if screening.Refusal != nil {
		return *screening.Refusal
	}
	release, refused := n.limits.take(command, screening)
	if refused != nil {
		return *refused
	}
	defer release()
	item := fsm.Item{Command: command}
	if screening.Agent != "" { // anyone else is about to be refused
		item = newProposal(command, request.Input, screening).item
	}
	reply := refusal.Unavailable(refusal.Stopped)
	_ = n.replica.View(func(state *fsm.State) {
		item.At = n.time.Now(state.Now())
		reply = state.Preview(item)
	})
	return reply
}
