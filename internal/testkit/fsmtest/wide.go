package fsmtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cain42/cain/api"
	"github.com/cain42/cain/contract"
	"github.com/cain42/cain/internal/testkit/authenticator"
	"github.com/cain42/cain/quorum"
)

// Wide says what RunWide does besides sending commands.
type Wide struct {
	// Upgrade raises the rules version at a random step. Without it the version never changes.
	Upgrade bool
	// Restore calls Refound at a random step, and in some runs twice.
	Restore bool
	// Check, if not nil, runs after each step.
	Check func()
}

// RunWide takes n random steps with every op, those of the cluster included, and avoids no case
// but one: the identity "auditor" keeps its key, so that tests can read and export. It starts
// in the current tenant, which must have the usual identities, and may add others. It returns
// the names of them all.
func (w *World) RunWide(seed uint64, n int, options Wide) (tenants []string) {
	v := &wideDriver{World: w, dice: dice{Rand: rand.New(rand.NewPCG(seed, 2))}}
	v.density = choose(v.dice, 2, 5, 10, 25)
	v.enter()
	steps := v.steps()
	upgradeAt, restoreAt := v.IntN(n), []int{v.IntN(n), v.IntN(3 * n)}
	for i := range n {
		if options.Upgrade && i == upgradeAt {
			w.Upgrade().OK()
		}
		if options.Restore && slices.Contains(restoreAt, i) {
			w.Refound()
		}
		if i == n/2 && seed%4 == 1 {
			v.costly()
		}
		if v.percent(5) {
			v.wideTenant = choose(v.dice, v.tenants...)
			w.Tenant = v.name
		}
		choose(v.dice, steps...)()
		if options.Check != nil {
			options.Check()
		}
	}
	for _, t := range v.tenants {
		tenants = append(tenants, t.name)
	}
	w.Tenant = tenants[0]
	return append(tenants, v.extraTenants...)
}

type wideDriver struct {
	*World
	dice
	*wideTenant
	tenants []*wideTenant
	// extraTenants are those that the random steps stay out of.
	extraTenants []string
	serial       int
}

// A wideTenant is what the driver remembers of a tenant. Much of it is out of date, on purpose.
type wideTenant struct {
	passkeys map[string][]authenticator.Authenticator
	name     string
	// holders has every identity that was given a role, and live those that are not revoked.
	holders, live map[api.Role][]string
	// signers has the name for Signer of each identity that has rotated its key.
	signers map[string]string
	// everyKey has the name for Signer of every key that was ever registered.
	everyKey []string

	missions  []string
	delegates []ref
	actions   []ref
	requests  []askedFor
	sent      []contract.Signed
}

// steps lists the kinds of step, each as often as its weight in this run.
func (v *wideDriver) steps() (steps []func()) {
	for _, kind := range []struct {
		weight int
		step   func()
	}{
		{40, v.ask}, {6, v.dispatch}, {12, v.report}, {3, v.extend}, {4, v.charge}, {3, v.reconcile}, {8, v.answer}, {5, v.askAgain},
		{8, v.wait}, {2, v.create}, {4, v.update}, {2, v.amend}, {6, v.changeStatus}, {5, v.delegate}, {3, v.fact},
		{4, v.identity}, {3, v.passkey}, {3, v.limit}, {2, v.policy}, {4, v.administer}, {2, v.cluster},
	} {
		steps = append(steps, slices.Repeat([]func(){kind.step}, kind.weight*choose(v.dice, 1, 1, 1, 3))...)
	}
	return steps
}

func (v *wideDriver) fresh(prefix string) string {
	v.serial++
	return fmt.Sprintf("%s-%d-%d", prefix, len(v.Journal), v.serial)
}

