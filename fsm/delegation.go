package fsm

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/fsm/internal/authority"
	"github.com/cain42/cain/fsm/internal/budget"
	"github.com/cain42/cain/internal/match"
)

// These limits apply regardless of a mission's budget.
const (
	maxLiveDelegations = 1024   // in a mission, not counting credentials
	maxDelegations     = 50_000 // over a mission's lifetime, since each leaves its name and key behind
	maxDelegationDepth = 16
	// These count the distinct lists of a mission's live delegations, other than the contract's own.
	maxDelegatedMembers = 16_384
	maxDelegatedBytes   = 1 << 20
)

func handleDelegationCreate(tx *txn, args *api.DelegationCreateArgs) *refusal {
	who := tx.caller
	tx.record.Agent = who.identity.Name
	m, refused := tx.mission(args.MissionID)
	if refused == nil {
		refused = m.mayAct(who)
	}
	switch {
	case refused != nil:
		return refused
	case m.Delegations[args.Name] != nil && !args.Credential:
		return refuse(api.CodeNameTaken, api.Details{Value: args.Name})
	case tx.tenant.Registry.Taken(args.Key):
		return refusePlain(api.CodeKeyTaken)
	}
	d, refused := m.attenuate(who, args, tx.now, tx.newMeter())
	if refused == nil {
		if args.Credential {
			d.Name = api.CredentialName(args.Name, tx.record.TenantSeq)
		}
		refused = cmp.Or(m.setExecutor(d, who, args.Executor), m.roomFor(d, tx.now))
	}
	if refused == nil && (args.Classes != nil || args.Scope != nil) && !tx.legacy().ignoresWork {
		refused = m.roomForLists(d)
	}
	if refused != nil {
		return refused
	}

	m.Delegations[d.Name] = d
	m.credentials.add(d)
	tx.tenant.Registry.Keys[d.Key] = authority.Owner{Name: d.Name, Mission: m.id()}
	m.setSiblings(d, append(m.children(d.Agent, d.Parent), d.Name))
	tx.countDelegation(m, d, 1)
	m.eachAncestor(d, func(_ string, account *budget.Account, depthBelow int64) {
		account.Used[contract.MaxDelegationDepth] = max(account.Used[contract.MaxDelegationDepth], depthBelow)
	})
	tx.timers.set(m.timer(timerDelegation, d.Name, 0), d.ExpiresAt)
	if args.Credential {
		tx.result(api.CredentialResult{Name: d.Name, Executor: d.Executor})
	}
	return nil
}

// setSiblings sets the children of whoever made d.
func (m *mission) setSiblings(d *authority.Delegation, names []string) {
	if d.Parent == "" {
		m.Delegated[d.Agent] = names
	} else {
		m.Delegations[d.Parent].Children = names
	}
}

// attenuate starts from a copy of the caller's own authority, and narrows it.
func (m *mission) attenuate(who caller, args *api.DelegationCreateArgs, now int64, meter *match.Meter) (*authority.Delegation, *refusal) {
	d := &authority.Delegation{Name: args.Name, Key: args.Key, Agent: who.identity.Name, Depth: 1,
		Permissions: m.terms.permissions, Account: budget.Account{Limit: m.Account.Limit}, ExpiresAt: m.Contract.ExpiresAt}
	holder := holderMission
	if parent := who.delegation; parent != nil {
		d.Parent, d.Depth, d.Permissions, d.Account.Limit, d.ExpiresAt = parent.Name, parent.Depth+1, parent.Permissions, parent.Account.Limit, parent.ExpiresAt
		holder = "delegation:" + parent.Name
	}
	tooWide := func(holder, field, value string) (*authority.Delegation, *refusal) {
		return nil, refuse(api.CodeDelegationTooWide, api.Details{Holder: holder, Field: field, Value: value})
	}

	asked := authority.NewPermissions(args.Classes, args.Scope)
	for _, bound := range m.permissionsOf(who) {
		field, value := asked.FirstOutside(bound.Permissions, meter)
		if refused := requireWorkLeft(meter, "resource_scope"); refused != nil {
			return nil, refused
		}
		if field != "" {
			return tooWide(bound.holder, field, value)
		}
	}
	d.Permissions = d.Permissions.Narrowed(asked)
	for dimension := range contract.Dimensions {
		if limit, ok := args.Budget[dimension.String()]; ok {
			if limit > d.Account.Limit[dimension] {
				return tooWide(holder, dimension.String(), strconv.FormatInt(limit, 10))
			}
			d.Account.Limit[dimension] = limit
		}
	}
	if at := args.ExpiresAt; at != nil {
		if *at > d.ExpiresAt {
			return tooWide(holder, "expires_at", strconv.FormatInt(*at, 10))
		}
		if *at <= now {
			return nil, refuse(api.CodeDelegationEnded, api.Details{Cause: causeExpired})
		}
		d.ExpiresAt = *at
	}
	return d, nil
}

// eachAncestor visits the accounts above d, with how far d is below each.
func (m *mission) eachAncestor(d *authority.Delegation, visit func(holder string, account *budget.Account, depthBelow int64)) {
	visit(holderMission, &m.Account, d.Depth)
	for ancestor := range m.Delegations.Lineage(d.Parent) {
		visit("delegation:"+ancestor.Name, &ancestor.Account, d.Depth-ancestor.Depth)
	}
}

