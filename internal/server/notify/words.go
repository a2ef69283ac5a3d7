package notify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/config/yamlfile"
)

// A notice is the words of a message.
type notice struct {
	// headline, command and link have only validated names and numbers.
	headline, command, link string
	// details may have what an agent wrote, in quotes, so that it cannot pass for another line.
	details []string
	// brief stands for the notice in a summary. It is the headline by default.
	brief string
}

func (n *notice) detail(label, text string) {
	if text != "" {
		n.details = append(n.details, label+": "+text)
	}
}

func costOf(r *api.RequestView) int64 { return r.Action.Cost[contract.MaxCostMicros.CostName()] }
func dollars(micros int64) string     { return missionfile.FormatAmount(contract.MaxCostMicros, micros) }
func showCommand(id string) string    { return "cainctl mission show " + id }

func missionName(tenant, id string) string { return "mission " + id + " of tenant " + tenant }

func pageLink(page, path string) string {
	if page == "" {
		return ""
	}
	return page + "/#/" + path
}

func requestNotice(tenant string, r *api.RequestView, page string) notice {
	id, what := strings.TrimPrefix(r.RequestID, "sha256:"), r.Action.Class
	if cost := costOf(r); cost > 0 {
		what += " of " + dollars(cost)
	}
	n := notice{
		headline: fmt.Sprintf("%s: %s waits for the approval of %s, in %s", what, r.Actor, r.Needs(), missionName(tenant, r.MissionID)),
		command:  "cainctl approvals show " + id[:12], link: pageLink(page, tenant+"/"+id),
		brief: fmt.Sprintf("%s: %s on %.60q, for %.80s", id[:12], what, r.Action.Resource, r.Needs()),
	}
	if r.Repeat {
		n.headline += ". It REPEATS an action for which this credential has already used an approval"
		n.brief += " (a repeat)"
	}
	n.detail("Resource", fmt.Sprintf("%.200q", r.Action.Resource))
	n.detail("Rule", missionfile.DescribeRules(r.Rules))
	n.detail("Expires", yamlfile.FormatTime(r.ExpiresAt))
	if !slices.Equal(r.Effects, []string{contract.EffectUnknown}) {
		n.detail("Effects", strings.Join(r.Effects, ", "))
	}
	n.detail("Hazards", forecast.DescribeHazards(r.Hazards))
	n.detail("Stakes", forecast.DescribeStakes(r.Hazards, r.Stakes))
	n.detail("Risk", string(r.Risk))
	if r.Summary != "" {
		n.detail("Input begins", fmt.Sprintf("%.200q", r.Summary))
	}
	return n
}

func proposalNotice(tenant string, p *api.ProposalView) notice {
	n := notice{
		headline: fmt.Sprintf("%s proposes version %d of %s, which waits for the approval of %s", p.ProposedBy, p.Seq, missionName(tenant, p.MissionID), p.Principal),
		command:  "cainctl mission approve " + p.MissionID,
	}
	n.detail("Expires", yamlfile.FormatTime(p.ExpiresAt))
	for i, change := range p.Widened {
		if i == maxListed {
			n.detail("Further widenings", fmt.Sprint(len(p.Widened)-i))
			break
		}
		n.detail("Widens", fmt.Sprintf("%.150q", change))
	}
	return n
}

func capNotice(holder string, c *fsm.Cap, command string) notice {
	view := c.LimitView
	view.Used = settled(c)
	return notice{headline: fmt.Sprintf("%s is at %d%%: %s", holder, 100*view.Used/max(view.Amount, 1), missionfile.DescribeUse(&view)), command: command}
}

func blockedNotice(tenant string, m *fsm.Standing, blocking []*fsm.Cap) notice {
	var reasons []string
	if m.Status != api.MissionActive {
		reasons = append(reasons, "it is "+strings.ToLower(string(m.Status)))
	}
	for _, c := range blocking {
		reasons = append(reasons, missionfile.DescribeUse(&c.LimitView))
	}
	n := notice{headline: missionName(tenant, m.MissionID) + " is blocked, and admits nothing: " + strings.Join(reasons, "; "), command: showCommand(m.MissionID)}
	if m.Cause != "" {
		n.detail("Cause", fmt.Sprintf("%.200q", m.Cause))
	}
	n.detail("Principal", m.Principal)
	return n
}

func expiryNotice(tenant string, m *fsm.Standing) notice {
	n := notice{headline: fmt.Sprintf("%s expires at %s, and then admits nothing", missionName(tenant, m.MissionID), yamlfile.FormatTime(m.ExpiresAt)),
		command: showCommand(m.MissionID)}
	n.detail("Principal", m.Principal)
	n.detail("To renew it", "cainctl mission apply --renew")
	return n
}

func summary(g *group, page string) notice {
	n := notice{headline: fmt.Sprintf("in tenant %s, %d %s", g.tenant, len(g.ids), g.kind.plural), command: g.kind.command}
	if g.kind == requests {
		n.link = pageLink(page, g.tenant)
	}
	if g.costMicros > 0 {
		n.headline += ", for " + dollars(g.costMicros) + " in all"
	}
	for _, one := range g.listed {
		if one.brief == "" {
			one.brief = one.headline
		}
		n.details = append(n.details, one.brief)
	}
	if rest := len(g.ids) - len(g.listed); rest > 0 {
		n.details = append(n.details, fmt.Sprintf("and %d others", rest))
	}
	return n
}