// enter starts to use the world's current tenant.
func (v *wideDriver) enter() {
	v.wideTenant = &wideTenant{name: v.Tenant, holders: map[api.Role][]string{}, live: map[api.Role][]string{}, signers: map[string]string{},
		passkeys: map[string][]authenticator.Authenticator{}}
	v.tenants = append(v.tenants, v.wideTenant)
	for _, role := range []api.Role{api.RoleOperator, api.RoleAuthority, api.RolePlanner, api.RoleExecutor, api.RoleAgent} {
		v.remember(string(role), role)
	}
	v.remember("agent2", api.RoleAgent)
	v.remember("alice", api.RoleHuman)
	v.remember("bob", api.RoleHuman)
	v.add(api.RoleHuman, api.RoleExecutor, api.RoleAuditor)
	if v.percent(60) {
		v.policy()
	}
	v.create()
}

func (t *wideTenant) remember(name string, roles ...api.Role) {
	t.everyKey = append(t.everyKey, name)
	for _, role := range roles {
		t.holders[role], t.live[role] = append(t.holders[role], name), append(t.live[role], name)
	}
}

// someone returns an identity with the role, which is seldom a revoked one.
func (v *wideDriver) someone(role api.Role) string {
	if len(v.live[role]) == 0 || v.percent(3) {
		return cmp.Or(choose(v.dice, v.holders[role]...), "nobody")
	}
	return choose(v.dice, v.live[role]...)
}

// signer returns the current key of name, or now and then any key that the tenant has had.
func (v *wideDriver) signer(name string) string {
	if v.percent(2) {
		return choose(v.dice, v.everyKey...)
	}
	return cmp.Or(v.signers[name], name)
}

func (v *wideDriver) do(name string, op api.Op, args any) Answer {
	command := v.Command(v.signer(name), op, args)
	v.sent = append(v.sent, command)
	return v.Send(command, nil)
}

func (v *wideDriver) operate(op api.Op, args any) Answer {
	return v.do(v.someone(api.RoleOperator), op, args)
}

func (v *wideDriver) add(roles ...api.Role) {
	args := api.IdentityAddArgs{Name: v.fresh("id"), Roles: roles}
	if args.Key = Key(args.Name); roles[0] == api.RoleAgent {
		args.Grant = v.grant()
	}
	if v.operate(api.OpIdentityAdd, args).Reply.OK {
		v.remember(args.Name, roles...)
	}
}

func (v *wideDriver) identity() {
	role := choose(v.dice, append(api.Roles(), api.RoleHuman, api.RoleHuman, api.RoleAgent)...)
	name := v.someone(role)
	switch v.IntN(4) {
	case 0:
		v.add(append([]api.Role{role}, some(v.dice, 2, func() api.Role { return choose(v.dice, api.Roles()...) })...)...)
	case 1:
		if v.operate(api.OpIdentityRevoke, api.IdentityRevokeArgs{Name: name}).Reply.OK {
			for role, names := range v.live {
				v.live[role] = slices.DeleteFunc(names, func(other string) bool { return other == name })
			}
			v.add(role)
		}
	default:
		next := v.fresh("key")
		if v.do(name, api.OpIdentityRotate, api.NamedKey{Name: name, Key: Key(next)}).Reply.OK {
			v.signers[name], v.everyKey = next, append(v.everyKey, next)
		}
	}
}

func (v *wideDriver) limit() {
	if v.percent(50) {
		v.operate(api.OpTenantLimits, api.LimitsArgs{Limits: v.limits()})
	} else {
		v.operate(api.OpGrantSet, api.GrantSetArgs{Name: v.someone(api.RoleAgent), Grant: v.grant()})
	}
}

func (v *wideDriver) policy() {
	policy := v.forecastPolicy(v.someone(api.RoleAgent))
	policy.Version = choose(v.dice, v.fresh("p"), v.fresh("p"), v.fresh("p"), "strict")
	if v.State.RulesVersion() < 2 {
		v.operate(api.OpPolicySet, api.PolicyArgs{Policy: policy})
		return
	}
	policy.RetentionMS = choose(v.dice, int64(0), 5000, 60_000, 3_600_000)
	v.operate(api.OpPolicySet, api.PolicyArgs{Policy: policy})
	v.operate(api.OpDetailsErase, choose(v.dice, api.EraseArgs{Before: v.Now - 1000}, api.EraseArgs{Since: v.Now - 5000},
		api.EraseArgs{Index: v.Int64N(v.State.JournalSize()) + 1}, api.EraseArgs{MissionID: cmp.Or(latest(v.dice, v.actions).mission, "none")}))
}

