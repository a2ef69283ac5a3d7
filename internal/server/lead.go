package server

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
)

// A submission is one caller's commands at the leader.
type submission struct {
	node      *Node
	proposals []*proposal
	unsent    []*proposal // the last of proposals, which are not queued yet
	settled   int         // how many of proposals the state is known to reflect
	confirmed bool        // a barrier has passed since the commands arrived
}

// lead decides requests in order. It returns nothing, having done nothing, if
// this node does not lead.
func (n *Node) lead(ctx context.Context, requests []api.Request) []api.Reply {
	if !n.leading() || n.requireTime(ctx) != nil {
		return nil
	}
	replies := make([]api.Reply, len(requests))
	proposals := make([]*proposal, len(requests))
	commands := parse(requests, replies)
	s := submission{node: n}
	for i, command := range commands {
		if command == nil {
			continue
		}
		screening := s.screen(ctx, command)
		release, refusal := n.makeRoom(ctx, command, screening)
		if refusal != nil {
			replies[i] = *refusal
			continue
		}
		defer release()
		proposals[i] = newProposal(command, requests[i].Input, screening)
		s.proposals, s.unsent = append(s.proposals, proposals[i]), append(s.unsent, proposals[i])
	}
	s.send()
	for i, p := range proposals {
		if p != nil {
			replies[i] = n.reply(ctx, p)
		}
	}
	return replies
}

// makeRoom lets a screened command go on toward the log, or turns it away.
func (n *Node) makeRoom(ctx context.Context, command *fsm.Command, screening fsm.Screening) (release func(), refusal *api.Reply) {
	refusal = screening.Refusal
	if refusal == nil && !screening.Replay {
		refusal = cmp.Or(n.requireSpace(screening.Urgent), n.guardMembership(ctx, command))
	}
	if refusal != nil {
		return nil, refusal
	}
	return n.rations.take(command, screening)
}

// parse returns each request's command, with its signature checked, or nil and
// its refusal in replies.
func parse(requests []api.Request, replies []api.Reply) []*fsm.Command {
	commands := make([]*fsm.Command, len(requests))
	parsed := make([]*fsm.Command, 0, len(requests))
	for i, request := range requests {
		command, refusal := fsm.ParseCommand(request.Command)
		if refusal == nil {
			refusal = checkInput(command, request.Input)
		}
		if refusal != nil {
			replies[i] = *refusal
			continue
		}
		commands[i], parsed = command, append(parsed, command)
	}
	fsm.Authenticate(parsed)
	return commands
}

func checkInput(command *fsm.Command, input *string) *api.Reply {
	var refusal api.Reply
	switch action := command.Action(); {
	case input != nil && len(*input) > api.MaxInputBytes:
		refusal = api.Refusalf(api.CodeTooLarge, "the input has %d bytes; the limit is %d", len(*input), api.MaxInputBytes)
	case action != nil:
		err := action.CheckInput(input)
		if err == nil {
			return nil
		}
		refusal = api.Refusalf(api.CodeInputMismatch, "%v", err)
	case input != nil:
		refusal = api.Refusalf(api.CodeInputMismatch, "%s takes no input; only admit and invoke do", command.Op())
	default:
		return nil
	}
	return &refusal
}

// screen keeps a command that is certain to be turned away out of the log. A
// refusal stands only if the state is current: this node may have been deposed,
// or the caller's earlier commands may be about to add the key in question.
func (s *submission) screen(ctx context.Context, command *fsm.Command) fsm.Screening {
	screening := s.node.screen(command)
	if screening.Refusal == nil || !command.Authentic() {
		return screening
	}
	var err error
	if screening.Refusal.Code == api.CodeUnknownKey {
		err = s.settle(ctx)
	}
	if err == nil && !s.confirmed {
		_, err = s.node.barriers.do(ctx)
		s.confirmed = err == nil
	}
	if err != nil {
		return fsm.Screening{Refusal: new(unavailable(causeNoLeader))}
	}
	return s.node.screen(command)
}

func (n *Node) screen(command *fsm.Command) (screening fsm.Screening) {
	if n.replica.view(func(state *fsm.State) { screening = state.Screen(command, n.clock.Now(state.Now())) }) != nil {
		screening.Refusal = new(unavailable("this node has stopped"))
	}
	return screening
}

// settle waits until the state holds the earlier commands.
func (s *submission) settle(ctx context.Context) error {
	s.send()
	for ; s.settled < len(s.proposals); s.settled++ {
		select {
		case <-s.proposals[s.settled].done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *submission) send() {
	if len(s.unsent) > 0 {
		s.node.queue.add(s.unsent)
		s.unsent = nil
	}
}

// newProposal adds what only the leader works out. The input itself stays out of the log.
func newProposal(command *fsm.Command, input *string, screening fsm.Screening) *proposal {
	p := &proposal{item: fsm.Item{Command: command}, bytes: command.Size(), urgent: screening.Urgent, done: make(chan struct{})}
	if action := command.Action(); action != nil {
		p.item.Assessment = new(assess.Action(action.Class, action.Resource, input, screening.Summaries))
		text, _ := json.Marshal(p.item.Assessment) // for its size; EncodeEntry deals with a failure
		p.bytes += len(text)
	}
	if p.item.Assessment != nil || command.Op() == api.OpDispatch {
		p.item.ModelSet = assess.Digest()
	}
	return p
}
