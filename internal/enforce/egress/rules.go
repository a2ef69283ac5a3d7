package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/config/missionfile"
	"github.com/cain42/cain/internal/enforce/permit"
)

// rules are what the proxy knows of the mission. They come from reads, so they only ever forbid:
// they cover what the cluster cannot see in a request for a host, such as the paths below it.
type rules struct {
	api.MissionView
	// version changes whenever an answer might.
	version string
	// scopes has the mission's first, then the grant's and the delegation's.
	scopes                []contract.Scope
	approvalScope, exempt contract.Scope
	selectors             []selector
	// literals has each address, or localhost, that the mission gives with a port.
	literals map[target]literal
}

// A literal has the patterns of resource_scope and of approval_scope that name one target.
type literal struct{ scope, approvalScope contract.Scope }

func literalTarget(pattern string) (target, bool) {
	rest, isNet := strings.CutPrefix(pattern, "net:")
	authority, _, _ := strings.Cut(rest, "/")
	t, err := parseTarget(authority, 0)
	return t, isNet && err == nil && t.addresses() != nil
}

func (r *rules) hasLiteral(t target) bool {
	_, ok := r.literals[t]
	return ok
}

// A selector is a prohibition or an approval rule that can match an action of the proxy.
type selector struct {
	contract.Selector
	text string
	// approver is empty for a prohibition.
	approver string
}

func (s selector) isPlace() bool {
	return s.Kind == contract.SelectResource || s.Kind == contract.SelectWrite || s.Kind == contract.SelectChange
}

func (s selector) field() string {
	if s.approver == "" {
		return "prohibited_outcomes"
	}
	return "required_approvals"
}

func versionOf(b permit.Bounds) string {
	return fmt.Sprint(b.Mission.Digest, b.Mission.Status, b.Scopes[1:], httpSteps(b.Mission.Plan))
}

func httpSteps(plan contract.Plan) (steps []string) {
	for _, s := range plan.Steps {
		if s.Class == contract.ClassHTTP {
			steps = append(steps, fmt.Sprintf("step %q %q %q %q", s.ID, s.Resource, s.Agent, s.Approvers))
		}
	}
	return steps
}

func newRules(b permit.Bounds) *rules {
	m := b.Mission.Mission
	r := &rules{MissionView: b.Mission, version: versionOf(b), approvalScope: parseScope(m.ApprovalScope...), literals: map[target]literal{}}
	for _, patterns := range b.Scopes {
		r.scopes = append(r.scopes, parseScope(patterns...))
	}
	for _, text := range m.ResourceScope {
		if t, ok := literalTarget(text); ok {
			r.literals[t] = literal{scope: append(r.literals[t].scope, parseScope(text)...)}
		}
	}
	for _, text := range m.ApprovalScope {
		// The cluster would not ask about a target that a wildcard of resource_scope has.
		if t, ok := literalTarget(text); ok && !(place{resource: "net:" + t.String()}).in(r.scopes[0]) {
			r.literals[t] = literal{r.literals[t].scope, append(r.literals[t].approvalScope, parseScope(text)...)}
		}
	}
	for _, text := range m.Exemptions {
		if pattern, ok := strings.CutPrefix(text, string(contract.ExemptResource)+":"); ok {
			r.exempt = append(r.exempt, parseScope(pattern)...)
		}
	}
	for _, p := range m.ProhibitedOutcomes {
		r.addSelector(p.ID, "")
	}
	for _, a := range m.RequiredApprovals {
		r.addSelector(a.When, cmp.Or(a.Who(), m.Principal))
	}
	return r
}

// parseScope returns an empty scope, which allows nothing, for one that it cannot read.
func parseScope(patterns ...string) contract.Scope {
	scope, _ := contract.ParseScope(patterns)
	return scope
}

func (r *rules) addSelector(text, approver string) {
	s, err := contract.ParseSelector(text)
	switch {
	case err != nil, // a plain name
		s.Kind == contract.SelectNever, s.Kind == contract.SelectProgram, s.Kind == contract.SelectCommand, s.Kind == contract.SelectHazard,
		s.Kind == contract.SelectClass && s.Name != contract.ClassHTTP,
		s.Kind == contract.SelectEffect && s.Name != contract.EffectNetwork:
	default:
		r.selectors = append(r.selectors, selector{s, text, approver})
	}
}

// A place is what one action stands for: all of a host, or one URL.
type place struct {
	resource string
	whole    bool
	// literal is set for a private address, which only the patterns that name it open.
	literal target
}

func (p place) root() contract.Resource {
	root, _ := contract.ParseResource(p.resource) // checked when it was made
	return root
}

func (p place) tree() contract.Pattern {
	tree, _ := contract.ParsePattern(p.resource + "/**")
	return tree
}

func (p place) in(scope contract.Scope) bool {
	if p.whole {
		return scope.Covers(p.tree())
	}
	return scope.Allows(p.root(), true)
}

func (p place) touchedBy(s selector) bool {
	s.Kind = contract.SelectWrite // the kind that matches a tree if it matches anything in it
	return s.Names(p.root()) || p.whole && s.Touches(p.tree())
}

// A standing is how far the scopes open a place.
type standing int

const (
	outside standing = iota
	onApproval
	inside
)

func (r *rules) standing(p place) standing {
	for _, scope := range r.scopes[1:] {
		if !p.in(scope) {
			return outside
		}
	}
	switch {
	case p.literal != target{}:
		if l := r.literals[p.literal]; p.in(l.scope) {
			return inside
		} else if p.in(l.approvalScope) {
			return onApproval
		}
	case p.in(r.scopes[0]):
		return inside
	case p.in(r.approvalScope):
		return onApproval
	}
	return outside
}

