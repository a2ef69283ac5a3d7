package notify

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/missionfile"
)

const (
	warnAtPercent = 80
	// A shorter window is a rate limit, which it is normal to reach.
	minWindowMS = int64(time.Hour / time.Millisecond)
	// maxListed is how many notices a summary spells out.
	maxListed = 10
)

// A kind of notice, with the words of its summary.
type kind struct{ plural, command string }

var (
	requests  = &kind{"new requests wait for approval", "cainctl approvals list"}
	proposals = &kind{"proposed versions wait for their principals", "cainctl mission approve"}
	blocked   = &kind{"missions are blocked", "cainctl mission list"}
	nearCap   = &kind{fmt.Sprintf("budgets and limits have reached %d%%", warnAtPercent), "cainctl mission list"}
	expiring  = &kind{"missions are about to expire", "cainctl mission list"}
)

// A group is a tenant's undelivered notices of one kind.
type group struct {
	tenant string
	kind   *kind
	ids    []noticeID
	// listed are the first of them. The state is locked during a survey, so the rest are only counted.
	listed     []notice
	costMicros int64
}

// A survey compares the state with a ledger.
type survey struct {
	ledger Ledger
	page   string
	// delivered has, by tenant, what is in the ledger and still holds.
	delivered map[string][]noticeID
	groups    []*group
	count     int64
}

func newSurvey(ledger Ledger, page string) *survey {
	return &survey{ledger: ledger, page: page, delivered: map[string][]noticeID{}}
}

// add notes something that holds, and reports whether it is news. A subject is announced again
// only if it has ceased to hold in between.
func (s *survey) add(g *group, subject string, write func() notice) bool {
	id := idOf(subject)
	if _, found := slices.BinarySearch(s.ledger.Delivered[g.tenant], id); found {
		s.delivered[g.tenant] = append(s.delivered[g.tenant], id)
		return false
	}
	if g.ids = append(g.ids, id); len(g.ids) <= maxListed {
		g.listed = append(g.listed, write())
	}
	s.count++
	return true
}

func (s *survey) addTenant(state *fsm.State, tenant string, now int64) {
	s.delivered[tenant] = nil
	of := map[*kind]*group{}
	for _, k := range []*kind{requests, proposals, blocked, nearCap, expiring} {
		of[k] = &group{tenant: tenant, kind: k}
		s.groups = append(s.groups, of[k])
	}
	for r := range state.PendingRequests(tenant) {
		if g := of[requests]; s.add(g, r.RequestID+" "+strconv.FormatInt(r.OpenedAt, 10), func() notice { return requestNotice(tenant, r, s.page) }) {
			g.costMicros = min(g.costMicros+costOf(r), contract.Unlimited)
		}
	}
	for p := range state.Proposals(tenant) {
		s.add(of[proposals], "proposal "+p.Digest, func() notice { return proposalNotice(tenant, p) })
	}
	for m := range state.Standings(tenant, now) {
		s.addMission(of, m, now)
	}
	for agent, caps := range state.SharedCaps(tenant, now) {
		holder, command := "tenant "+tenant, "cainctl tenant show"
		if agent != "" {
			holder, command = "the grant of "+agent+" in "+holder, "cainctl identity list"
		}
		for i := range caps {
			if c := &caps[i]; nearlySpent(c) {
				s.add(of[nearCap], holder+capSubject(c), func() notice { return capNotice(holder, c, command) })
			}
		}
	}
}

func (s *survey) addMission(of map[*kind]*group, m *fsm.Standing, now int64) {
	tenant := of[blocked].tenant
	var blocking []*fsm.Cap
	var subject string
	if m.Status != api.MissionActive {
		subject = " " + string(m.Status)
	}
	for i := range m.Caps {
		if c := &m.Caps[i]; missionfile.Blocks(&c.LimitView) {
			blocking, subject = append(blocking, c), subject+capSubject(c)
		} else if nearlySpent(c) {
			s.add(of[nearCap], "mission "+m.MissionID+capSubject(c), func() notice {
				return capNotice(missionName(tenant, m.MissionID), c, showCommand(m.MissionID))
			})
		}
	}
	if subject != "" {
		s.add(of[blocked], "blocked "+m.MissionID+subject, func() notice { return blockedNotice(tenant, m, blocking) })
	}
	if missionfile.EndsSoon(m.CreatedAt, m.ExpiresAt, now) {
		s.add(of[expiring], fmt.Sprint("expiring ", m.MissionID, " ", m.ExpiresAt), func() notice { return expiryNotice(tenant, m) })
	}
}

// settled leaves out what may be given back, such as the worst case of a model call that is running.
func settled(c *fsm.Cap) int64 { return c.Used - c.Unsettled }

func nearlySpent(c *fsm.Cap) bool {
	return settled(c) > 0 && 100*settled(c) >= warnAtPercent*c.Amount && (c.WindowMS == 0 || c.WindowMS >= minWindowMS)
}

// capSubject differs for each window, and for each amount.
func capSubject(c *fsm.Cap) string {
	return fmt.Sprintf(" %s %d %d %d", c.Dimension, c.Amount, c.WindowMS, c.ResetsAt)
}

// A message is one post, and the notices that it delivers.
type message struct {
	tenant string
	ids    []noticeID
	body   []byte
}

// messages gives each notice its own if there is room for that many, and otherwise each group one.
// That may be more than room, so that no group waits for ever; the sender then pauses for longer.
func (s *survey) messages(room int) (all []message) {
	if room < 1 {
		return nil
	}
	for _, g := range s.groups {
		if len(g.ids) > 1 && s.count > int64(min(room, maxListed)) {
			all = append(all, message{g.tenant, g.ids, summary(g, s.page).slack()})
			continue
		}
		for i, n := range g.listed {
			all = append(all, message{g.tenant, g.ids[i : i+1], n.slack()})
		}
	}
	return all
}