func (v *wideDriver) administer() {
	switch v.IntN(8) {
	case 0:
		v.operate(api.OpTenantHalt, api.ReasonArgs{})
		choose(v.dice, v.ask, v.dispatch, v.report, v.extend, v.charge, v.update, v.wait)()
		fallthrough
	case 1, 2:
		v.operate(api.OpTenantResume, api.ReasonArgs{})
	case 3:
		v.do(v.someone(api.RoleAuditor), api.OpAuditMark, api.MarkArgs{Challenge: choose(v.dice, "", "c")})
	case 4:
		if signed := latest(v.dice, v.sent); signed.Sig != "" {
			v.Send(signed, nil)
		}
	default:
		v.do(v.someone(api.RoleHuman), api.OpMemoryRelease, api.MemoryReleaseArgs{Resource: choose(v.dice, notes...), AuthorizationID: rarely(v.dice, latest(v.dice, v.actions).id)})
	}
}

func (v *wideDriver) wait() {
	if v.percent(8) {
		v.Wait(choose(v.dice, int64(300_000), 899_999, 900_000, 3_600_000, 86_400_000, 8*86_400_000))
	} else if deadline, ok := v.State.NextDeadline(); ok && deadline < v.Now+60_000 && v.percent(25) {
		v.Wait(max(deadline-v.Now-v.Int64N(2), 0))
	} else {
		v.Wait(choose(v.dice, int64(1), 20, 500, 700, 2000, 10_000, 30_000))
	}
}

// cluster sends what only an admin may.
func (v *wideDriver) cluster() {
	admin := choose(v.dice, "admin", "admin", "admin", "admin", "admin2", "operator")
	roster, id := v.State.Trust().Current(), v.fresh("n")
	defer func() { v.Tenant = v.name }()
	if v.percent(25) {
		if len(v.tenants) < 3 && v.percent(40) {
			v.AddTenant(v.fresh("t"))
			v.enter()
		} else {
			v.Do(admin, api.OpTenantCreate, api.TenantCreateArgs{Operator: api.NamedKey{Name: "other", Key: Key("other")}})
		}
		return
	}
	v.Tenant = ""
	switch v.IntN(5) {
	case 4:
		v.fork(admin)
	case 0:
		v.Do(admin, api.OpClusterUpgrade, api.UpgradeArgs{Rules: 1 + v.Int64N(v.State.RulesVersion())})
	case 1:
		v.Do(admin, api.OpNodeLead, api.NodeArgs{ID: choose(v.dice, "n1", "n2", id)})
	default:
		v.Do(admin, api.OpNodeAnnounce, api.NodeAnnounceArgs{ID: id, Key: Key(id), API: "127.0.0.1:1", Peer: "127.0.0.1:2"})
		if v.percent(40) {
			v.Do(admin, api.OpNodeAbandon, api.NodeArgs{ID: id})
		}
		records := v.State.Trust().Records()
		digest, err := records[len(records)-1].Digest()
		v.Must(err)
		next := quorum.Roster{Cluster: roster.Cluster, Seq: roster.Seq + 1, PrevDigest: digest,
			Admins: []contract.Key{Key("admin"), Key("admin2")}[:1+v.IntN(2)],
			Nodes:  choose(v.dice, append(slices.Clone(roster.Nodes), quorum.Node{ID: id, Key: Key(id)}), roster.Nodes[:max(len(roster.Nodes)-1, 3)])}
		v.Do(admin, api.OpRosterChange, api.RosterChangeArgs{Roster: v.Sign(admin, contract.DomainRoster, next)})
	}
}