// hostPlace returns all of t. It spells out a default port if the scope has the host only that way.
func (r *rules) hostPlace(t target, private bool) place {
	p := place{resource: "net:" + t.name(), whole: true}
	if private {
		return place{"net:" + t.String(), true, t}
	}
	if withPort := (place{resource: "net:" + t.String(), whole: true}); r.standing(withPort) > r.standing(p) {
		return withPort
	}
	return p
}

// placeOf returns what to ask for, to send one request for path. That is the whole host, so that
// requests share an action, unless the path makes a difference.
func (r *rules) placeOf(host place, path string) place {
	one := place{host.resource + path, false, host.literal}
	if r.objection(host) != nil || r.standing(one) > r.standing(host) {
		return one
	}
	return host
}

// objection returns why p must stay closed although the cluster, which judges only p's own resource, might allow it.
func (r *rules) objection(p place) *refusal {
	if p.literal != (target{}) && !r.hasLiteral(p.literal) {
		return refusePrivate(p.literal, "is not a public address", p.literal)
	}
	asked := place{resource: p.resource}
	if r.standing(p) < r.standing(asked) {
		return refuseTunnel("the scope has only some paths of %s; ask the mission's principal to add %s", p.resource, scopeLine(hostOf(p.resource)))
	}
	if !p.whole || r.standing(p) == outside {
		return nil
	}
	for _, step := range r.Plan.Steps {
		if scope := parseScope(step.Resource); step.Class == contract.ClassHTTP && asked.in(scope) && !p.in(scope) {
			return refuseTunnel("the plan's step %s has only some paths of %s", step.ID, p.resource)
		}
	}
	for _, s := range r.selectors {
		asks := s.approver != ""
		if asks && p.in(r.exempt) || s.isPlace() && !p.touchedBy(s) {
			continue
		}
		rule := fmt.Sprintf("%s: [%.300q]", s.field(), missionfile.FormatSelector(s.text))
		if s.isPlace() && !asked.touchedBy(s) {
			return refuseTunnel("%s applies to some paths of %s; ask the mission's principal to remove it", rule, p.resource)
		}
		// An exemption of the root alone would keep the cluster from asking about the rest.
		if asks && asked.in(r.exempt) && s.Kind != contract.SelectCost {
			return refuseTunnel("only some paths of %s are exempt from %s; ask the mission's principal to add exemptions: [%q]", p.resource, rule, "resource:"+p.resource+"/**")
		}
	}
	return nil
}

func hostOf(resource string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(resource, "net:"), "/")
	return host
}

func scopeLine(host string) string {
	return missionfile.Line{Field: missionfile.FieldScope, Value: "net:" + host + "/**"}.String()
}

func (r *rules) prohibits(p place) bool {
	return slices.ContainsFunc(r.selectors, func(s selector) bool { return s.approver == "" && s.isPlace() && s.Names(p.root()) })
}

// opens reports whether a name that the cluster has allowed may lead to addr. The cluster has not
// judged the address, so a private one must be open to the agent without any condition.
func (r *rules) opens(addr netip.Addr, port uint16, private bool) bool {
	at := targetAt(addr, port)
	if r.prohibits(r.hostPlace(at, false)) {
		return false
	}
	spellings := []target{at}
	if local := (target{host: localhost, port: port}); slices.Contains(local.addresses(), at.addr) {
		spellings = append(spellings, local)
	}
	return !private || slices.ContainsFunc(spellings, func(t target) bool {
		p := r.hostPlace(t, true)
		return r.standing(p) == inside && !slices.ContainsFunc(r.selectors, func(s selector) bool { return s.isPlace() && p.touchedBy(s) })
	})
}

// narrows reports whether r allows less of p than old did. The cluster lets a running action go on after that.
func (r *rules) narrows(old *rules, p place) bool {
	added := func(s selector) bool {
		return (!s.isPlace() || p.touchedBy(s)) && !slices.ContainsFunc(old.selectors, func(o selector) bool { return o.text == s.text && o.approver == s.approver })
	}
	steps := httpSteps(r.Plan)
	return r.Status != api.MissionActive || r.standing(p) < old.standing(p) || r.objection(p) != nil ||
		!slices.Contains(r.Mission.AllowedActionClasses, contract.ClassHTTP) || p.in(old.exempt) && !p.in(r.exempt) ||
		slices.ContainsFunc(r.selectors, added) ||
		slices.ContainsFunc(httpSteps(old.Plan), func(s string) bool { return !slices.Contains(steps, s) })
}

// belowCostRules lowers a total to hold, so that only bytes that are really sent meet a rule on their number.
func (r *rules) belowCostRules(total, needed int64) int64 {
	for _, s := range r.selectors {
		if s.Kind == contract.SelectCost && s.Dimension == contract.MaxBytesEgress && needed < s.AtLeast {
			total = min(total, s.AtLeast-1)
		}
	}
	return total
}

func (r *rules) hasPathsOf(host string) bool {
	return slices.ContainsFunc(r.Mission.ResourceScope, func(text string) bool {
		return strings.HasPrefix(text, host+"/") && text != host+"/**"
	})
}

// asksFor reports whether another action on p might need a person's approval.
func (r *rules) asksFor(p place) bool {
	return r.standing(p) == onApproval ||
		slices.ContainsFunc(r.Plan.Steps, func(s contract.Step) bool { return s.Class == contract.ClassHTTP && len(s.Approvers) > 0 }) ||
		!p.in(r.exempt) && slices.ContainsFunc(r.selectors, func(s selector) bool {
			return s.approver != "" && s.Kind != contract.SelectRisk && s.Kind != contract.SelectCost && (!s.isPlace() || p.touchedBy(s))
		})
}
