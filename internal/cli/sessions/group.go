package sessions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cain42/cain/api"
)

// unnamedPause ends a session of calls that name none.
const unnamedPause = 30 * time.Minute

// A grouper turns notes, oldest first, into sessions.
type grouper struct {
	sessions []*Session
	named    map[string]*Session
	unnamed  map[[2]string]*Session
	// byID finds a call by the host's id for it, and asking by the digest of an action that it asked for in vain.
	byID, asking map[sessionKey]*Call
	byRequest    map[string][]*Call
	actions      map[string]*action
}

type sessionKey struct {
	session *Session
	key     string
}

// group takes notes newest first, and returns the session with the latest call first.
func group(notes []note) []*Session {
	g := grouper{named: map[string]*Session{}, unnamed: map[[2]string]*Session{}, byID: map[sessionKey]*Call{},
		asking: map[sessionKey]*Call{}, byRequest: map[string][]*Call{}, actions: map[string]*action{}}
	for i, n := range slices.Backward(notes) {
		for _, e := range n.events {
			g.event(e)
		}
		switch {
		case n.decision != nil:
			g.decide(g.sessionOf(n.decision, len(notes)-1-i), n.decision)
		case n.report != nil:
			if a := g.actions[n.report.authorization]; a != nil {
				a.report, a.outcome, a.cost = n.report, n.report.outcome, n.report.cost
				if s := g.named[a.session]; s != nil {
					s.Ended = n.at
				} else if s := g.unnamed[[2]string{a.mission, a.actor}]; s.Began <= a.at {
					s.Ended = n.at
				}
			}
		case n.answer != nil:
			for _, c := range g.byRequest[n.answer.request] {
				c.Answer, c.AnsweredBy = n.answer.text, n.answer.by
			}
		}
	}
	for _, s := range g.sessions {
		s.total()
	}
	slices.Reverse(g.sessions)
	slices.SortStableFunc(g.sessions, func(a, b *Session) int { return cmp.Compare(b.Ended, a.Ended) })
	return g.sessions
}

func (g *grouper) sessionOf(d *decision, place int) *Session {
	s, caller := g.named[d.session], [2]string{d.mission, d.actor}
	if last := g.unnamed[caller]; d.session == "" && last != nil && d.at-last.Ended < unnamedPause.Milliseconds() {
		s = last
	}
	if s == nil {
		s = &Session{ID: cmp.Or(d.session, fmt.Sprint("calls-", d.index)), Actor: d.actor, Began: d.at, named: d.session != "", first: place}
		if g.sessions = append(g.sessions, s); s.named {
			g.named[d.session] = s
		} else {
			g.unnamed[caller] = s
		}
	}
	s.Ended, s.Host, s.Folder = d.at, cmp.Or(s.Host, d.host), cmp.Or(s.Folder, d.root, d.workingFolder())
	if !slices.Contains(s.Missions, d.mission) {
		s.Missions = append(s.Missions, d.mission)
	}
	return s
}

func (g *grouper) decide(s *Session, d *decision) {
	c := g.byID[sessionKey{s, d.call}]
	if c == nil || c.repeated {
		c = &Call{Index: d.index, At: d.at, Mission: d.mission, Tool: cmp.Or(d.tool, d.class), Verdict: Allowed, Files: []*File{}, session: s}
		if s.calls = append(s.calls, c); d.call != "" {
			g.byID[sessionKey{s, d.call}] = c
		}
	}
	if what := cmp.Or(d.summary, d.resource); !slices.Contains(c.What, what) {
		c.What = append(c.What, what)
	}
	asked := sessionKey{s, d.digest}
	if earlier := g.asking[asked]; earlier != nil && earlier != c && !earlier.repeated {
		earlier.repeated = true
		c.Index, c.Verdict, c.Code, c.Rule, c.Answer, c.AnsweredBy = earlier.Index, Asked, earlier.Code, earlier.Rule, earlier.Answer, earlier.AnsweredBy
		c.actions, g.asking[asked] = append(earlier.actions, c.actions...), c
	}
	if d.authorization != "" {
		c.Mission, c.version = d.mission, d.version
		a := &action{decision: d, outcome: Running, cost: d.cost}
		c.actions, g.actions[d.authorization] = append(c.actions, a), a
		if delete(g.asking, asked); c.stop != nil && c.stop.digest == d.digest {
			c.stop = nil
		}
		return
	}
	if c.stop = d; d.code == api.CodeApprovalRequired {
		c.Index, c.Verdict, c.Code, c.Rule, g.asking[asked] = d.index, Asked, d.code, d.rule, c
		if waiting := g.byRequest[d.request]; !slices.Contains(waiting, c) {
			g.byRequest[d.request] = append(slices.DeleteFunc(waiting, func(o *Call) bool { return o.repeated }), c)
		}
		c.Answer, c.AnsweredBy = "waiting", ""
	}
}

func (g *grouper) event(e api.Event) {
	switch a := g.actions[e.ID]; {
	case e.Type == api.EventRequestClosed:
		for _, c := range g.byRequest[e.ID] {
			if c.Answer == "waiting" && strings.Contains(e.Cause, "EXPIRED") {
				c.Answer = "expired"
			} else if c.Answer == "waiting" {
				c.Answer = "closed"
			}
		}
		delete(g.byRequest, e.ID)
	case a == nil:
	case e.Type == api.EventLeaseLapsed:
		a.outcome = Unknown
	case e.Type == api.EventAdmissionVoid, e.Type == api.EventAdmissionExpired:
		a.outcome, a.cost = NotRun, 0
	}
}

// precedence orders outcomes. That of a call is the last one that any of its actions has.
var precedence = []Outcome{NotRun, Succeeded, Interrupted, Running, Unknown, Failed}

func (s *Session) total() {
	s.calls = slices.DeleteFunc(s.calls, func(c *Call) bool { return c.repeated })
	s.Calls = len(s.calls)
	for _, c := range s.calls {
		c.Outcome = NotRun
		for _, a := range c.actions {
			if a.report != nil {
				c.BytesSent += a.report.sent
			}
			if c.CostMicros += a.cost; slices.Index(precedence, a.outcome) > slices.Index(precedence, c.Outcome) {
				c.Outcome = a.outcome
			}
		}
		if d := c.stop; d != nil && d.code != api.CodeApprovalRequired && c.Answer != "rejected" {
			c.Index, c.Verdict, c.Code, c.Rule = d.index, Denied, d.code, d.rule
		}
		switch s.CostMicros += c.CostMicros; c.Verdict {
		case Asked:
			s.Asked++
		case Denied:
			s.Denied++
		}
	}
}
