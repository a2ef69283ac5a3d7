package server

import (
	"context"
	"errors"
	"time"

	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/server/clock"
)

const (
	surveyEvery = 5 * time.Second
	// surveyGrace is how long a survey waits for a silent node once it could do without.
	surveyGrace = 250 * time.Millisecond
)

// A hello is what a node says of itself.
type hello struct {
	WallMS int64 `json:"wall_ms"`
	// Rules is the newest rules version that its program knows.
	Rules int64 `json:"rules"`
	// JournalSize is how far it has applied the log, and JournalMissing how many
	// older records it has yet to fetch.
	JournalSize    int64 `json:"journal_size"`
	JournalMissing int64 `json:"journal_missing"`
}

func (n *Node) answerHello(context.Context, struct{}) (hello, error) {
	h := hello{WallMS: n.clock.Wall(), Rules: fsm.Rules, JournalSize: n.replica.progress.Get().size}
	for _, hole := range n.journal.Missing() {
		h.JournalMissing += hole.To - hole.From
	}
	return h, nil
}

// A greeting is a member's hello, or its silence.
type greeting struct {
	id      string
	hello   hello
	reading clock.Reading
	err     error
}

// greet asks each of the nodes, this one too if it is among them, and delivers
// one greeting for each.
func (n *Node) greet(ctx context.Context, ids []string) <-chan greeting {
	greetings := make(chan greeting, len(ids))
	for _, id := range ids {
		go func() {
			g := greeting{id: id}
			if id == n.config.ID {
				g.hello, g.err = n.answerHello(ctx, struct{}{})
			} else {
				g.hello, g.err = call[hello](ctx, n, id, methodHello, struct{}{})
			}
			g.reading = n.clock.Read(g.hello.WallMS)
			greetings <- g
		}()
	}
	return greetings
}

// confirmTime anchors the clock to the voters'. It stops listening as soon as a
// majority agree, so that a node that is cut off delays nothing.
func (n *Node) confirmTime(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout/2)
	defer cancel()
	voters := n.voters()
	majority, greetings := len(voters)/2+1, n.greet(ctx, voters)
	var readings []clock.Reading
	for range voters {
		if g := <-greetings; g.err == nil {
			readings = append(readings, g.reading)
		}
		if clock.Agree(readings, majority) {
			break
		}
		if len(readings) == majority {
			defer time.AfterFunc(surveyGrace, cancel).Stop()
		}
	}
	if !n.clock.Confirm(readings, majority) {
		return 0, errors.New("a majority of the nodes did not tell the time")
	}
	return 0, nil
}

// requireTime returns once the clock is fit to stamp with.
func (n *Node) requireTime(ctx context.Context) (err error) {
	if !n.clock.Fresh() {
		_, err = n.timeChecks.do(ctx)
	}
	return err
}

// survey keeps the clock confirmed, warns of this node's own being wrong, and
// raises the rules version when every member is ready for it.
func (n *Node) survey(ctx context.Context) {
	wrong := false
	for pause(ctx, surveyEvery) {
		if _, err := n.timeChecks.do(ctx); err != nil {
			continue
		}
		skew := n.ClockSkew()
		if skew.Abs() > clock.Agreement && !wrong {
			n.log.Warn("this machine's clock differs from the cluster's, and is being ignored", "ahead_by", skew)
		}
		wrong = skew.Abs() > clock.Agreement
		n.raiseRules(ctx)
	}
}

// ClockSkew returns how far this machine's clock is ahead of the cluster's.
func (n *Node) ClockSkew() time.Duration {
	return time.Duration(n.clock.Wall()-n.clock.Now(0)) * time.Millisecond
}

func (n *Node) raiseRules(ctx context.Context) {
	current := int64(fsm.Rules)
	_ = n.replica.view(func(state *fsm.State) { current = state.RulesVersion() })
	if !n.leading() || current >= fsm.Rules {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.RequestTimeout)
	defer cancel()
	members := append(n.peers(), n.config.ID)
	if common := commonRules(n.greet(ctx, members), len(members)); common > current {
		n.log.Info("every member supports a newer rules version, so it takes effect", "version", common)
		n.queue.add([]*proposal{{item: fsm.Item{Rules: common}, urgent: true, done: make(chan struct{})}})
	}
}

// commonRules returns the newest version that all of count members support. A
// silent member may be an old one, so it supports none.
func commonRules(greetings <-chan greeting, count int) int64 {
	common := int64(1<<63 - 1)
	for range count {
		g := <-greetings
		if g.err != nil {
			return 0
		}
		common = min(common, g.hello.Rules)
	}
	return common
}
