package fsm

import (
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/forecast"
	"github.com/cain42/cain/fsm/internal/authority"
)

// A caller is the owner of the key that signed a command or a read token.
type caller struct {
	// actor is its name in the journal. A cluster admin has none.
	actor string
	// identity is, for a delegate, the root agent.
	identity   *authority.Identity
	delegation *authority.Delegation
	mission    string // the delegation's
	admin      bool
	byPasskey  bool
	// invitation is set, and identity is not, if the key is an invitation's.
	invitation *api.Invitation
	// previousKey says that it signed with a key that has been replaced, during the overlap.
	previousKey bool
}

func (c caller) can(roles ...api.Role) bool {
	if c.delegation != nil {
		// Even once its root agent is revoked, a delegate may report its outcomes.
		return slices.Contains(roles, api.RoleAgent)
	}
	return c.identity.Can(roles...)
}

func (c caller) require(roles ...api.Role) *refusal {
	if len(roles) == 0 || c.can(roles...) {
		return nil
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return refuse(api.CodeForbidden, api.Details{Cause: "ROLE", Names: names})
}

// requireOneOf refuses a caller that is not one of names.
func (c caller) requireOneOf(names ...string) *refusal {
	if slices.Contains(names, c.actor) {
		return nil
	}
	return refuse(api.CodeForbidden, api.Details{Names: names})
}

func (c caller) delegationName() string {
	if c.delegation == nil {
		return ""
	}
	return c.delegation.Name
}

// identify finds a key in a tenant. An absent tenant looks like one that
// doesn't know the key, so that unknown callers cannot list tenants.
func (s *State) identify(tenantName string, key contract.Key) (caller, api.Code) {
	t := s.tenants[tenantName]
	if t == nil || !t.Registry.Taken(key) {
		return caller{}, api.CodeUnknownKey
	}
	if id := t.Registry.Holder(key); id != nil {
		return caller{actor: id.Name, identity: id}, api.CodeOK
	}
	owner := t.Registry.Keys[key]
	if owner.Mission == "" {
		if id := t.Registry.Identities[owner.Name]; id != nil && id.PreviousKey == key {
			return caller{actor: id.Name, identity: id, previousKey: true}, api.CodeOK
		}
		return caller{}, api.CodeKeyRetired
	}
	var d *authority.Delegation
	if m := t.Missions[owner.Mission]; m != nil {
		d = m.Delegations[owner.Name]
	} else {
		d = &authority.Delegation{Name: owner.Name, Key: key, Agent: owner.Agent, Ended: owner.Ended}
	}
	return caller{actor: d.Actor(), identity: t.Registry.Identities[d.Agent], delegation: d, mission: owner.Mission}, api.CodeOK
}

func (s *State) isAdmin(key contract.Key) bool {
	return s.trust != nil && slices.Contains(s.trust.Current().Admins, key)
}

// Knows reports whether key is a cluster admin's, or in use in the tenant.
func (s *State) Knows(tenant string, key contract.Key) bool {
	_, code := s.identify(tenant, key)
	return code == api.CodeOK || s.isAdmin(key)
}

// checkCaller identifies a command's caller. It answers three cases without a journal record:
// replays, commands that are not from a known caller, for this cluster and valid at this
// time, and those that a fork stops. Replays come first, since even a key that the command itself retired must be able to
// get the original reply.
func (s *State) checkCaller(c *Command, now int64) (caller, Result) {
	reject := func(code api.Code) (caller, Result) {
		return caller{}, Result{Index: -1, Refusal: new(api.Refusal(code, nil))}
	}
	index, spent, same := s.nonces.find(c)
	switch {
	case c.assertion != nil && c.assertion.err != nil:
		return caller{}, refuseAssertion(c.assertion.err.Error())
	case !c.authentic:
		return reject(api.CodeBadSignature)
	case s.trust == nil:
		return reject(api.CodeUnavailable)
	case c.body.Cluster != s.trust.Cluster():
		return reject(api.CodeWrongCluster)
	case same:
		return caller{}, Result{Index: index, Replay: true}
	case c.body.ExpiresAt <= now:
		return reject(api.CodeCommandExpired)
	case c.body.ExpiresAt > now+api.MaxCommandLifeMS:
		return reject(api.CodeExpiryTooFar)
	case spent && c.body.Op != api.OpPreview:
		return reject(api.CodeNonceReused)
	}
	if c.assertion != nil {
		return s.identifyPasskey(c)
	}
	if (c.body.Op == api.OpTenantCreate || c.body.Op.ClusterLevel()) && s.isAdmin(c.signed.Key) {
		return caller{admin: true}, Result{}
	}
	if c.body.Op == api.OpForkReport && s.isVoter(c.signed.Key) {
		return caller{}, Result{}
	}
	who, code := s.identify(c.body.Tenant, c.signed.Key)
	if code == api.CodeKeyRetired && c.body.Op == api.OpPasskeyAdd {
		return s.identifyInvitee(c, now)
	}
	if code != api.CodeOK {
		return reject(code)
	}
	if s.forks.Open != nil && c.StartsWork() {
		return reject(api.CodeForkDetected)
	}
	return who, Result{}
}

// A Screening is what a leader needs to know of a command before the log.
type Screening struct {
	// Refusal, if set, is the reply that refuses the command.
	Refusal *api.Reply
	// Replay says that the command was decided before.
	Replay bool
	// Agent is the root agent that the command's rate counts against, if any.
	Agent string
	// Urgent says that the command stops something, and that its sender may do so.
	Urgent bool
	// Summaries says whether the tenant lets summaries of inputs into the log.
	Summaries bool
	// Rules is the rules version in force.
	Rules int64
	// Commands is the answer of CommandRules.
	Commands *forecast.CommandRules
}

// Screen makes the checks that Apply would start with at the time now, and refuses a command that
// is too new for the rules version in force. The command must have been through Authenticate.
func (s *State) Screen(c *Command, now int64) Screening {
	who, result := s.checkCaller(c, max(now, s.now))
	screening := Screening{Refusal: result.Refusal, Replay: result.Replay, Rules: s.rules}
	if !result.Replay && result.Refusal == nil {
		screening.Refusal = c.requireRules(s.rules)
	}
	if result.Replay {
		who, _ = s.identify(c.body.Tenant, c.signed.Key) // for its root agent
	}
	if who.identity == nil {
		return screening
	}
	t := s.tenants[c.body.Tenant]
	screening.Summaries, screening.Commands = t.Policy.Summaries, s.CommandRules(c)
	if who.can(api.RoleAgent) {
		screening.Agent = who.identity.Name
	}
	screening.Urgent = !result.Replay && stopsSomething(s, t, who, c)
	return screening
}

// stopsSomething reports whether a command would stop something that is running. One that
// would not gets no priority, or repeating it could crowd out those that do.
func stopsSomething(s *State, t *tenant, who caller, c *Command) bool {
	switch c.body.Op {
	case api.OpMissionCancel:
		_, refused := openCancellation(s, t, c.args.(*api.CancelArgs).Cancellation)
		return refused == nil
	case api.OpMissionSuspend:
		m := t.Missions[c.args.(*api.MissionArgs).MissionID]
		return m != nil && m.State == api.MissionActive && m.maySuspend(who) == nil
	case api.OpTenantHalt:
		return who.can(api.RoleOperator) && !t.Halted
	case api.OpIdentityRevoke:
		return who.can(api.RoleOperator) && t.Registry.Identities[c.args.(*api.IdentityRevokeArgs).Name].Can(api.Roles()...)
	case api.OpPasskeyRemove:
		args := c.args.(*api.PasskeyArgs)
		return mayRemovePasskey(who, args.Name) == nil && t.Registry.Identities[args.Name].Passkey(args.Key) != nil
	case api.OpIdentityEndOverlap:
		id := t.Registry.Identities[c.args.(*api.NameArgs).Name]
		return who.can(api.RoleOperator) && id != nil && id.PreviousKey != ""
	case api.OpDelegationRevoke: // not an agent's, which could make and revoke delegations without end
		args := c.args.(*api.DelegationRevokeArgs)
		m := t.Missions[args.MissionID]
		return m != nil && m.Delegations[args.Name] != nil && m.Delegations[args.Name].Ended == "" && m.maySuspend(who) == nil
	}
	return false
}
