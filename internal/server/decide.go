package server

import (
	"cmp"
	"context"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/assess"
	"github.com/cain42/cain/internal/server/membership"
	"github.com/cain42/cain/internal/server/notify"
	"github.com/cain42/cain/internal/server/refusal"
	"github.com/cain42/cain/internal/signing/cj1"
	"github.com/cain42/cain/internal/util/disk"
)

// maxChunkBytes is about how much of a batch is parsed at a time.
const maxChunkBytes = 256 << 10

// maxBatchAssertions bounds the passkeys' commands that are checked in one batch. Anyone can ask for a check,
// and one with a large RSA key costs many times that of a key file's signature.
const maxBatchAssertions = 16

// A leader is the part of the request path that runs only on the cluster's leader.
type leader struct {
	*parts
	queue    *queue
	guard    membership.Guard
	space    *spaceMonitor
	notifier *notify.Notifier
	// committing runs from the start of a commit until one succeeds.
	committing stopwatch
}

func newLeader(p *parts, guard membership.Guard, watchdog disk.Watchdog) *leader {
	return &leader{parts: p, queue: newQueue(int(p.config.QueueCommands), p.meter.Limited), guard: guard,
		space: &spaceMonitor{parts: p, disk: watchdog}, notifier: newNotifier(p)}
}

func (l *leader) run(ctx context.Context) {
	runAll(ctx, l.propose, l.space.run, l.notifier.Run)
}

// A submission is one caller's commands at the leader.
type submission struct {
	node      *leader
	proposals []*proposal
	unsent    []*proposal // the last of proposals, which are not queued yet
	applied   int         // how many of proposals the state is known to reflect
	confirmed bool        // a barrier has passed since the commands arrived
	// assertions counts the commands so far that claim to be a passkey's.
	assertions int
}

// decide decides requests in order. If this node is not the leader, it does
// nothing and returns nil.
func (l *leader) decide(ctx context.Context, requests []api.Request) []api.Reply {
	if !l.syncer.leading() || l.time.require(ctx) != nil {
		return nil
	}
	replies := make([]api.Reply, len(requests))
	proposals := make([]*proposal, len(requests))
	s := submission{node: l}
	// In chunks, so that a large batch takes turns with others, and what is refused is dropped early.
	for first := 0; first < len(requests); {
		count, size := nextChunk(requests[first:])
		var commands []*fsm.Command
		l.inflight.Decode(size, func() { commands = s.authenticate(requests[first:first+count], replies[first:]) })
		for offset, command := range commands {
			if command == nil {
				continue
			}
			i := first + offset
			p, release, refused := l.prepare(ctx, command, requests[i].Input, s.screen(ctx, command))
			if refused != nil {
				replies[i] = *refused
				continue
			}
			defer release()
			proposals[i], s.proposals, s.unsent = p, append(s.proposals, p), append(s.unsent, p)
		}
		first += count
	}
	s.send()
	for i, p := range proposals {
		if p != nil {
			replies[i] = l.reply(ctx, p)
		}
	}
	return replies
}

func nextChunk(requests []api.Request) (count, size int) {
	for ; count < len(requests) && size < maxChunkBytes; count++ {
		size += requestSize(requests[count])
	}
	return count, size
}

func requestSize(request api.Request) int {
	if request.Input == nil {
		return len(request.Command.Body)
	}
	return len(request.Command.Body) + len(*request.Input)
}

// prepare checks that the leader can take a screened command now, assesses it, and
// counts it against the rate limits until release.
func (l *leader) prepare(ctx context.Context, command *fsm.Command, input *string, screening fsm.Screening) (p *proposal, release func(), refused *api.Reply) {
	refused = screening.Refusal
	if refused == nil && !screening.Replay {
		refused = cmp.Or(l.history.Refusal(command), l.space.check(command, screening.Urgent), l.guard.Check(ctx, command), l.checkUpgrade(ctx, command, screening.Rules))
	}
	if refused != nil {
		return nil, nil, refused
	}
	if screening.Replay { // it is not decided again, and its input may have been erased since
		input = nil
	}
	who := sender(command, screening)
	if input == nil {
		p = newProposal(command, nil, screening)
	} else if limit := l.limits.assessments.Run(ctx, who, func() { p = newProposal(command, input, screening) }); limit != nil {
		return nil, nil, l.limits.refusal(limit)
	}
	_ = l.replica.View(func(state *fsm.State) { p.work = estimate(state, p) })
	release, refused = l.limits.takeCommand(who, p)
	return p, release, refused
}