func (m *mission) roomFor(d *authority.Delegation, now int64) (refused *refusal) {
	const depth = contract.MaxDelegationDepth
	m.eachAncestor(d, func(holder string, account *budget.Account, depthBelow int64) {
		if refused == nil && depthBelow > account.Limit[depth] {
			usage := &api.Usage{Limit: account.Limit[depth], Used: depthBelow - 1}
			refused = refuse(api.CodeBudgetExhausted, api.Details{Holder: holder, Field: depth.String(), Usage: usage, Requested: 1})
		}
	})
	details := m.accounts(d.Parent).Shortfall(&budget.Amounts{contract.MaxDelegations: 1}, now)
	switch {
	case refused != nil:
		return refused
	case details != nil:
		return &refusal{api.CodeBudgetExhausted, details}
	case d.Depth > maxDelegationDepth:
		return refuseCapacity(holderMission, "levels of delegation", maxDelegationDepth)
	case d.IsCredential() && m.credentials.live >= maxLiveCredentials:
		return refuseCapacity(holderMission, "live credentials", maxLiveCredentials)
	case d.IsCredential():
		return nil
	case m.Account.Used[contract.MaxDelegations]-m.credentials.live >= maxLiveDelegations:
		return refuseCapacity(holderMission, "live delegations", maxLiveDelegations)
	case len(m.Delegations)-m.credentials.kept >= maxDelegations:
		return refuseCapacity(holderMission, "delegations", maxDelegations)
	}
	return nil
}

func (tx *txn) countDelegation(m *mission, d *authority.Delegation, change int64) {
	m.accounts(d.Parent).Adjust(&budget.Amounts{contract.MaxDelegations: change}, 0, tx.moment())
}

// liveDelegations returns them by name, without visiting those that have ended.
func (m *mission) liveDelegations() (live []*authority.Delegation) {
	add := func(names []string) {
		for _, name := range names {
			live = append(live, m.Delegations[name])
		}
	}
	for _, names := range m.Delegated {
		add(names)
	}
	for i := 0; i < len(live); i++ {
		add(live[i].Children)
	}
	slices.SortFunc(live, func(a, b *authority.Delegation) int { return cmp.Compare(a.Name, b.Name) })
	return live
}

// roomForLists bounds the lists that a new version must check, and that a snapshot stores.
func (m *mission) roomForLists(d *authority.Delegation) *refusal {
	lists := authority.NewLists(m.terms.permissions)
	for _, other := range m.liveDelegations() {
		lists.Add(other.Permissions)
	}
	before, _ := lists.Size()
	lists.Add(d.Permissions)
	switch members, bytes := lists.Size(); {
	case members == before:
		return nil
	case members > maxDelegatedMembers:
		return refuseCapacity(holderMission, "delegated classes and patterns", maxDelegatedMembers)
	case bytes > maxDelegatedBytes:
		return refuseCapacity(holderMission, "bytes of delegated classes and patterns", maxDelegatedBytes)
	}
	return nil
}

// handleDelegationRevoke is for the delegate, anyone above it, the principal and operators.
func handleDelegationRevoke(tx *txn, args *api.DelegationRevokeArgs) *refusal {
	m, refused := tx.liveMission(args.MissionID)
	if refused != nil {
		return refused
	}
	d := m.Delegations[args.Name]
	if d == nil || d.Ended != "" {
		return refuse(api.CodeDelegationNotFound, api.Details{Value: args.Name})
	}
	tx.record.Agent = d.Agent
	entitled := tx.caller.actor == d.Agent || tx.caller.actor == m.Contract.Principal || tx.caller.can(api.RoleOperator)
	for ancestor := range m.Delegations.Lineage(d.Name) {
		// Names repeat across missions, so compare the delegations themselves.
		entitled = entitled || ancestor == tx.caller.delegation
	}
	if !entitled {
		return refuse(api.CodeForbidden, api.Details{Names: []string{d.Agent, m.Contract.Principal}})
	}
	tx.endDelegation(m, d, "REVOKED")
	return nil
}

// endDelegation ends a delegation and everything that was made from it.
func (tx *txn) endDelegation(m *mission, d *authority.Delegation, cause string) {
	if d.Ended != "" {
		return
	}
	for _, child := range slices.Clone(d.Children) {
		tx.endDelegation(m, m.Delegations[child], cause)
	}
	for _, a := range sortedWhere(m.admittedTo[d.Name], all) {
		tx.withdraw(a, api.ActionVoid, string(api.CodeDelegationEnded))
	}
	actor := d.Actor()
	tx.closeRequests(m, string(api.CodeDelegationEnded), func(r *request) bool { return r.Actor == actor })
	m.setSiblings(d, slices.DeleteFunc(m.children(d.Agent, d.Parent), func(name string) bool { return name == d.Name }))
	tx.countDelegation(m, d, -1)
	tx.timers.stop(m.timer(timerDelegation, d.Name, 0))
	d.Ended, d.Permissions = cause, authority.None
	tx.event(api.Event{Type: api.EventDelegationEnded, MissionID: m.id(), ID: d.Name, Cause: cause})
	if d.IsCredential() {
		m.credentials.live--
		m.dropIfDone(d)
	}
}

func (tx *txn) endDelegations(m *mission, cause string, ends func(*authority.Delegation) bool) {
	for _, d := range m.liveDelegations() {
		if ends(d) {
			tx.endDelegation(m, d, cause)
		}
	}
}