func estimate(state *fsm.State, p *proposal) time.Duration {
	return time.Duration(state.ItemWork(&p.item)) * time.Microsecond
}

// authenticate returns each request's command, with its signature checked, or nil and
// its refusal in replies.
func (s *submission) authenticate(requests []api.Request, replies []api.Reply) []*fsm.Command {
	commands := make([]*fsm.Command, len(requests))
	parsed := make([]*fsm.Command, 0, len(requests))
	for i, request := range requests {
		if api.PasskeySPKI(request.Command.Key) != nil {
			if s.assertions++; s.assertions > maxBatchAssertions {
				replies[i] = api.Refusalf(api.CodeRateLimited, "a batch may have %d commands that passkeys signed; this one was not applied, so send it again", maxBatchAssertions)
				continue
			}
		}
		command, refused := fsm.ParseCommand(request.Command)
		if refused == nil {
			refused = checkInput(command, request.Input)
		}
		if refused != nil {
			replies[i] = *refused
			continue
		}
		commands[i], parsed = command, append(parsed, command)
	}
	fsm.Authenticate(parsed)
	return commands
}

func checkInput(command *fsm.Command, input *string) *api.Reply {
	var refused api.Reply
	switch action := command.Action(); {
	case input != nil && len(*input) > api.MaxInputBytes:
		refused = api.Refusalf(api.CodeTooLarge, "the input has %d bytes; the limit is %d", len(*input), api.MaxInputBytes)
	case action != nil:
		err := action.CheckInput(input)
		if err == nil {
			return nil
		}
		refused = api.Refusalf(api.CodeInputMismatch, "%v", err)
	case input != nil:
		refused = api.Refusalf(api.CodeInputMismatch, "%s takes no input; only admit and invoke do", command.Op())
	default:
		return nil
	}
	return &refused
}

// screen keeps a command that is certain to be refused out of the log. A
// refusal is valid only if the state is current: this node may have been deposed,
// or the caller's earlier commands may be about to add the key in question.
func (s *submission) screen(ctx context.Context, command *fsm.Command) fsm.Screening {
	screening := s.node.screen(command)
	if screening.Refusal == nil || !command.Authentic() {
		return screening
	}
	var err error
	if screening.Refusal.Code == api.CodeUnknownKey {
		err = s.awaitEarlier(ctx)
	}
	if err == nil && !s.confirmed {
		_, err = s.node.syncer.barriers.do(ctx)
		s.confirmed = err == nil
	}
	if err != nil {
		return fsm.Screening{Refusal: new(refusal.Unavailable(refusal.NoLeader))}
	}
	return s.node.screen(command)
}

// screen checks a command's key, role, expiry and nonce against the local state.
func (p *parts) screen(command *fsm.Command) (screening fsm.Screening) {
	if p.replica.View(func(state *fsm.State) { screening = state.Screen(command, p.time.Now(state.Now())) }) != nil {
		screening.Refusal = new(refusal.Unavailable(refusal.Stopped))
	}
	return screening
}

// awaitEarlier waits until the state reflects the earlier commands.
func (s *submission) awaitEarlier(ctx context.Context) error {
	s.send()
	for ; s.applied < len(s.proposals); s.applied++ {
		select {
		case <-s.proposals[s.applied].done:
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

// newProposal adds what only the leader computes. The input itself stays out of the log.
func newProposal(command *fsm.Command, input *string, screening fsm.Screening) *proposal {
	p := &proposal{item: fsm.Item{Command: command}, tenant: command.Tenant(), bytes: command.Size(), urgent: screening.Urgent, done: make(chan struct{})}
	switch command.Op() {
	case api.OpMissionInstall, api.OpPlanAmend, api.OpPolicySet, api.OpGrantSet:
		p.changesWork = true
	}
	if action := command.Action(); action != nil {
		p.item.Rules = screening.Rules
		p.request = assess.Request{Class: action.Class, Resource: action.Resource, Input: input, Summaries: screening.Summaries, Paths: command.Paths()}
		p.assess(screening.Commands)
	}
	if p.item.Assessment != nil || command.Op() == api.OpDispatch {
		p.item.ModelSet = assess.Digest()
	}
	return p
}

func (p *proposal) assess(rules *forecast.CommandRules) {
	p.request.Commands = rules
	p.item.Assessment = new(assess.Assess(p.request))
	text, _ := cj1.Marshal(p.item.Assessment) // for its size; EncodeEntry deals with a failure
	p.bytes = p.item.Command.Size() + len(text)
}
